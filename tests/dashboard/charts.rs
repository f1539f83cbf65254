//! The Charts view, and the time control.

use serde_json::json;

use super::{import, visit};
use crate::gateway::harness::{Rig, SENSORS, wait_for};

#[test]
fn a_chosen_range_is_drawn_in_the_sites_zone_with_its_gap_and_read_out() {
    let rig = Rig::start(&format!("{SENSORS}timezone: Asia/Kolkata"));
    let hours = [0, 1, 2, 3, 9, 10, 11]
        .map(|hour| format!("2025-03-01T{hour:02}:00:00Z,a,temperature,{hour}\n"));
    import(&rig.node, &format!("time,sensor,quantity,value\n{}", hours.concat()));
    let browser = visit(&rig.node, "charts");
    browser.sees("main", "Nothing to draw");
    browser.go("#/charts?from=2025-03-01T00:00:00Z&to=2025-03-01T11:00:30Z");
    browser.sees(".period", "1 Mar 2025 05:30:00 to 16:30:30 Times in Asia/Kolkata");
    browser.sees("[aria-label='temperature, °C'] .readout", "a 0 to 11 °C");
    browser.sees(".instant", "06:00");
    let runs = "document.querySelector('path.line').getAttribute('d').split('M').length - 1";
    assert_eq!(browser.evaluate(runs, json!(null)), 2);

    browser.keys(".plot", super::browser::RIGHT);
    browser.sees(".readout", "a 11 °C");
    browser.click("[aria-label='Zoom in']");
    browser.sees(".readout", "a 9 to 11 °C");
    browser.turn_to("field");
    browser.sees(".timeline .now", "1 Mar 2025 16:30:30");

    browser.go("#/charts?from=2025-03-01T00:00:00Z&to=2025-03-01T11:00:30Z");
    browser.sees(".readout", "a 0 to 11 °C");
    browser.drag(".plot", -300);
    browser.sees(".period", "1 Mar 2025 07:");
    browser.has_no_complaints();
}

#[test]
fn times_and_values_are_written_so_that_they_cannot_mislead() {
    let rig = Rig::start("timezone: Europe/Paris");
    let browser = visit(&rig.node, "site");
    browser.sees(".period", "Times in Europe/Paris");
    // The clocks skip 02:30 on the first of these days, and show it twice on the second.
    let walls = "['2025-03-30T08:00', '2025-10-26T02:30', '2025-10-26T08:00']";
    assert_eq!(
        browser.call(
            "ui/zone",
            &format!("{walls}.map(wall => new Date(page.instantOf(wall)).toISOString())")
        ),
        json!(["2025-03-30T06:00:00.000Z", "2025-10-26T00:30:00.000Z", "2025-10-26T07:00:00.000Z"])
    );
    assert_eq!(
        browser.call(
            "ui/format",
            "[1.99996, 2.00004, 0.1 + 0.2, 21.3456, 1013.27, 0].map(it => page.measure(it))"
        ),
        json!(["1.99996", "2.00004", "0.3", "21.35", "1,013.3", "0"])
    );
    let said = "'at 2025-01-05T10:00:00.123456Z it had 2097152 bytes; see `isotherm bundle list`'";
    assert_eq!(
        browser.call("ui/messages", &format!("page.sentence({said})")),
        "At 5 Jan 2025 11:00:00 it had 2 MiB; see the Bundles view."
    );
}

#[test]
fn a_summarys_column_is_drawn_over_a_typed_range_and_saved_as_csv() {
    let rig = Rig::start(SENSORS);
    rig.node
        .add("lows", "SELECT sensor, min(temperature) AS low FROM sensors WINDOW 1 h EVERY 1 s");
    rig.feed(&[("a", -2.5)]);
    rig.results("lows", 1);
    let browser = visit(&rig.node, "charts");
    browser.choose("Source", "lows");
    browser.press("Range");
    browser.press("Show");
    browser.sees(".period [aria-pressed=true]", "Range");
    browser.sees("[aria-label=low] .readout", "a -2.5");

    browser.evaluate("URL.createObjectURL = (blob) => (window.saved = blob, '#')", json!(null));
    browser.evaluate("HTMLAnchorElement.prototype.click = () => {}", json!(null));
    browser.press("CSV");
    let saved =
        || browser.evaluate("window.saved?.text()", json!(null)).as_str().map(str::to_owned);
    let csv = wait_for("the file", saved);
    assert!(csv.starts_with("time,") && csv.contains(",a,-2.5"), "{csv}");
    browser.has_no_complaints();
}
