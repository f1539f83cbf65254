//! The state folders of a gateway and its child, stopped with work in hand, and a signed command.

use std::fs;
use std::path::Path;
use std::pin::Pin;
use std::sync::{Arc, Mutex};

use flate2::read::DeflateDecoder;
use isotherm_bundles::SecretKey;
use isotherm_node::api::State;
use isotherm_node::api::{
    Backend, Lines, Packed, Problem, Relayed, Request, Site, Stream, Written,
};
use isotherm_node::http::{Client, Server};
use isotherm_node::remote::Remote;
use serde_json::{Value, json};

use super::bundle::PACKED;
use crate::binary::Run;
use crate::gateway::harness::{IN_2025, Node, Rig, column, wait_until};

const SHED: &str = "
sensors:
  - {id: a, at: {x: 0, y: 0}, mqtt: {topic: field/a, quantity: temperature}}
  - {id: b, at: {x: 1, y: 0}, mqtt: {topic: field/b, quantity: temperature}}
  - {id: c, at: {x: 2, y: 0}, mqtt: {topic: field/c, quantity: temperature}}
  - {id: mast, mqtt: {topic: field/mast, quantity: wind}}
queries:
  log: SELECT * FROM temperature";
const ORCHARD: &str = "
uplink: {node: shed}
trust: [operator.pub]
history: {age: 36500d}
sensors: [{id: tree, at: {x: 9, y: 9}, mqtt: {topic: field/tree, quantity: temperature}}]";
/// Each gets the longest window that there is, so that its readings stay live for a century.
const QUERIES: [(&str, &str); 3] = [
    ("windy", "SELECT * FROM temperature t, wind w"),
    ("spots", "DETECT PHENOMENA IN temperature WHERE value < 30"),
    (
        "pairs",
        "SELECT i, j, value, ts FROM temperature SN WHERE SN[i].value ~ SN[j].value AND i <> j AND value < 30",
    ),
];
const OLD: &str =
    "time,sensor,quantity,value\n2024-05-01T00:00:00Z,a,temperature,0.30000000000000004\n";
const ENVELOPE: &str = "status.envelope";

/// Both gateways, yet to be started.
fn prepare(release: &Path) -> (Rig, Node) {
    let rig = Rig::prepare(SHED);
    let orchard = Node::new("orchard", &rig.broker.url(), ORCHARD);
    fs::copy(release.join("operator.pub"), orchard.path("operator.pub")).unwrap();
    (rig, orchard)
}

/// Leaves out the lock, and the compiled code, which is a cache for one machine.
fn copy_state(from: &Path, to: &Path) {
    fs::create_dir(to).unwrap();
    for file in ["isotherm.db", "access.json"] {
        fs::copy(from.join(file), to.join(file)).unwrap();
    }
    for entry in fs::read_dir(from.join("archive")).into_iter().flatten().map(Result::unwrap) {
        fs::create_dir_all(to.join("archive")).unwrap();
        fs::copy(entry.path(), to.join("archive").join(entry.file_name())).unwrap();
    }
}

fn restore(release: &Path) -> (Rig, Node) {
    let (rig, orchard) = prepare(release);
    copy_state(&release.join("shed"), &rig.node.path("state"));
    copy_state(&release.join("orchard"), &orchard.path("state"));
    // An upgrade finds its folder in place, so these must not be taken for copies.
    for node in [&rig.node, &orchard] {
        let store = rusqlite::Connection::open(node.path("state/isotherm.db")).unwrap();
        store.execute("DELETE FROM documents WHERE key = 'identity'", []).unwrap();
    }
    (rig, orchard)
}

fn reaches_orchard(shed: &Node) -> bool {
    shed.ask::<Site>(Request::Site).nodes.iter().any(|it| it.name == "orchard" && it.reachable)
}

/// Fixtures are written in the past, so that no machine's clock takes them for the future.
pub(super) fn write(release: &Path) {
    let (mut rig, mut orchard) = prepare(release);
    for node in [&mut rig.node, &mut orchard] {
        node.launch(&IN_2025);
        wait_until("the gateway to be ready", || node.status().ready);
        assert!(node.status().now.to_string().starts_with("2025"), "this needs libfaketime");
    }
    wait_until("the link", || reaches_orchard(&rig.node));
    fs::write(release.join(ENVELOPE), signed_command(&rig.node, release)).unwrap();
    rig.node.cli(&["bundle", "install"]).arg(release.join(PACKED)).ok();
    for (name, sql) in QUERIES {
        rig.node.add(name, &format!("{sql} WINDOW 36500 d"));
    }
    for reading in [("a", 20.0), ("b", 20.25), ("c", 22.0), ("tree", 40.0)] {
        rig.feed(&[reading]);
    }
    rig.node.swap("spots", "STRATEGY kept");
    rig.results("log", 4);
    wait_until("an empty spool", || rig.node.status().spool.messages == 0);

    // An import seals the journal, so the archive gets every kind of file.
    fs::write(rig.node.path("old.csv"), OLD).unwrap();
    rig.node.cli(&["import", "old.csv"]).ok();

    // The pairs that this swap forms have to wait in the spool.
    rig.broker.stop();
    wait_until("the outage", || !rig.node.status().broker.online);
    rig.node.swap("pairs", "SIMILARITY distance(epsilon = 2)");
    rig.node.stop();
    // And this reading has to wait for the link.
    rig.broker.start();
    wait_until("the broker", || orchard.status().broker.online);
    rig.mqtt.sense("tree", 41.0);
    wait_until("the reading", || orchard.status().readings == 2);
    orchard.stop();

    copy_state(&rig.node.path("state"), &release.join("shed"));
    copy_state(&orchard.path("state"), &release.join("orchard"));
}

/// The envelope in which an operator asks `orchard` for its status.
fn signed_command(shed: &Node, release: &Path) -> Vec<u8> {
    let tap = Arc::new(Tap { client: shed.client(), last: Mutex::default() });
    let loopback = "127.0.0.1:0".parse().unwrap();
    let server = Server::start(loopback, "token", tap.clone(), Default::default()).unwrap();
    let client = Client::new(&format!("http://{}", server.address()).parse().unwrap(), "token");
    let key = SecretKey::read(&release.join("operator.key")).unwrap();
    Remote::new(client.into(), "orchard", key.into()).call(&Request::Status).unwrap();
    tap.last.lock().unwrap().clone()
}

/// Passes requests on to a gateway, and keeps the last envelope among them.
struct Tap {
    client: Client,
    last: Mutex<Vec<u8>>,
}

impl Backend for Tap {
    fn call(&self, request: Request) -> Pin<Box<dyn Future<Output = Written> + Send>> {
        if let Request::Relay { envelope, .. } = &request {
            *self.last.lock().unwrap() = envelope.0.to_vec();
        }
        Box::pin(std::future::ready(self.client.call(&request).and_then(isotherm_node::api::write)))
    }

    fn open(&self, _: Stream) -> Pin<Box<dyn Future<Output = Result<Lines, Problem>> + Send>> {
        unreachable!("only requests are sent through it")
    }
}

#[test]
fn a_gateway_takes_up_its_queries_windows_bundles_and_spool() {
    for release in super::releases() {
        let (mut rig, _) = restore(&release);
        let token = rig.node.access().token;
        rig.node.start();
        assert_eq!(rig.node.access().token, token);

        let spooled = rig.results("pairs", 2);
        assert_eq!(column(&spooled, "seq"), [2, 3]);
        assert_eq!(column(&spooled, "i"), ["c", "c"]);
        let spots = rig.node.explain("spots");
        assert_eq!(spots.state, Some(State::Active));
        assert!(spots.strategies.unwrap().join.starts_with("kept@"));

        // Only the swapped epsilon makes this similar to the stored readings of `b` and `c`.
        rig.feed(&[("a", 21.5)]);
        let pairs = rig.results("pairs", 4);
        assert_eq!(column(&pairs, "seq"), [2, 3, 4, 5]);
        assert!(pairs.iter().all(|pair| pair["sign"] == "+" && pair["epoch"] == pairs[0]["epoch"]));
        let grown = rig.results("spots", 1).remove(0);
        assert_eq!([&grown["event"], &grown["id"]], [&json!("grow"), &json!(1)]);
        assert_eq!(grown["members"], json!(["a", "b", "c"]));

        rig.feed(&[("mast", 5.0)]);
        let mut values = column(&rig.results("windy", 5), "value");
        values.retain(|value| value.as_f64() < Some(30.0));
        values.sort_by_key(Value::to_string);
        assert_eq!(values, [20.0, 20.25, 21.5, 22.0, 5.0]);
    }
}

#[test]
fn the_past_holds_a_gateway_s_own_readings_once_also_after_a_migration_that_was_killed() {
    for release in super::releases() {
        let (mut rig, mut orchard) = restore(&release);
        let past = |node: &Node| {
            // Of a gateway whose child is away it also says that, and exits with 1.
            let csv = node.cli(&["history", "--from", "2025-01-01"]).output().unwrap().stdout;
            let csv = String::from_utf8(csv).unwrap();
            Vec::from_iter(
                csv.lines().skip(1).map(|line| line.split_once(',').unwrap().1.to_owned()),
            )
        };
        fs::create_dir(rig.node.path("state/archive.new")).unwrap();
        fs::write(rig.node.path("state/archive.new/00000001.journal"), "half").unwrap();
        for _ in 0..2 {
            rig.node.start();
            assert_eq!(
                past(&rig.node),
                ["a,temperature,20", "b,temperature,20.25", "c,temperature,22"]
            );
            assert!(!rig.node.status().problems.concat().contains("damaged"));
            rig.node.stop();
            // As if the kill had come after the archive got its name.
            fs::copy(release.join("shed/isotherm.db"), rig.node.path("state/isotherm.db")).unwrap();
        }
        orchard.start();
        assert_eq!(past(&orchard), ["tree,temperature,40", "tree,temperature,41"]);
    }
}

#[test]
fn an_archive_gives_its_imports_and_results() {
    let archived = super::releases().into_iter().filter(|it| it.join("shed/archive").exists());
    let checked = archived.map(|release| {
        let (rig, _) = restore(&release);
        assert_eq!(rig.node.cli(&["history", "--to", "2025-01-01"]).ok(), OLD);
        let said = |query| rig.node.cli(&["query", "results", query, "--format=jsonl"]).ok();
        assert_eq!(["log", "pairs"].map(|query| said(query).lines().count()), [4, 3]);
    });
    assert!(checked.count() > 0);
}

#[test]
fn a_site_is_remembered_and_what_waited_for_its_link_is_delivered() {
    for release in super::releases() {
        let (mut rig, mut orchard) = restore(&release);
        rig.node.start();
        let list = rig.node.cli(&["sensor", "list"]).ok();
        let tree = list.lines().find(|line| line.starts_with("tree ")).unwrap();
        assert!(tree.contains("9, 9") && tree.contains("gateway orchard"), "{list}");
        assert!(!reaches_orchard(&rig.node));

        orchard.start();
        let waited = rig.results("log", 1).remove(0);
        assert_eq!([&waited["sensor"], &waited["value"]], [&json!("tree"), &json!(41.0)]);
    }
}

/// A gateway says that only of a command whose signature holds and whose order it has read.
#[test]
fn a_signed_command_is_found_to_be_authentic_but_stale() {
    for release in super::releases() {
        let (mut rig, mut orchard) = prepare(&release);
        rig.node.start();
        orchard.start();
        wait_until("the link", || reaches_orchard(&rig.node));
        let envelope = Packed(fs::read(release.join(ENVELOPE)).unwrap().into());
        let Relayed { answer } = rig.node.ask(Request::Relay { node: "orchard".into(), envelope });
        let answer: Value = serde_json::from_reader(DeflateDecoder::new(&answer.0[1..])).unwrap();
        assert_eq!(answer["body"], "stale");
    }
}
