//! `history` equals `replay` on real data, at one gateway and at three. The data is looked for in `../shared`.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

use crate::binary::{Run, shared};
use crate::gateway::harness::{Node, Rig};
use crate::site::Chain;

#[derive(Deserialize)]
struct Case {
    query: String,
    readings: String,
    sensors: Option<String>,
    #[serde(default)]
    flags: Vec<String>,
}

/// Deals the sensors of `whole` out among `gateways`, with their readings.
fn deal_out(whole: &Node, gateways: [&Node; 3]) {
    let readings = whole.cli(&["history", "--force", "--sensors", "places.csv"]).ok();
    let (head, rows) = readings.split_once('\n').unwrap();
    let (mut files, mut owners) = (gateways.map(|_| format!("{head}\n")), BTreeMap::new());
    for row in rows.split_inclusive('\n') {
        let next = owners.len() % gateways.len();
        files[*owners.entry(row.split(',').nth(1)).or_insert(next)].push_str(row);
    }
    for (gateway, file) in gateways.into_iter().zip(files) {
        fs::write(gateway.path("share.csv"), file).unwrap();
        gateway.cli(&["import", "share.csv", "--sensors"]).arg(whole.path("places.csv")).ok();
    }
}

/// Checks the cases on this data whose names begin with `prefix`.
fn check_the_cases_of(data: &str, prefix: &str) {
    let Some(folder) = shared("cases") else { return };
    let cases: BTreeMap<String, Case> =
        serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    let (rig, chain, mut imported) = (Rig::start(""), Chain::start([""; 3]), Vec::new());
    for (name, case) in
        cases.iter().filter(|(name, case)| case.readings.contains(data) && name.starts_with(prefix))
    {
        let (swaps, flags): (Vec<_>, Vec<_>) =
            case.flags.chunks(2).partition(|it| it[0] == "--swap");
        let mut file = [vec![case.readings.clone()], flags.concat()].concat();
        file.extend(case.sensors.iter().flat_map(|it| ["--sensors".to_owned(), it.clone()]));
        let run = |command| {
            let mut command = rig.node.cli(&[command]);
            command.current_dir(&folder);
            command
        };
        if !imported.contains(&file) {
            run("import").args(&file).ok();
            deal_out(&rig.node, [&chain.barn, &chain.orchard, &chain.shed]);
            imported.push(file.clone());
        }
        let asked =
            [vec!["--format=jsonl".into(), "--query".into(), case.query.clone()], swaps.concat()]
                .concat();
        let (replayed, recalled) =
            (run("replay").args(&file).args(&asked).ok(), run("history").args(&asked).ok());
        assert!(!replayed.is_empty() && replayed == recalled, "{name}");
        assert!(replayed == chain.barn.cli(&["history"]).args(&asked).ok(), "{name}, at three");
    }
    assert!(!imported.is_empty());
}

#[test]
fn brittany() {
    check_the_cases_of("molene", "");
}

#[test]
fn the_lab() {
    check_the_cases_of("intel-lab", "");
}

#[test]
fn australia() {
    check_the_cases_of("australia", "");
}

#[test]
fn the_alps() {
    // Its summaries would add minutes to a debug build's run.
    check_the_cases_of("stbernard", "alps");
}
