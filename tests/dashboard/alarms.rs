//! The Alarms view, and the banner on the others.

use isotherm_node::api::{Alarms, Request};
use serde_json::json;

use super::browser::Browser;
use super::visit;
use crate::gateway::harness::{Rig, SENSORS};

const FROST: &str = "queries: {frost: SELECT temperature FROM sensors WINDOW 1 h EVERY 1 s ALARM WHEN temperature < 2}\n";

#[test]
fn an_alarm_shows_on_every_view_and_is_acknowledged_silenced_and_logged() {
    let rig = Rig::start(&format!("{SENSORS}{FROST}"));
    rig.feed(&[("a", 8.0), ("b", 8.0), ("c", 8.0), ("d", 8.0)]);
    let browser = visit(&rig.node, "bundles");
    rig.feed(&[("b", 1.99996)]);
    browser.sees(".alarm-banner.bad", "Raised now: frost (b)");
    browser.click(".alarm-banner");
    browser.sees(".alarm li", "b temperature 1.99996 °C For");

    browser.fill("input[name=note]", "fans <on>");
    browser.press("Acknowledge");
    browser.sees(".alarm li", "acknowledged");
    browser.sees("[aria-label=Log] tr", "frost acknowledged b · “fans <on>”");
    browser.press("Silence");
    browser.press("Set the silence");
    browser.sees("[aria-label=Silences]", "frost Until");
    let Alarms { alarms, silences, .. } = rig.node.ask(Request::Alarms);
    assert!(alarms[0].raised[0].acknowledged && silences.len() == 1);
    browser.press("End");
    browser.sees_no("[aria-label=Silences]");

    rig.feed(&[("b", 5.0)]);
    browser.sees("[aria-label=Log] tr", "frost clear b temperature 5 °C");
    browser.sees("[aria-label=Log] tr", "frost raised b");
    browser.turn_to("charts");
    browser.sees("[data-query=frost]", "frost");
    browser.sees_no(".alarm-banner");
    browser.has_no_complaints();
}

#[test]
fn a_viewer_on_a_phone_sees_the_alarms_first_and_no_controls() {
    let rig = Rig::start(&format!("{SENSORS}{FROST}viewers: [wall]"));
    rig.node.add("warm", "DETECT PHENOMENA IN temperature WINDOW 1 h");
    rig.feed(&[("a", -3.0)]);
    let browser = Browser::start();
    browser.become_phone();
    browser.open(&format!("{}/#token=wall", rig.node.access().url));
    browser.sees(".alarm li", "a temperature -3 °C");
    assert_eq!(browser.texts("main button, main input"), [""; 0]);
    for (view, text) in [("queries/warm", "For each reading"), ("bundles", "indexed")] {
        browser.go(&format!("#/{view}"));
        browser.sees("main", text);
        assert_eq!(browser.texts("main form, main .button, .toolbar button, .danger"), [""; 0]);
    }
    browser.click("[aria-label='Sign out']");
    browser.fill("input[name=token]", "wrong");
    browser.press("Sign in");
    browser.sees("[role=alert]", "did not accept");
    assert_eq!(browser.evaluate("document.activeElement.name", json!(null)), "token");
    browser.has_only_failed_requests("401");
}
