//! A state folder that is taken, damaged or full.

use std::fs;

use isotherm_node::api::Request;
use rustix::process::{Resource, Rlimit, getrlimit, prlimit};

use super::harness::{Rig, column, wait_until};
use super::{LOG, manifest};
use crate::binary::Run;

#[test]
fn a_second_gateway_on_one_folder_is_refused_and_the_first_goes_on() {
    let rig = Rig::start(&manifest(&[("log", LOG)], ""));
    let access = rig.node.access();
    let second = rig.node.cli(&["run", "node.yaml"]).run();
    assert!(second.code == Some(1) && second.stderr.contains("already running"), "{second:?}");
    assert!(rig.node.access() == access);
    rig.feed(&[("a", 20.0)]);
    rig.results("log", 1);
}

#[test]
fn a_damaged_store_is_reported_and_left_as_it_is() {
    let mut rig = Rig::start(&manifest(&[], ""));
    rig.node.add("kept", LOG);
    rig.feed(&[("a", 20.0)]);
    rig.node.stop();
    let path = rig.node.path("state/isotherm.db");
    let sound = fs::read(&path).unwrap();
    let scrambled = |from: usize| [&sound[..from], &vec![0x5a; sound.len() - from]].concat();
    let cut = |length: usize| sound[..length].to_vec();
    for damaged in [scrambled(0), scrambled(4096), cut(sound.len() / 2), cut(1), cut(0)] {
        fs::write(&path, &damaged).unwrap();
        let ran = rig.node.cli(&["run", "node.yaml"]).run();
        assert!(ran.code == Some(1) && ran.stderr.contains("isotherm.db is damaged"), "{ran:?}");
        assert!(fs::read(&path).unwrap() == damaged);
    }
    fs::write(&path, sound).unwrap();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["kept"]);
}

#[test]
fn the_log_of_an_emptied_or_missing_store_is_kept() {
    let mut rig = Rig::start(&manifest(&[], ""));
    rig.node.add("kept", LOG);
    rig.node.kill();
    let [path, aside] = ["state/isotherm.db", "aside"].map(|name| rig.node.path(name));
    fs::rename(&path, &aside).unwrap();
    for cause in ["it is missing", "it is empty"] {
        let ran = rig.node.cli(&["run", "node.yaml"]).run();
        assert!(ran.stderr.contains(cause) && ran.stderr.contains("from a backup"), "{ran:?}");
        fs::write(&path, "").unwrap();
    }
    fs::rename(&aside, &path).unwrap();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["kept"]);
}

#[test]
fn a_first_start_that_was_killed_while_it_made_the_store_is_made_again() {
    let mut rig = Rig::prepare(&manifest(&[("log", LOG)], ""));
    fs::create_dir(rig.node.path("state")).unwrap();
    fs::write(rig.node.path("state/isotherm.new"), "SQLite format 3\0 and no more").unwrap();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["log"]);
    assert!(!rig.node.path("state/isotherm.new").exists());
}

#[test]
fn on_a_full_disk_results_go_on_and_changes_fail_until_there_is_room() {
    let mut rig = Rig::start(&manifest(&[("log", LOG)], "commit: 20ms"));
    let (pid, usual) = (rig.node.process().pid(), getrlimit(Resource::Fsize));
    let allow = |limit| prlimit(Some(pid), Resource::Fsize, limit).unwrap();
    allow(Rlimit { current: Some(0), ..usual });

    rig.feed(&[("a", 1.0)]);
    wait_until("a report", || rig.node.status().problems.concat().contains("the disk is full"));
    rig.feed(&[("a", 2.0)]);
    assert_eq!(column(&rig.results("log", 2), "value"), [1.0, 2.0]);
    let add = Request::AddQuery { name: "unsaved".into(), sql: LOG.into() };
    let problem = rig.node.client().call(&add).unwrap_err();
    assert!(!problem.is_input() && problem.message.contains("the disk is full"), "{problem}");
    assert!(problem.message.contains("a restart would lose it"), "{problem}");

    allow(usual);
    wait_until("recovery", || rig.node.status().problems.is_empty());
    rig.node.add("taken", LOG);
    rig.node.kill();
    rig.node.start();
    assert_eq!(rig.node.query_names(), ["log", "taken", "unsaved"]);
}
