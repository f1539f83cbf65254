//! More readings than a gateway can join.

use isotherm_node::api::Request;

use super::harness::{Rig, wait_for, wait_until};

/// Every reading matches every other, so each costs more than the last.
const FIELD: &str = "
sensors:
  - {id: field, mqtt: {topic: field, format: influx, id: '{/id}', fields: {temperature: /t}}}
queries:
  adaptive: DETECT PHENOMENA IN temperature WINDOW 1 h SAMPLING ADAPTIVE
  exact: DETECT PHENOMENA IN temperature WHERE sensor IN ('s0', 's1') WINDOW 1 h
  log: SELECT * FROM temperature
";
const SENSORS: usize = 500;

#[test]
fn only_an_adaptive_query_sheds_under_overload_and_what_it_sheds_is_shown() {
    let rig = Rig::start(FIELD);
    let round = String::from_iter((0..SENSORS).map(|n| format!("air,id=s{n} t=35\n")));
    let mut sent = 0;
    let shed = wait_for("shedding", || {
        rig.mqtt.publish("field", round.clone());
        sent += SENSORS;
        wait_until("the readings to arrive", || rig.node.status().readings == sent as u64);
        Some(rig.node.status().dropped["shed"]).filter(|&shed| shed > 0)
    });

    let [adaptive, exact] = ["adaptive", "exact"].map(|query| rig.node.explain(query));
    assert_eq!(adaptive.feedback.unwrap().shed.values().sum::<u64>(), shed);
    assert_eq!((adaptive.steps[0].count, adaptive.count), (sent as u64 - shed, 1));
    assert_eq!((exact.steps[0].count, exact.count), (sent as u64, 1));
    assert_eq!(rig.results("log", sent).len(), sent);

    rig.node.client().call(&Request::RemoveQuery { name: "adaptive".into() }).unwrap();
    assert_eq!(rig.node.status().dropped["shed"], shed);
}
