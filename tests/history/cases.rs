//! `history` equals `replay` on real data, which is looked for in `../shared`.

use std::collections::BTreeMap;
use std::fs;

use serde::Deserialize;

use crate::binary::{Run, shared};
use crate::gateway::harness::Rig;

#[derive(Deserialize)]
struct Case {
    query: String,
    readings: String,
    sensors: Option<String>,
    #[serde(default)]
    flags: Vec<String>,
}

/// Checks the cases on this data whose names begin with `prefix`.
fn check_the_cases_of(data: &str, prefix: &str) {
    let Some(folder) = shared("cases") else { return };
    let cases: BTreeMap<String, Case> =
        serde_json::from_slice(&fs::read(folder.join("cases.json")).unwrap()).unwrap();
    let (rig, mut imported) = (Rig::start(""), Vec::new());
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
            imported.push(file.clone());
        }
        let asked =
            [vec!["--format=jsonl".into(), "--query".into(), case.query.clone()], swaps.concat()]
                .concat();
        let (replayed, recalled) =
            (run("replay").args(&file).args(&asked).ok(), run("history").args(&asked).ok());
        assert!(!replayed.is_empty() && replayed == recalled, "{name}");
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
