//! The past of a whole site.

use std::fs;
use std::process::Stdio;

use isotherm_node::api::{Request, Site};
use rustix::process::Signal;

use super::{Chain, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Mqtt, Node, Process, Rig, wait_until};

/// Each gateway has one sensor, which has had one reading.
fn chain() -> Chain {
    let yaml = ["top", "middle", "far"].map(|id| sensors(&[(id, "temperature")]));
    let chain = Chain::start(yaml.each_ref().map(String::as_str));
    for (gateway, id, value) in [(&chain.shed, "far", -3.0), (&chain.orchard, "middle", 8.0)] {
        chain.field.sense(id, value);
        wait_until("a reading", || gateway.status().readings == 1);
    }
    Mqtt::connect(chain.upper.port).sense("top", 1.0);
    wait_until("a reading", || chain.barn.status().readings == 1);
    chain
}

/// The rows of a CSV of readings, without their times.
fn rows(csv: &str) -> Vec<&str> {
    csv.lines().skip(1).map(|line| line.split_once(',').unwrap().1).collect()
}

fn bytes_received(gateway: &Node) -> u64 {
    let site: Site = gateway.ask(Request::Site);
    assert_eq!(site.links[0].protocol, Some(2));
    site.links[0].bytes_received
}

#[test]
fn any_gateway_answers_for_all_and_names_one_that_is_away() {
    let mut chain = chain();
    let all = ["far,temperature,-3", "middle,temperature,8", "top,temperature,1"];
    for gateway in [&chain.barn, &chain.orchard, &chain.shed] {
        assert_eq!(rows(&gateway.cli(&["history"]).ok()), all);
    }

    chain.shed.stop();
    reaches(&chain.barn, &["barn", "orchard"]);
    let ran = chain.barn.cli(&["history"]).run();
    assert_eq!((ran.code, &rows(&ran.stdout)[..]), (Some(1), &all[1..]));
    assert!(ran.stderr.contains("gateway `shed` are missing: it is away"), "{}", ran.stderr);

    chain.shed.start();
    chain.is_whole();
    assert_eq!(rows(&chain.barn.cli(&["history"]).ok()), all);
}

#[test]
fn an_uplink_that_has_never_answered_is_missed_too() {
    let ran = Rig::start(&uplink("barn")).node.cli(&["history"]).run();
    assert!(ran.code == Some(1) && ran.stderr.contains("gateway `barn` are missing"), "{ran:?}");
}

/// Gives the shed readings that take several megabytes to send, and one below zero.
fn fill_the_shed(chain: &Chain) {
    let mut rng = fastrand::Rng::with_seed(1);
    let row = |n| format!("{},far,temperature,{}\n", 1_700_000_000 + n, rng.f64());
    let rows = String::from_iter((0..400_000).map(row));
    let file = format!("time,sensor,quantity,value\n{rows}");
    fs::write(chain.shed.path("many.csv"), file).unwrap();
    chain.shed.cli(&["import", "many.csv"]).ok();
}

#[test]
fn a_link_carries_only_what_passes_and_no_more_than_is_read() {
    let mut chain = chain();
    fill_the_shed(&chain);
    let frost = "SELECT * FROM temperature WHERE value < 0";
    let found = chain.barn.cli(&["history", "--format=jsonl", "--query", frost]).ok();
    assert_eq!(found.lines().count(), 1);
    assert!(bytes_received(&chain.barn) < 20_000);

    // Nobody reads this one's output, so all that lies before it stands still.
    let mut command = chain.barn.cli(&["history"]);
    let command = command.stdout(Stdio::piped()).stderr(Stdio::piped());
    let stalled = command.spawn().unwrap();
    wait_until("the first pieces", || bytes_received(&chain.barn) > 100_000);
    chain.barn.add("frost", frost);
    chain.field.sense("far", -9.0);
    wait_until("a live reading to pass", || chain.barn.status().readings == 2);
    chain.shed.kill();
    let output = stalled.wait_with_output().unwrap();
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains("`shed` are missing"), "{said}");
    assert!(String::from_utf8(output.stdout).unwrap().ends_with(",top,temperature,1\n"));
}

#[test]
fn a_recording_has_the_far_sensors_and_owns_up_to_a_gateway_that_is_away() {
    let mut chain = chain();
    let mut recorder = Process::spawn(&mut chain.barn.cli(&["record", "-"]));
    assert!(recorder.says("Recording"));
    chain.field.sense("far", 4.5);
    wait_until("the far reading", || recorder.stdout().contains("far,temperature,4.5"));
    chain.shed.stop();
    reaches(&chain.barn, &["barn", "orchard"]);
    recorder.signal(Signal::INT);
    assert_eq!(recorder.ends(), Some(1));
    assert!(recorder.stderr().contains("`shed`"), "{}", recorder.stderr());
    assert_eq!(rows(&recorder.stdout()), ["far,temperature,4.5"]);
}
