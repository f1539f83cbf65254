//! The whole site, as its root shows it.

use isotherm_node::api::{Request, SensorView};

use super::browser::ENTER;
use super::visit;
use crate::site::Chain;

#[test]
fn the_root_shows_values_that_no_query_pulls_and_names_a_far_gateway_that_dies() {
    let query = "queries: {frost: SELECT * FROM temperature WHERE value < 0 WINDOW 1 h}";
    let far = "sensors: [{id: crate, tags: {bay: east}, mqtt: {topic: field/crate, quantity: temperature}}]";
    let mut chain = Chain::start([query, "", far]);
    chain.field.sense("crate", 7.5);
    let browser = visit(&chain.barn, "field");
    browser.sees(".unplaced li", "crate 7.5 °C");
    chain.field.sense("crate", 8.5);
    browser.sees(".unplaced li", "crate 8.5 °C");
    let unasked: Vec<SensorView> = chain.barn.ask(Request::Sensors);
    assert!(unasked[0].values.is_empty(), "no reading has come for a query");
    browser.fill("input[type=search]", &format!("bay=east{ENTER}"));
    browser.sees("[aria-label=Sensor] .chart", "8.5");

    chain.shed.kill();
    browser.sees("[aria-label=Sensor]", "crate silent Its gateway is out of reach");
    browser.sees("nav .badge[title=Problems]", "1");
    browser.turn_to("site");
    browser.sees("[aria-label=Gateways]", "Gateway shed is out of reach, which affects frost");
    browser.sees("[aria-label=Fragments]", "nothing comes from shed");
    browser.sees("main .notice", "Gateway shed does not answer orchard");
    browser.has_no_complaints();
}
