//! Summaries and alarms that run where their sensors are.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use isotherm_node::api::{Request, Site, State};
use serde_json::Value;

use super::{Chain, sensors};
use crate::gateway::harness::{Mqtt, Node, Repeating, wait_until};

fn link_bytes(gateway: &Node) -> u64 {
    let Site { links, .. } = gateway.ask(Request::Site);
    links.iter().map(|link| link.bytes_sent + link.bytes_received).sum()
}

#[test]
fn a_hundred_far_sensors_cost_under_a_byte_a_reading_and_each_is_counted_once_through_an_outage() {
    let ids = Vec::from_iter((0..100).map(|n| format!("s{n}")));
    let queries = "queries:
  all: SELECT count(temperature), avg(temperature) FROM sensors EVERY 10 s
  frost: ALARM WHEN temperature < 0 WINDOW 1 min\n";
    let far = sensors(&Vec::from_iter(ids.iter().map(|id| (&**id, "temperature"))));
    let mut chain = Chain::start([queries, "", &far]);
    let (sent, field) = (Arc::new(AtomicU64::new(0)), Arc::new(Mqtt::connect(chain._lower.port)));
    // The client outlives the feeding, or its last messages might never leave.
    let (counter, client) = (sent.clone(), field.clone());
    let feeding = Repeating::every(Duration::from_secs(1), move |_| {
        ids.iter().for_each(|id| client.sense(id, 20.0));
        counter.fetch_add(100, Ordering::Relaxed);
    });
    let sent = || sent.load(Ordering::Relaxed);
    let rows =
        |barn: &Node| barn.ask::<Vec<Value>>(Request::Results { name: "all".into(), after: None });
    wait_until("an all-clear", || chain.barn.explain("frost").state == Some(State::Clear));

    let (bytes, readings) = (link_bytes(&chain.barn), sent());
    wait_until("half a minute of readings", || sent() >= readings + 3000);
    let cost = (link_bytes(&chain.barn) - bytes) as f64 / (sent() - readings) as f64;
    println!("{cost:.2} bytes a reading");
    assert!(cost <= 1.0, "{cost} bytes a reading");

    chain.upper.kill();
    let readings = sent();
    wait_until("an outage of 25 s", || sent() >= readings + 2500);
    drop(feeding);
    chain.upper.start();
    let counted = || {
        rows(&chain.barn).iter().map(|it| it["count_temperature"].as_u64().unwrap()).sum::<u64>()
    };
    wait_until("every reading to be counted", || counted() >= sent());
    assert_eq!(counted(), sent());
    let rows = rows(&chain.barn);
    assert!(
        rows.iter().any(|it| it["late"] == true) && rows.iter().all(|it| it["partial"].is_null())
    );
}
