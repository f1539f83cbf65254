//! What a gateway says of the manifest that it runs by, and of how it has departed from that.

use std::fs;

use super::harness::{Rig, wait_until};
use super::{LOG, SPOTS, manifest};
use crate::binary::Run;

#[test]
fn what_the_api_has_overruled_is_shown_until_an_exact_apply_takes_it_back() {
    let rig = Rig::start(&manifest(&[("log", LOG), ("spots", SPOTS)], "viewers: [hush-hush]"));
    let cli = |args: &[&str]| rig.node.cli(args);
    assert!(rig.node.status().drift.is_empty());
    cli(&["query", "remove", "log"]).ok();
    rig.node.add("wind", "SELECT * FROM wind");
    rig.node.swap("spots", "STRATEGY probe");
    insta::assert_snapshot!(rig.node.status().drift.join("\n"), @r"
    query `spots` runs as it was changed through the API
    query `wind` was added through the API
    query `log` is left out, since it was removed through the API
    ");
    let shown = cli(&["manifest", "show"]).ok();
    assert!(
        shown.contains("# query `wind`: from the API") && shown.contains("STRATEGY probe"),
        "{shown}"
    );
    assert!(shown.contains("topic: field/a") && !shown.contains("hush"), "{shown}");

    assert!(cli(&["apply", "node.yaml"]).run().stderr.contains("query `log` is left out"));
    assert_eq!(cli(&["apply", "node.yaml", "--diff"]).ok(), "");
    let signs = cli(&["apply", "node.yaml", "--diff", "--exact"]).ok();
    let signs = Vec::from_iter(signs.lines().filter_map(|line| line.split(':').next()));
    assert_eq!(signs, ["+ queries.log", "- queries.spots", "+ queries.spots", "- queries.wind"]);
    assert_eq!(rig.node.query_names(), ["spots", "wind"]);

    assert!(
        cli(&["apply", "node.yaml", "--exact"])
            .run()
            .stderr
            .contains("query `wind`: SELECT * FROM wind")
    );
    assert_eq!(
        (rig.node.query_names(), rig.node.status().drift),
        (vec!["log".into(), "spots".into()], vec![])
    );
}

#[test]
fn an_applied_manifest_is_never_dropped_without_a_word() {
    let file = manifest(&[], "viewers: [hush]");
    let mut rig = Rig::start(&file);
    fs::create_dir(rig.node.path("site")).unwrap();
    rig.node.write(
        "site/shed.yaml",
        &manifest(&[("log", LOG)], "viewers: [hush-hush]").replace("x: 3", "x: 4"),
    );
    insta::assert_snapshot!(rig.node.cli(&["apply", "site", "--diff"]).ok(), @r#"
    + queries.log: SELECT * FROM temperature
    - sensors.d.at.x: 3
    + sensors.d.at.x: 4
    ~ viewers: ["(secret)"]
    "#);
    rig.node.cli(&["apply", "site"]).ok();
    assert!(rig.node.cli(&["status"]).ok().contains("from `isotherm apply` is in force"));

    let commented = format!("{file}\n# a comment");
    rig.node.write("node.yaml", &commented);
    wait_until("the edit to be noticed", || rig.node.status().drift[0].contains("not reloaded"));
    rig.node.reload(&commented);
    let log = rig.node.process().stderr();
    assert!(
        log.contains("is dropped, since the file has been edited") && log.contains("- queries.log"),
        "{log}"
    );
    wait_until("no drift to be left", || rig.node.status().drift.is_empty());
}
