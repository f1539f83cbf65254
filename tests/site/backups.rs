//! Backups, near and far, and what comes of restoring them.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use isotherm_node::api::Request;
use serde_json::Value;

use super::{Chain, reaches, sensors};
use crate::binary::Run;
use crate::gateway::harness::{Rig, SENSORS, column, wait_until};

const LOG: &str = "queries: {log: SELECT * FROM temperature}\n";

#[test]
fn a_far_gateway_is_restored_on_a_new_card_and_rejoins_with_nothing_doubled() {
    // With so short a history, only its id would tell a reading of the old spool for a repeat.
    let history = "history: {age: 1s}\ncommit: 1h\n";
    let shed = format!("{history}{}", sensors(&[("a", "temperature")]));
    let mut chain = Chain::start([&format!("{history}{LOG}"), history, &shed]);
    chain.shed.add("own", "SELECT * FROM temperature");
    let sense = |chain: &Chain, value: u32| {
        chain.field.sense("a", value.into());
        let latest =
            || chain.barn.ask::<Vec<Value>>(Request::Results { name: "log".into(), after: None });
        wait_until("the reading to reach the barn", || {
            latest().iter().any(|it| it["value"] == f64::from(value))
        });
        column(&latest(), "value")
    };
    wait_until("the query to reach the shed", || {
        chain.shed.ask::<Value>(Request::Site)["links"][0]["protocol"] == 2
    });
    (1..=3).for_each(|value| drop(sense(&chain, value)));
    assert!(chain.at_shed(&["backup", "shed.backup"]).ok().contains("`shed`"));
    let file = chain.barn.path("shed.backup");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    sense(&chain, 4);

    let token = chain.shed.access().token;
    chain.shed.stop();
    let restore = ["restore", file.to_str().unwrap(), "--data", "state"];
    assert!(chain.shed.cli(&restore).refused().contains("not empty"));
    fs::remove_dir_all(chain.shed.path("state")).unwrap();
    chain.shed.cli(&restore).ok();
    chain.shed.start();
    reaches(&chain.barn, &["barn", "orchard", "shed"]);
    assert_eq!(sense(&chain, 5), [1.0, 2.0, 3.0, 4.0, 5.0]);
    assert_eq!(chain.shed.access().token, token);
    let past = chain.shed.cli(&["history"]).ok();
    assert_eq!(
        Vec::from_iter(past.lines().skip(1).filter_map(|it| it.rsplit(',').next())),
        ["1", "2", "3", "5"]
    );
    wait_until("its own result", || chain.field.json("isotherm/shed/results/own").len() == 5);
    let epochs = column(&chain.field.json("isotherm/shed/results/own"), "epoch");
    assert!(epochs[0] == epochs[3] && epochs[3] != epochs[4], "{epochs:?}");
}

#[test]
fn a_backup_may_leave_the_archive_out_and_a_damaged_one_restores_nothing() {
    let mut rig = Rig::start(&format!("{SENSORS}{LOG}"));
    rig.feed(&[("a", 1.0)]);
    assert!(
        rig.node.cli(&["backup", "small", "--no-archive"]).ok().contains("without its archive")
    );
    let whole = fs::read(rig.node.path("small")).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() - 6] ^= 1;
    let cases = [
        (&whole[..whole.len() - 20], "cut short"),
        (&flipped, "damaged"),
        (b"node: shed", "no backup"),
    ];
    for (bytes, cause) in cases {
        fs::write(rig.node.path("bad"), bytes).unwrap();
        assert!(rig.node.cli(&["restore", "bad", "--data", "new"]).refused().contains(cause));
        assert_eq!(fs::read_dir(rig.node.path("new")).unwrap().count(), 0);
    }
    rig.node.stop();
    fs::remove_dir_all(rig.node.path("state")).unwrap();
    rig.node.cli(&["restore", "small", "--data", "state"]).ok();
    assert_eq!(
        fs::read(rig.node.path("state/node.yaml")).unwrap(),
        fs::read(rig.node.path("node.yaml")).unwrap()
    );
    rig.node.start();
    assert_eq!(
        (rig.node.status().problems, rig.node.cli(&["history"]).ok().lines().count()),
        (vec![], 1)
    );
}

#[test]
fn a_copy_of_a_stopped_gateways_folder_begins_a_new_epoch() {
    let mut rig = Rig::start(&format!("{SENSORS}{LOG}"));
    let run = |rig: &mut Rig, shell: &str| {
        rig.feed(&[("a", 1.0)]);
        rig.node.stop();
        Command::new("sh").args(["-c", shell]).current_dir(rig.node.path("")).ok();
        rig.node.start();
    };
    run(&mut rig, "cp -a state copy");
    run(&mut rig, "cp -a copy/. state");
    run(&mut rig, "true");
    let results = rig.mqtt.json("isotherm/shed/results/log");
    let epochs = column(&results, "epoch");
    assert!(epochs[0] == epochs[1] && epochs[1] != epochs[2], "{results:?}");
}
