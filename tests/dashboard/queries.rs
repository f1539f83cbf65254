//! The Queries view.

use serde_json::json;

use super::visit;
use crate::binary::Run;
use crate::gateway::harness::{Rig, SENSORS, bundle_folder, wait_until};

#[test]
fn a_mistake_is_marked_in_place_and_the_mended_query_gives_results() {
    let rig = Rig::start(SENSORS);
    let browser = visit(&rig.node, "queries");
    browser.sees("main", "No queries yet");
    browser.press("New query");
    browser.fill("input[name=name]", "frost");
    // The gateway counts bytes and the page does not, so the comment would shift a careless mark.
    browser.fill("textarea", "-- près de 0 °C\nSELECT * FROM temperature WHERE valeu < 2");
    browser.press("Add query");
    browser.sees(".editor [role=alert]", "value");
    assert_eq!(browser.texts("mark"), ["valeu"]);
    assert_eq!(rig.node.query_names(), [""; 0]);
    browser.has_only_failed_requests("400");

    browser.fill("textarea", "SELECT * FROM temperature WHERE value < 2");
    browser.sees_no("mark");
    browser.press("Add query");
    browser.sees(".query h2", "frost");
    rig.feed(&[("a", 5.0), ("b", -1.5)]);
    browser.sees(".results tr", "b temperature -1.5 °C");
    browser.sees(".step:first-child", "2 readings");
    browser.sees(".step:last-child", "1 reading");
    assert_eq!(browser.texts(".results tbody tr").len(), 1);
    browser.has_no_complaints();
}

#[test]
fn strategies_are_shadowed_and_swapped_from_their_menus() {
    let rig = Rig::start(SENSORS);
    rig.node.add("warm", "DETECT PHENOMENA IN temperature WINDOW 1 h");
    rig.feed(&[("a", 30.0), ("b", 30.25), ("c", 32.0)]);
    let browser = visit(&rig.node, "queries");
    browser.sees(".results tr", "#1 appear 2");

    browser.fill("input[name=epsilon]", "3");
    browser.press("Shadow");
    browser.sees("[aria-label=Strategies]", "agrees on 33% of 3 live links: 0 missing, 2 extra");
    assert_eq!(browser.texts(".results tbody tr").len(), 1);
    browser.press("Promote the shadow");
    browser.sees(".results tr", "#1 grow 3");
    browser.sees("[data-role=Before]", "epsilon = 0.5");

    browser.choose("Strategy", "probe");
    browser.press("Swap");
    browser.sees("[data-role='In force']", "probe@");
    let strategies = rig.node.explain("warm").strategies.unwrap();
    assert!(strategies.join.starts_with("probe@"), "{strategies:?}");
    assert!(strategies.similarity.ends_with("(epsilon = 3)"), "{strategies:?}");
    browser.has_no_complaints();
}

#[test]
fn a_recipe_is_tried_on_the_past_and_a_query_is_edited_in_place() {
    let rig = Rig::start(SENSORS);
    rig.node.add("frost", "SELECT * FROM temperature WHERE value < 2");
    rig.feed(&[("a", 3.0), ("b", 1.0)]);
    let browser = visit(&rig.node, "queries");
    browser.sees(".query h2", "frost");
    rig.node.add("all", "SELECT * FROM temperature");
    browser.sees(".queries nav li", "all");
    assert_eq!(browser.texts(".query h2.title"), ["frost"]);

    browser.press("Edit");
    browser.fill("textarea", "SELECT * FROM temperature WHERE value < 4");
    browser.press("Try on the last 24 h");
    browser.sees(".trial tr", "a temperature 3");
    assert!(rig.node.explain("frost").sql.ends_with("< 2"));
    browser.press("Save");
    browser.sees("pre.sql", "value < 4");

    browser.press("New query");
    browser.choose("Start from", "A dead sensor");
    let is_written = || {
        browser.evaluate(
            "document.querySelector('textarea').value.includes('count(temperature) = 0')",
            json!(null),
        ) == true
    };
    wait_until("the recipe", is_written);
    browser.has_no_complaints();
}

#[test]
fn a_changed_parameter_keeps_the_pinned_version_and_another_can_be_chosen() {
    let rig = Rig::start(SENSORS);
    rig.node.add("warm", "DETECT PHENOMENA IN temperature WINDOW 1 h SIMILARITY distance@1.0.0");
    rig.node.cli(&["bundle", "update", &rig.node.variant("distance", "1.1.0", &[])]).ok();
    let browser = visit(&rig.node, "queries");
    browser.fill("input[name=epsilon]", "3");
    browser.press("Swap");
    browser.sees("[data-role='In force']", "distance@1.0.0(epsilon = 3)");
    browser.choose("Similarity version", "1.1.0");
    browser.press("Swap");
    browser.sees("[data-role='In force']", "distance@1.1.0(epsilon = 3)");
    browser.has_no_complaints();
}

#[test]
fn a_shadow_that_faults_is_told_of_where_it_was_begun() {
    let rig =
        Rig::start(&format!("{SENSORS}bundles: [{}]", bundle_folder("faulty-join").display()));
    rig.node.add("warm", "DETECT PHENOMENA IN temperature WINDOW 1 h");
    let browser = visit(&rig.node, "queries");
    browser.choose("Strategy", "faulty-join");
    browser.click(".call option[value=trap]");
    browser.press("Shadow");
    browser.sees("[aria-label=Strategies]", "End the shadow");
    rig.feed(&[("a", 30.0)]);
    browser.sees("[aria-label=Strategies] .notice", "The shadow was ended");
    browser.has_no_complaints();
}
