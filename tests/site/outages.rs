//! Queries across gateways, while brokers and gateways come and go.

use isotherm_node::api::State;
use isotherm_node::api::{Request, Site};
use serde_json::Value;

use super::{Chain, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Mosquitto, Mqtt, Node, Process, wait_until};

/// All that a query gives, with any repeats, and whatever becomes of the brokers.
struct Watch(Process);

impl Watch {
    fn open(gateway: &Node, query: &str) -> Self {
        let watch = Process::spawn(&mut gateway.cli(&["query", "watch", query, "--format=jsonl"]));
        assert!(watch.says("Watching"));
        Self(watch)
    }

    /// The values so far in rising order, once `last` is among them.
    #[track_caller]
    fn values_up_to(&self, last: i64) -> Vec<i64> {
        let awaited = format!("\"value\":{last}.0");
        wait_until(&awaited, || self.0.stdout().contains(&awaited));
        let value = |line| serde_json::from_str::<Value>(line).unwrap()["value"].as_f64().unwrap();
        let mut values = Vec::from_iter(self.0.stdout().lines().map(|line| value(line) as i64));
        values.sort_unstable();
        values
    }
}

#[track_caller]
fn becomes(gateway: &Node, query: &str, state: State) {
    wait_until(&format!("`{query}` to be {state:?}"), || {
        gateway.explain(query).state == Some(state)
    });
}

fn waiting_for(gateway: &Node, neighbour: &str) -> u64 {
    let Site { links, .. } = gateway.ask(Request::Site);
    links.iter().find(|link| link.neighbour == neighbour).unwrap().spool.messages
}

#[test]
fn a_join_across_three_gateways_loses_and_doubles_nothing_through_a_lost_broker_and_a_crash() {
    let queries = "queries:
  all: SELECT * FROM wind w, humidity h, temperature t WHERE t.value > 0 WINDOW 1 h
  frost: SELECT * FROM temperature WHERE value < -100 WINDOW 1 h\n";
    let local = "queries: {own: SELECT * FROM humidity WINDOW 1 h}";
    let mut chain = Chain::start([
        &(sensors(&[("mast", "wind")]) + queries),
        &(sensors(&[("tree", "humidity")]) + local),
        &sensors(&[("crate", "temperature")]),
    ]);
    let watch = Watch::open(&chain.barn, "all");
    let plan = chain.barn.cli(&["query", "explain", "all"]).ok();
    assert!(plan.contains("orchard"), "{plan}");
    let weather = Mqtt::connect(chain.upper.port);
    weather.sense("mast", 1.0);
    chain.field.sense("tree", 2.0);
    chain.field.sense("crate", -5.0);
    chain.field.sense("crate", 3.0);
    assert_eq!(watch.values_up_to(3), [1, 2, 3]);
    becomes(&chain.barn, "frost", State::Clear);
    // A change commits the orchard's own reading, which nobody could send again after its crash.
    chain.orchard.add("kept", "SELECT * FROM humidity");

    chain.upper.kill();
    becomes(&chain.barn, "frost", State::Unknown);
    (4..5004).for_each(|value| chain.field.sense("crate", value.into()));
    wait_until("5,000 readings to wait", || waiting_for(&chain.orchard, "barn") >= 5000);
    becomes(&chain.orchard, "own", State::Active);

    // The middle gateway dies with the backlog, and again while readings stream through it.
    chain.orchard.kill();
    (5004..5500).for_each(|value| chain.field.sense("crate", value.into()));
    chain.upper.start();
    chain.orchard.start();
    assert_eq!(watch.values_up_to(5499), Vec::from_iter(1..5500));
    becomes(&chain.barn, "frost", State::Clear);

    (5500..6000).for_each(|value| chain.field.sense("crate", value.into()));
    watch.values_up_to(5500);
    chain.orchard.kill();
    becomes(&chain.barn, "frost", State::Unknown);
    (6000..6500).for_each(|value| chain.field.sense("crate", value.into()));
    chain.orchard.start();
    becomes(&chain.barn, "frost", State::Clear);
    chain.field.sense("crate", 6500.0);
    assert_eq!(watch.values_up_to(6500), Vec::from_iter(1..=6500));
}

/// Three gateways on one broker, of which the root reads the leaf's sensor. None is started.
fn one_broker(broker: &Mosquitto) -> [Node; 3] {
    let query = "queries: {warm: SELECT * FROM temperature WHERE value > 0 WINDOW 1 h}";
    let leaf = uplink("orchard") + &sensors(&[("crate", "temperature")]);
    [("barn", query), ("orchard", &uplink("barn")), ("shed", &leaf)]
        .map(|(name, yaml)| Node::new(name, &broker.url(), yaml))
}

#[test]
fn gateways_and_their_broker_start_in_any_order() {
    for order in [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]] {
        let mut broker = Mosquitto::new();
        let mut site = one_broker(&broker);
        broker.kill();
        site[order[0]].launch(&[]);
        broker.start();
        order[1..].iter().for_each(|&index| site[index].start());
        reaches(&site[0], &["barn", "orchard", "shed"]);
        let field = Mqtt::connect(broker.port);
        field.sense("crate", 1.0);
        becomes(&site[0], "warm", State::Active);
    }
}

#[test]
fn a_gateway_takes_its_backlog_to_a_new_uplink_and_the_old_one_can_be_forgotten() {
    let broker = Mosquitto::new();
    let (mut site, field) = (one_broker(&broker), Mqtt::connect(broker.port));
    site.iter_mut().for_each(Node::start);
    let [barn, orchard, shed] = &mut site;
    let watch = Watch::open(barn, "warm");
    field.sense("crate", 1.0);
    watch.values_up_to(1);
    assert!(barn.cli(&["node", "forget", "orchard"]).refused().contains("still running"));
    assert!(barn.cli(&["node", "forget", "shed"]).refused().contains("no child"));
    assert!(shed.cli(&["node", "forget", "orchard"]).refused().contains("the uplink"));

    orchard.kill();
    field.sense("crate", 2.0);
    wait_until("the reading to be taken", || shed.status().readings == 2);
    shed.reload(&(uplink("barn") + &sensors(&[("crate", "temperature")])));
    reaches(barn, &["barn", "shed"]);
    field.sense("crate", 3.0);
    assert_eq!(watch.values_up_to(3), [1, 2, 3]);

    assert!(barn.cli(&["node", "list"]).ok().contains("UNREACHABLE"));
    barn.cli(&["node", "forget", "orchard"]).ok();
    barn.kill();
    barn.start();
    reaches(barn, &["barn", "shed"]);
    let listed = barn.cli(&["node", "list"]).ok();
    assert!(!listed.contains("orchard"), "{listed}");
}
