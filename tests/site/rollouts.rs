//! Changes to every gateway at once.

use isotherm_bundles::State;

use super::{Chain, SPOTS, reaches, sensors, uplink};
use crate::binary::Run;
use crate::gateway::harness::{Node, Process, bundle_folder};

fn join_of(gateway: &Node) -> String {
    gateway.explain("spots").strategies.unwrap().join
}

#[test]
fn a_change_spreads_once_it_has_passed_probation_and_each_gateway_is_reported() {
    let manifest = format!("probation: 1s\nqueries: {{spots: {SPOTS}}}");
    let mut chain = Chain::start([&manifest, "", &manifest]);
    let swap = |chain: &Chain, clauses| chain.cli(&["query", "swap", "spots", clauses, "--all"]);
    let report = swap(&chain, "STRATEGY probe").ok();
    let lines = Vec::from_iter(report.lines());
    assert!(lines[0].starts_with("orchard: skipped: there is no query"), "{report}");
    for (line, node) in lines[1..].iter().zip(["shed: swapped", "barn: swapped"]) {
        assert!(line.starts_with(node) && line.ends_with("it passed probation"), "{report}");
    }
    assert!([&chain.barn, &chain.shed].iter().all(|it| join_of(it).starts_with("probe")));
    assert!(swap(&chain, "STRATEGY prob").refused().contains("shed: "));

    chain.shed.kill();
    reaches(&chain.barn, &["barn", "orchard"]);
    let ran = swap(&chain, "STRATEGY indexed").run();
    assert!(ran.code == Some(1) && ran.stdout.contains("shed: OFFLINE"), "{ran:?}");
    assert!(join_of(&chain.barn).starts_with("indexed"));
}

#[test]
fn an_update_that_fails_probation_on_its_first_user_is_rolled_back_and_goes_no_further() {
    let installed = format!("bundles: [{}]\n", bundle_folder("faulty-join").display());
    let used = format!(
        "{installed}{}probation: 10min\nqueries:\n  spots: {SPOTS} STRATEGY \"faulty-join\"",
        sensors(&[("a", "temperature")])
    );
    let chain = Chain::start([&installed, &installed, &used]);
    let bad = chain.barn.variant("faulty-join", "1.1.0", &[("default: none", "default: trap")]);
    let mut update = Process::spawn(&mut chain.cli(&["bundle", "update", &bad, "--all"]));
    assert!(update.says("shed: waiting for the update of bundle `faulty-join`"));
    chain.field.sense("a", 20.0);

    assert_eq!(update.ends(), Some(1));
    let report = update.stdout();
    assert!(report.starts_with("shed: ROLLED BACK") && report.contains("told to trap"), "{report}");
    assert_eq!(report.matches("not changed").count(), 2, "{report}");
    assert!(join_of(&chain.shed).starts_with("faulty-join@1.0.0"));
    let state = |it: &Node| it.bundle("faulty-join", "1.1.0").map(|it| it.listing.state);
    assert_eq!(
        [&chain.barn, &chain.orchard, &chain.shed].map(state),
        [None, None, Some(State::Failed)]
    );
}

#[test]
fn each_manifest_goes_to_its_own_gateway_unless_the_first_brings_a_fault() {
    let chain = Chain::start(["", "", ""]);
    let barn = format!("{}queries: {{log: SELECT * FROM temperature}}", chain.operator.trust());
    chain.barn.write("next.yaml", &barn);
    let apply = |yaml: &str| {
        let shed = uplink("orchard") + &sensors(&[("a", "temperature")]) + yaml;
        chain.cli(&["apply", &chain.shed_manifest(&shed), "next.yaml", "--all"])
    };

    let mut faulty = Process::spawn(&mut apply(&format!(
        "probation: 10min\nbundles: [{}]\nqueries:\n  spots: {SPOTS} STRATEGY \"faulty-join\"",
        bundle_folder("faulty-join").display()
    )));
    assert!(faulty.says("shed: waiting for the manifest"));
    chain.field.sense("a", 9001.0);
    assert_eq!(faulty.ends(), Some(1));
    assert!(chain.shed.query_names().is_empty() && chain.barn.query_names().is_empty());

    let ran = apply("probation: 1s\nqueries: {own: SELECT * FROM temperature}").run();
    assert!(ran.code == Some(0) && ran.stderr.contains("orchard: left as it is"), "{ran:?}");
    assert_eq!([chain.shed.query_names(), chain.barn.query_names()], [["own"], ["log"]]);
}
