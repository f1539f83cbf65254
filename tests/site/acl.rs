//! The access rules that the manual gives, in a real mosquitto.

use std::fs;
use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use super::{Operator, reaches, uplink};
use crate::binary::{Run, root};
use crate::gateway::harness::{Mosquitto, Node, Process, wait_for, wait_until};

const USERS: [&str; 5] = ["barn", "orchard", "shed", "sensors", "consumer"];
const PASSWORD: &str = "for-this-test";

struct Guarded {
    port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Guarded {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let passwords = folder.path().join("passwords");
        fs::write(&passwords, USERS.map(|user| format!("{user}:{PASSWORD}\n")).concat()).unwrap();
        Command::new("mosquitto_passwd").arg("-U").arg(passwords).ok();
        fs::copy(root().join("manifests/site/mosquitto.acl"), folder.path().join("acl")).unwrap();
        let (port, process) = wait_for("a free port", || Self::launch(folder.path()));
        Self { port, _process: process, _folder: folder }
    }

    fn launch(folder: &Path) -> Option<(u16, Process)> {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
        let settings = format!(
            "user root\nlistener {port} 127.0.0.1\nallow_anonymous false\npassword_file passwords\n\
             acl_file acl\nuse_username_as_clientid true\n"
        );
        fs::write(folder.join("mosquitto.conf"), settings).unwrap();
        let process = Process::spawn(Mosquitto::command().current_dir(folder));
        process.says(" running").then_some((port, process))
    }

    fn client(&self, program: &str, user: &str, topic: &str) -> Command {
        let mut command = Command::new(program);
        command.args(["-h", "127.0.0.1", "-p", &self.port.to_string(), "-q", "1"]);
        command.args(["-u", user, "-P", PASSWORD, "-t", topic]);
        command
    }

    fn gateway(&self, name: &str, yaml: &str) -> Node {
        let url = format!("mqtt://127.0.0.1:{}", self.port);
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
