//! The access rules that the manual gives, in a real mosquitto.

use std::process::Command;

use super::{Operator, reaches, uplink};
use crate::binary::{Run, root};
use crate::gateway::harness::{Mosquitto, Node, Process, wait_until};

const USERS: [&str; 6] = ["stranger", "barn", "orchard", "shed", "sensors", "consumer"];
const PASSWORD: &str = "for-this-test";

struct Guarded(Mosquitto);

impl Guarded {
    fn start() -> Self {
        let settings = format!(
            "allow_anonymous false\npassword_file passwords\nacl_file {}",
            root().join("manifests/site/mosquitto.acl").display()
        );
        let add = USERS.map(|user| format!("mosquitto_passwd -b passwords {user} {PASSWORD}"));
        let commands = ["touch passwords"].into_iter().chain(add.iter().map(String::as_str));
        Self(Mosquitto::with(&settings, &Vec::from_iter(commands)))
    }

    fn client(&self, program: &str, user: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.0.port.to_string(), "-q", "1"]);
        command.args(["-u", user, "-P", PASSWORD, "-t", topic]);
        command
    }

    fn gateway(&self, name: &str, yaml: &str) -> Node {
        let url = self.0.url();
        let broker = format!("{{url: '{url}', user: {name}, password: {PASSWORD}}}");
        let mut node = Node::new(name, &broker, yaml);
        node.start();
        node
    }
}

#[test]
fn under_the_acl_a_site_works_and_other_accounts_can_neither_read_nor_write_its_links() {
    let (broker, operator) = (Guarded::start(), Operator::new());
    let listener = Process::spawn(broker.client("mosquitto_sub", "consumer", "#").arg("-v"));
    let barn = broker.gateway("barn", "queries: {log: SELECT * FROM temperature}");
    wait_until("the listener", || listener.stdout().contains("isotherm/barn/status online"));
    let _orchard = broker.gateway("orchard", &uplink("barn"));
    let sensor = "sensors: [{id: crates, mqtt: {topic: shed/crates, quantity: temperature}}]";
    let mut shed = broker.gateway("shed", &(uplink("orchard") + &operator.trust() + sensor));
    reaches(&barn, &["barn", "orchard", "shed"]);
    operator.cli(&barn, &["status", "--node", "shed"]).ok();

    let publish =
        |topic, text| broker.client("mosquitto_pub", "sensors", topic).args(["-m", text]).ok();
    for topic in
        ["isotherm/barn/link/orchard", "isotherm/barn/link/sensors", "isotherm/barn/status"]
    {
        publish(topic, "uninvited");
    }
    publish("shed/crates", "4.5");
    wait_until("a result", || listener.stdout().contains("isotherm/barn/results/log"));
    shed.kill();
    wait_until("a last will", || listener.stdout().contains("isotherm/shed/status offline"));

    let heard = listener.stdout();
    assert!(!heard.contains("/link/") && !heard.contains("uninvited"), "{heard}");
    assert_eq!(barn.status().dropped["link_malformed"], 0);
}

#[test]
fn a_gateway_whose_account_the_acl_leaves_out_says_so() {
    let broker = Guarded::start();
    let (allowed, denied) = (broker.gateway("barn", ""), broker.gateway("stranger", ""));
    wait_until("a report", || {
        denied.status().problems.concat().contains("the broker's ACL denies")
    });
    assert_eq!(allowed.status().problems, [""; 0]);

    let mut by_hand = broker.client("mosquitto_pub", "barn", "isotherm/shed/results/test");
    assert!(by_hand.args(["-V", "5", "-n"]).run().stderr.contains("Not authorized"));
}
