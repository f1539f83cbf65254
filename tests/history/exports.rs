//! Exports, to a real InfluxDB and a real VictoriaMetrics.

use std::fs;
use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::Command;

use isotherm_mosquitto::free_port;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::objects;
use crate::binary::Run;
use crate::gateway::harness::{Node, Process, Rig, wait_until};
use crate::site::complains;

const ODD_SENSOR: &str = r#"
sensors:
  - id: 'bed 1,"a"=b'
    tags: {zone: 'low, wet\', time: noon}
    mqtt: {topic: field/a, quantity: air_temperature}
"#;

fn web() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().new_agent()
}

struct Database {
    port: u16,
    process: Option<Process>,
    folder: TempDir,
}

impl Database {
    fn new() -> Self {
        Self { port: free_port(), process: None, folder: TempDir::new().unwrap() }
    }

    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn start(&mut self, command: &mut Command) {
        self.process = Some(Process::spawn(command));
        wait_until("the database", || web().get(self.url("/ping")).call().is_ok());
    }

    /// It takes no request of over 20,000 bytes.
    fn start_influx(&mut self) {
        let (folder, port, backups) = (self.folder.path().display(), self.port, free_port());
        let settings = format!(
            "reporting-enabled = false\nbind-address = '127.0.0.1:{backups}'\n\
             [meta]\ndir = '{folder}/meta'\n[data]\ndir = '{folder}/data'\nwal-dir = '{folder}/wal'\n\
             [http]\nbind-address = '127.0.0.1:{port}'\nmax-body-size = 20000\n"
        );
        let file = self.folder.path().join("influxdb.conf");
        fs::write(&file, settings).unwrap();
        self.start(Command::new("influxd").arg("-config").arg(file));
    }

    /// The rows of the first series of an answer.
    fn ask_influx(&self, query: &str) -> Value {
        let answer = web().post(self.url("/query")).send_form([("db", "farm"), ("q", query)]);
        let answer = answer.unwrap().body_mut().read_to_string().unwrap();
        objects(&answer)[0]["results"][0]["series"][0]["values"].clone()
    }

    #[track_caller]
    fn comes_to_hold(&self, quantity: &str, count: usize) {
        let query = format!("SELECT count(value) FROM {quantity}");
        wait_until(&format!("{count} points"), || self.ask_influx(&query)[0][1] == count);
    }
}

fn exporting_to(url: &str) -> String {
    format!("commit: 100ms\nexports: [{{influx: {{url: '{url}'}}}}]{ODD_SENSOR}")
}

fn import(node: &Node, quantity: &str, count: usize) {
    let rows = (0..count).map(|n| format!("{},old,{n}\n", 1_700_000_000 + n));
    let file = format!("time,sensor,{quantity}\n{}", String::from_iter(rows));
    fs::write(node.path("old.csv"), file).unwrap();
    node.cli(&["import", "old.csv"]).ok();
}

#[test]
fn influxdb_gets_every_reading_through_outages_and_restarts() {
    let mut influx = Database::new();
    let mut rig = Rig::start(&exporting_to(&influx.url("/write?db=farm&precision=s&p=hush")));
    rig.feed(&[("a", 0.1 + 0.2)]);
    import(&rig.node, "rain", 3000);
    complains(&rig.node, &["the export to 127.0.0.1 waits: cannot post"]);
    rig.node.stop();
    rig.node.start();
    influx.start_influx();
    complains(&rig.node, &["database not found"]);
    assert!(!rig.node.process().stderr().contains("hush"));
    influx.ask_influx("CREATE DATABASE farm");
    influx.comes_to_hold("rain", 3000);
    influx.comes_to_hold("air_temperature", 1);

    let taken = objects(&rig.node.cli(&["history", "--from=-1h", "--format=jsonl"]).ok());
    let row = json!([taken[0]["time"], "shed", "bed 1,\"a\"=b", "noon", 0.1 + 0.2, "low, wet%5C"]);
    assert_eq!(influx.ask_influx("SELECT * FROM air_temperature"), json!([row]));
    wait_until("no problem", || rig.node.status().problems.is_empty());

    // What it has sent, it does not send again.
    influx.ask_influx("DROP MEASUREMENT rain");
    rig.node.stop();
    rig.node.start();
    rig.feed(&[("a", 2.0)]);
    influx.comes_to_hold("air_temperature", 2);
    assert_eq!(influx.ask_influx("SELECT * FROM rain"), Value::Null);
}

#[test]
fn a_refused_batch_is_passed_over_and_a_wrong_address_loses_nothing() {
    let mut influx = Database::new();
    influx.start_influx();
    influx.ask_influx("CREATE DATABASE farm");
    web()
        .post(influx.url("/write?db=farm&precision=s"))
        .send("rain value=\"text\" 1700000000")
        .unwrap();
    let mut rig = Rig::start(&exporting_to(&influx.url("/write")));
    import(&rig.node, "rain", 10);
    complains(&rig.node, &["database is required"]);
    assert_eq!(rig.node.status().dropped["export_refused"], 0);

    rig.node.reload(&exporting_to(&influx.url("/write?db=farm")));
    complains(&rig.node, &["field type conflict"]);
    rig.feed(&[("a", 2.0)]);
    influx.comes_to_hold("air_temperature", 1);
    assert_eq!(rig.node.status().dropped["export_refused"], 10);
}

#[test]
fn victoria_metrics_gets_readings_with_their_tags() {
    let mut victoria = Database::new();
    let (port, folder) = (victoria.port, victoria.folder.path().display());
    let flags = [format!("-httpListenAddr=127.0.0.1:{port}"), format!("-storageDataPath={folder}")];
    victoria.start(Command::new("victoria-metrics").args(flags));
    let rig = Rig::start(&exporting_to(&victoria.url("/api/v2/write")));
    rig.feed(&[("a", 21.5), ("a", -3.0)]);
    let stored = || {
        web().get(victoria.url("/internal/force_flush")).call().unwrap();
        let answer =
            web().get(victoria.url("/api/v1/export")).query("match[]", "{node='shed'}").call();
        objects(&answer.unwrap().body_mut().read_to_string().unwrap()).pop().unwrap_or_default()
    };
    wait_until("both readings", || stored()["values"].as_array().is_some_and(|it| it.len() == 2));
    assert!(stored()["values"].as_array().unwrap().contains(&json!(21.5)));
    let labels = json!({
        "__name__": "air_temperature_value", "node": "shed", "sensor": "bed 1,\"a\"=b",
        "tag_time": "noon", "zone": "low, wet%5C",
    });
    assert_eq!(stored()["metric"], labels);
}

#[test]
fn the_token_goes_in_the_header_that_influxdb_2_reads() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/api/v2/write?bucket=farm", server.local_addr().unwrap());
    let rig = Rig::start(&exporting_to(&url).replace("'}}]", "', token: s3cret}}]"));
    rig.feed(&[("a", 1.0)]);
    let lines = BufReader::new(server.accept().unwrap().0).lines().map(Result::unwrap);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
    assert_eq!(head[0], "POST /api/v2/write?bucket=farm HTTP/1.1");
    assert!(head.contains(&"authorization: Token s3cret".to_owned()), "{head:?}");
}
