//! Several gateways, linked over real brokers.

mod acl;
mod away;
mod backups;
mod cover;
mod example;
mod history;
mod management;
mod mistakes;
mod outages;
mod refusals;
mod rollouts;
mod steering;
mod summaries;
mod tap;
mod vineyard;

use std::path::PathBuf;
use std::process::Command;

use isotherm_bundles::SecretKey;
use isotherm_node::api::{Request, Site};
use tempfile::TempDir;

use crate::gateway::harness::{Mosquitto, Mqtt, Node, wait_until};

/// Phenomena among all the site's sensors, which outlast any test.
const SPOTS: &str = "DETECT PHENOMENA IN temperature WINDOW 1 h";

/// Someone with a key.
struct Operator(TempDir);

impl Operator {
    fn new() -> Self {
        let operator = Self(TempDir::new().unwrap());
        SecretKey::generate().unwrap().write(&operator.file("key"), &operator.file("pub")).unwrap();
        operator
    }

    fn file(&self, ending: &str) -> PathBuf {
        self.0.path().join("operator").with_extension(ending)
    }

    /// The line of a manifest that lets them in.
    fn trust(&self) -> String {
        format!("trust: [{}]\n", self.file("pub").display())
    }

    /// A command of theirs to `gateway`.
    fn cli(&self, gateway: &Node, args: &[&str]) -> Command {
        let mut command = gateway.cli(args);
        command.env("ISOTHERM_KEY", self.file("key"));
        command
    }
}

/// A list of sensors that take bare numbers on `field/ID`.
fn sensors(list: &[(&str, &str)]) -> String {
    let entry = |(id, quantity): &(&str, &str)| {
        format!("  - {{id: {id}, mqtt: {{topic: field/{id}, quantity: {quantity}}}}}\n")
    };
    format!("sensors:\n{}", String::from_iter(list.iter().map(entry)))
}

fn uplink(parent: &str) -> String {
    format!("uplink: {{node: {parent}}}\n")
}

/// Waits until `gateway` can reach just these, itself included.
#[track_caller]
fn reaches(gateway: &Node, names: &[&str]) {
    wait_until(&format!("a site of {names:?}"), || {
        let Site { nodes, .. } = gateway.ask(Request::Site);
        nodes.iter().filter(|node| node.reachable).map(|node| &node.name).eq(names)
    });
}

/// Waits until `gateway` lists a problem with all these words in it.
#[track_caller]
pub(crate) fn complains(gateway: &Node, words: &[&str]) {
    wait_until(&format!("a problem with {words:?}"), || {
        gateway.status().problems.iter().any(|it| words.iter().all(|word| it.contains(word)))
    });
}

/// `barn`, its child `orchard`, and that one's child `shed`. The first link runs over the upper
/// broker, which is the barn's. The other two gateways and their link are on the lower one.
pub(crate) struct Chain {
    pub(crate) barn: Node,
    pub(crate) orchard: Node,
    pub(crate) shed: Node,
    /// A client of the lower broker.
    pub(crate) field: Mqtt,
    upper: Mosquitto,
    _lower: Mosquitto,
    operator: Operator,
}

impl Chain {
    /// Each trusts the operator, and has this in its manifest. Children start before parents.
    pub(crate) fn start([barn, orchard, shed]: [&str; 3]) -> Self {
        let (upper, lower, operator) = (Mosquitto::new(), Mosquitto::new(), Operator::new());
        let node = |name, broker: &Mosquitto, uplink: &str, yaml: &str| {
            let yaml = format!("{}{uplink}{yaml}", operator.trust());
            let mut node = Node::new(name, &broker.url(), &yaml);
            node.start();
            node
        };
        let shed = node("shed", &lower, &uplink("orchard"), shed);
        let over_upper = format!("uplink: {{node: barn, broker: '{}'}}\n", upper.url());
        let orchard = node("orchard", &lower, &over_upper, orchard);
        let barn = node("barn", &upper, "", barn);
        let field = Mqtt::connect(lower.port);
        let chain = Self { barn, orchard, shed, field, upper, _lower: lower, operator };
        chain.is_whole();
        chain
    }

    #[track_caller]
    fn is_whole(&self) {
        for gateway in [&self.barn, &self.shed] {
            reaches(gateway, &["barn", "orchard", "shed"]);
        }
    }

    /// The operator's command to the barn.
    fn cli(&self, args: &[&str]) -> Command {
        self.operator.cli(&self.barn, args)
    }

    /// The same, meant for the shed.
    fn at_shed(&self, args: &[&str]) -> Command {
        self.cli(&[args, &["--node", "shed"]].concat())
    }

    /// Writes another manifest for the shed, which trusts the operator, and gives its path.
    fn shed_manifest(&self, yaml: &str) -> String {
        self.shed.write("next.yaml", &format!("{}{yaml}", self.operator.trust()));
        self.shed.path("next.yaml").display().to_string()
    }
}
