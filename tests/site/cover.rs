//! A subscription that two others cover between them.

use isotherm_node::api::Request;

use super::{reaches, sensors, uplink};
use crate::gateway::harness::{Mosquitto, Mqtt, Node, column, wait_for, wait_until};

#[test]
fn a_covered_subscription_is_held_back_and_answered_in_either_mode() {
    for mode in ["verified", "probabilistic"] {
        let broker = Mosquitto::new();
        let mqtt = Mqtt::connect(broker.port);
        let mut barn = Node::new("barn", &broker.url(), &format!("cover: {mode}"));
        let field = uplink("barn") + &sensors(&[("a", "temperature")]);
        let mut shed = Node::new("shed", &broker.url(), &field);
        barn.start();
        shed.start();
        reaches(&barn, &["barn", "shed"]);
        for (name, range) in [("low", "0 AND 20"), ("high", "15 AND 40"), ("mid", "10 AND 30")] {
            barn.add(name, &format!("SELECT * FROM temperature WHERE value BETWEEN {range}"));
            wait_until("a source", || barn.explain(name).fragments[0].towards.is_some());
        }
        let covers = || barn.explain("mid").fragments.remove(0).covered_by;
        let answers = |count| {
            let results = || mqtt.results("barn", "mid");
            column(&wait_for(mode, || Some(results()).filter(|it| it.len() >= count)), "value")
        };
        assert_eq!(covers().len(), 2, "{mode}");
        [5.0, 12.0, 35.0, 25.0].into_iter().for_each(|value| mqtt.sense("a", value));
        assert_eq!(answers(2), [12.0, 25.0]);

        barn.client().call(&Request::RemoveQuery { name: "high".into() }).unwrap();
        wait_until("it to be forwarded", || covers().is_empty());
        mqtt.sense("a", 28.0);
        assert_eq!(answers(3), [12.0, 25.0, 28.0]);
    }
}
