//! Summaries and alarms, as a user meets them on a running gateway.

use serde_json::json;

use super::harness::{Rig, column, wait_for, wait_until};
use super::manifest;
use crate::binary::Run;

#[test]
fn an_alarm_is_added_explained_edited_and_restarted_and_raises_each_row_once() {
    let mut rig = Rig::start(&manifest(&[], ""));
    let frost = |bound| {
        format!("ALARM WHEN temperature < {bound} WHERE sensor IN ('a', 'b', 'bb') WINDOW 1 h")
    };
    rig.feed(&[("a", -5.0), ("b", -1.0)]);
    let added = rig.node.cli(&["query", "add", "frost", &frost(0)]).run();
    assert_eq!(added.stdout, "added query `frost`\none row for each sensor\nit runs at `shed`\n");
    assert_eq!(added.stderr, "warning: no sensor has the id `bb`; the nearest is `b`\n");
    rig.results("frost", 2);

    rig.node.cli(&["query", "edit", "frost", &frost(-2)]).ok();
    rig.results("frost", 3);
    let explained = rig.node.cli(&["query", "explain", "frost"]).ok();
    assert!(
        explained.contains("with 1 raised") && explained.contains("\na    raised at "),
        "{explained}"
    );
    rig.node.stop();
    rig.node.start();
    rig.reaches("frost", "active");

    rig.node.cli(&["sensor", "forget", "a"]).ok();
    let said = wait_for("the clearing of `a`", || {
        let results = rig.mqtt.results("shed", "frost");
        let said = Vec::from_iter(results.iter().map(|it| json!([it["event"], it["sensor"]])));
        Some(said).filter(|said| said.contains(&json!(["clear", "a"])))
    });
    assert_eq!(
        json!(said),
        json!([["raise", "a"], ["raise", "b"], ["clear", "b"], ["clear", "a"]])
    );
    let unknown = rig.node.cli(&["sensor", "forget", "nobody"]).run();
    assert!(unknown.code == Some(2) && unknown.stderr.contains("there is no sensor `nobody`"));
}

#[test]
fn a_summary_needs_every_and_gives_home_assistant_a_sensor_for_each_row_and_column() {
    let rig = Rig::start(&manifest(&[], "home_assistant: isotherm/home"));
    let sql = "SELECT sensor, max(temperature) FROM sensors WINDOW 1 h";
    let refused = rig.node.cli(&["query", "add", "highs", sql]).run();
    assert!(refused.code == Some(2) && refused.stderr.contains("a summary needs EVERY"));

    rig.feed(&[("a", 3.0), ("a", 1.0), ("b", 4.0)]);
    rig.node.add("highs", &format!("{sql} EVERY 1 s"));
    assert_eq!(column(&rig.results("highs", 2)[..2], "max_temperature"), [3.0, 4.0]);
    let config = "isotherm/home/sensor/isotherm-shed/summary___highs__b__max_5ftemperature/config";
    let entity = wait_for("the announcement", || rig.mqtt.json(config).pop());
    assert_eq!(
        (&entity["name"], &entity["unit_of_measurement"]),
        (&json!("highs b max_temperature"), &json!("°C"))
    );
    wait_until("its value", || {
        rig.mqtt.payloads(entity["state_topic"].as_str().unwrap()).contains(&"4".into())
    });

    rig.node.cli(&["query", "remove", "highs"]).ok();
    wait_until("its deletion", || rig.mqtt.payloads(config).last().is_some_and(String::is_empty));
}
