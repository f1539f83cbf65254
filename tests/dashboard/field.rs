//! The Field view.

use serde_json::json;

use super::browser::{Browser, ENTER, HOME, RIGHT};
use super::visit;
use crate::gateway::harness::{Rig, SENSORS, wait_until};

const QUERY: &str = "queries: {warm: DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 1 h}";

/// How many of the map's pixels have the colour of a phenomenon's outline. Only its upper half
/// counts, since the sensors' values are written below them in that colour.
fn outline_pixels(browser: &Browser) -> u64 {
    let count = "(() => {
        const canvas = document.querySelector('canvas');
        const ink = parseInt(getComputedStyle(canvas).getPropertyValue('--ink').slice(1) + 'ff', 16);
        const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
        copy.drawImage(canvas, 0, 0);
        const pixels = new DataView(copy.getImageData(0, 0, canvas.width, canvas.height / 2).data.buffer);
        let count = 0;
        for (let at = 0; at < pixels.byteLength; at += 4) count += pixels.getUint32(at) === ink;
        return count;
    })()";
    browser.evaluate(count, json!(null)).as_u64().unwrap()
}

#[test]
fn a_phenomenon_appears_and_grows_and_the_timeline_goes_back_to_before_it() {
    let rig = Rig::start(&format!("{SENSORS}{QUERY}"));
    rig.feed(&[("a", 20.0), ("b", 20.0), ("c", 20.0), ("d", 20.0)]);
    let browser = visit(&rig.node, "field");
    browser.sees("[aria-label=Phenomena]", "None at this time");
    assert_eq!(outline_pixels(&browser), 0);

    rig.feed(&[("a", 35.0), ("b", 35.0)]);
    browser.sees(".phenomena li", "#1 2 sensors 35 °C");
    browser.sees(".events li", "#1 appeared");
    assert!(outline_pixels(&browser) > 100);
    rig.feed(&[("c", 35.0)]);
    browser.sees(".phenomena li", "#1 3 sensors");

    browser.click(".events button");
    browser.sees(".phenomena li", "#1 2 sensors");
    browser.keys(".timeline input", HOME);
    browser.sees_no(".phenomena li");
    assert_eq!(outline_pixels(&browser), 0);
    browser.click(".timeline button");
    browser.sees(".phenomena li", "#1 3 sensors");
    browser.has_no_complaints();
}

#[test]
fn a_sensor_picked_by_keyboard_or_by_id_shows_its_recent_values() {
    let rig = Rig::start(SENSORS);
    rig.feed(&[("b", 18.5), ("b", 24.0), ("b", 21.25)]);
    let browser = visit(&rig.node, "field");
    browser.fill("input[type=search]", &format!("a{ENTER}"));
    browser.sees("[aria-label=Sensor]", "no reading yet");
    browser.keys("canvas", RIGHT);
    browser.sees("[aria-label=Sensor]", "b ok 21.25 °C");
    browser.sees(".chart", "18.5 to 24");
    browser.has_no_complaints();
}

#[test]
fn markup_in_a_sensor_is_only_text() {
    const ID: &str = "<script>document.title='run'</script>";
    const TAG: &str = "<img src=x onerror=alert(1)>";
    let mqtt = "{topic: field/odd, quantity: temperature}";
    let rig =
        Rig::start(&format!("sensors: [{{id: {ID:?}, tags: {{note: {TAG:?}}}, mqtt: {mqtt}}}]"));
    rig.feed(&[("odd", 1.0), ("odd", 2.0)]);
    let browser = visit(&rig.node, "field");
    browser.sees(".unplaced li", ID);
    browser.click(".unplaced button");
    browser.sees("[aria-label=Sensor]", TAG);
    browser.sees(".chart", "1 to 2");
    assert_eq!(browser.texts("main script, main img"), [""; 0]);
    browser.has_no_complaints();
}

#[test]
fn no_view_is_wider_than_a_phone() {
    let rig = Rig::start(&format!("{SENSORS}{QUERY}"));
    rig.feed(&[("a", 35.0), ("b", 35.0)]);
    let browser = visit(&rig.node, "field");
    browser.become_phone();
    wait_until("a narrow page", || browser.evaluate("innerWidth", json!(null)) == 360);
    for (view, text) in [
        ("charts", "35 °C"),
        ("alarms", "warm"),
        ("queries", "appear"),
        ("site", "Sensor health"),
        ("bundles", "indexed"),
        ("field", "#1"),
    ] {
        browser.turn_to(view);
        browser.sees("main", text);
        let overflow =
            "document.documentElement.scrollWidth - document.documentElement.clientWidth";
        assert_eq!(browser.evaluate(overflow, json!(null)), 0, "{view}");
    }
    browser.has_no_complaints();
}

#[test]
fn a_patch_that_deepened_and_passed_is_read_after_a_restart() {
    let query = "DETECT PHENOMENA IN temperature WHERE value < 4 WINDOW 3 s SIMILARITY any";
    let mut rig = Rig::start(&format!("{SENSORS}queries: {{cold: {query}}}"));
    for values in [[3.5, 3.5], [-5.0, -4.0], [9.0, 9.0]] {
        rig.feed(&[("a", values[0]), ("b", values[1])]);
    }
    wait_until("it to pass", || rig.results("cold", 1).iter().any(|it| it["event"] == "disappear"));
    rig.node.stop();
    rig.node.start();
    rig.feed(&[("a", 12.0), ("b", 12.0)]);

    let browser = visit(&rig.node, "field");
    browser.sees(".events li", "#1 disappeared");
    browser.fill("input[type=search]", &format!("a{ENTER}"));
    browser.sees("[aria-label=Sensor]", "12 °C");
    browser.press("24 h");
    browser.sees(".period [aria-pressed=true]", "24 h");
    browser.press("lowest -5 °C");
    let as_it_was = || {
        browser.sees("[aria-label=Phenomena]", "active #1 2 sensors");
        browser.sees(".phenomena li", "-5 to 3.5 °C so far");
    };
    as_it_was();
    browser.sees("[aria-label=Sensor] .series strong", "-5 °C");

    let address = || browser.evaluate("location.hash", json!(null));
    wait_until("the address to say so", || address().as_str().unwrap().contains("when=day&at="));
    browser.evaluate("location.reload()", json!(null));
    as_it_was();
    browser.keys(".timeline input", HOME);
    browser.sees("[aria-label=Phenomena]", "unknown The archive does not show");
    browser.has_no_complaints();
}

#[test]
fn sensors_at_one_place_are_each_reached_and_none_shows_another_quantity() {
    let rig = Rig::start(
        "sensors:
  - {id: low, at: {x: 0, y: 0}, mqtt: {topic: field/low, quantity: temperature}}
  - {id: high, at: {x: 0, y: 0}, mqtt: {topic: field/high, quantity: temperature}}
  - {id: damp, mqtt: {topic: field/damp, quantity: humidity}}",
    );
    rig.feed(&[("low", 1.0), ("high", 2.0), ("damp", 80.0)]);
    let browser = visit(&rig.node, "field");
    browser.sees(".unplaced li", "damp –");
    browser.fill("input[type=search]", &format!("low{ENTER}"));
    browser.sees("[aria-label=Sensor]", "low ok");
    browser.keys("canvas", RIGHT);
    browser.sees("[aria-label=Sensor]", "high ok");
    browser.click("[aria-label='Close the sensor']");
    assert_eq!(browser.evaluate("document.activeElement.localName", json!(null)), "canvas");
    browser.has_no_complaints();
}
