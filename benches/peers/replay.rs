//! `replay` on the reference field: a grid of sensors 1 m apart, with drifting hot spots.
//!
//! The field's generator and the DuckDB script are not part of the project. Without them, in
//! `../shared`, these comparisons are skipped.

use std::collections::{HashMap, VecDeque};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::process::{cpu_of, isotherm};
use crate::{median, verdict};

const SECONDS: u32 = 120;
const ROUNDS: usize = 5;

fn script(name: &str) -> Option<Command> {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared").join(name);
    if !path.is_file() {
        println!("  skipped: there is no ../shared/{name}");
        return None;
    }
    let mut command = Command::new("python3");
    command.arg(path);
    Some(command)
}

/// A field of `side` by `side` sensors, made once.
fn field(side: u32) -> Result<Option<PathBuf>> {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("field-{side}"));
    let Some(mut make) = script("make-field") else { return Ok(None) };
    if !folder.join("whole").exists() {
        cpu_of(make.arg(&folder).args([side, SECONDS].map(|n| n.to_string())))?;
        fs::write(folder.join("whole"), "")?;
    }
    Ok(Some(folder))
}

/// The CPU time of a replay with a window of so many seconds, and the pairs that it matched.
fn replay(field: &Path, window: u32) -> Result<(f64, u64)> {
    let query = fs::read_to_string(field.join("query.sql"))?
        .replace("WINDOW 10 s", &format!("WINDOW {window} s"));
    let mut command = isotherm();
    command.current_dir(field).args(["replay", "readings.csv", "--sensors", "sensors.csv"]);
    let (cpu, summary) = cpu_of(command.args(["--format", "jsonl", "--query", &query]))?;
    let before = summary.split_once(" matching pairs").context("the summary counts no pairs")?.0;
    let pairs = before.split_whitespace().next_back().unwrap_or_default().replace(',', "");
    Ok((cpu, pairs.parse()?))
}

pub(crate) fn beside_duckdb() -> Result<()> {
    let (Some(field), Some(mut rival)) = (field(100)?, script("duckdb-rival")) else {
        return Ok(());
    };
    rival.arg(&field);
    let round = |_| Ok((replay(&field, 10)?.0, cpu_of(&mut rival)?.0));
    let (ours, theirs) = (0..ROUNDS).map(round).collect::<Result<(Vec<_>, Vec<_>)>>()?;
    let (ours, theirs) = (median(ours), median(theirs));
    println!("  Isotherm {ours:.2} s, DuckDB {theirs:.2} s");
    verdict("CPU over DuckDB's", ours / theirs, 0.2);
    Ok(())
}

pub(crate) fn at_scale() -> Result<()> {
    const CASES: [(u32, u32); 3] = [(100, 10), (317, 10), (100, 100)];
    let mut runs = CASES.map(|_| Vec::new());
    // In turns, since a machine's speed drifts.
    for _ in 0..ROUNDS {
        for (runs, (side, window)) in runs.iter_mut().zip(CASES) {
            let Some(field) = field(side)? else { return Ok(()) };
            runs.push(replay(&field, window)?);
        }
    }
    let mut small = None;
    for (runs, (side, window)) in runs.into_iter().zip(CASES) {
        let Some(field) = field(side)? else { return Ok(()) };
        let (cpus, counts): (Vec<_>, Vec<_>) = runs.into_iter().unzip();
        let (cpu, pairs) = (median(cpus), count_pairs(&field, side, window)?);
        ensure!(counts.iter().all(|&count| count == pairs), "found {counts:?} pairs of {pairs}");
        let (nanos, sensors) = (cpu * 1e9 / pairs as f64, side * side);
        println!(
            "  {sensors} sensors, {window} s window: {cpu:.2} s for all {pairs} pairs, {nanos:.0} ns each"
        );
        match small {
            None => small = Some(nanos),
            Some(small) => {
                verdict("CPU a pair over the small run's", nanos / small, 1.5);
                verdict("CPU over real time", cpu / f64::from(SECONDS), 0.1);
            }
        }
    }
    Ok(())
}

/// The matching pairs, by comparing each hot reading with all the live ones of its eight neighbours.
fn count_pairs(field: &Path, side: u32, window: u32) -> Result<u64> {
    let (mut live, mut pairs) = (HashMap::<(i64, i64), VecDeque<(i64, f64)>>::new(), 0);
    for line in BufReader::new(fs::File::open(field.join("readings.csv"))?).lines().skip(1) {
        let line = line?;
        let [time, sensor, value] = line.split(',').collect::<Vec<_>>()[..] else { continue };
        let (time, number, value): (i64, i64, f64) =
            (time.parse()?, sensor[1..].parse()?, value.parse()?);
        if value <= 30.0 {
            continue;
        }
        let (x, y) = (number % i64::from(side), number / i64::from(side));
        let around = (x - 1..=x + 1).flat_map(|x| (y - 1..=y + 1).map(move |y| (x, y)));
        let others =
            around.filter(|&place| place != (x, y)).filter_map(|place| live.get(&place)).flatten();
        let is_live = |then: i64| time - then < i64::from(window);
        pairs += others
            .filter(|(then, other)| is_live(*then) && (other - value).abs() <= 0.5 + 1e-9)
            .count();
        let own = live.entry((x, y)).or_default();
        own.retain(|&(then, _)| is_live(then));
        own.push_back((time, value));
    }
    Ok(pairs as u64)
}
