//! `replay` on the reference field: beside DuckDB and Polars, and as it grows.

use std::fmt::Write as _;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

use crate::field::{START, field};
use crate::process::{Cost, cost_of, isotherm};
use crate::{median, verdict};

const SECONDS: u32 = 120;
const ROUNDS: usize = 7;
const PHENOMENA: &str = "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 10 s STRENGTH 3 \
    MIN SENSORS 4 RADIUS 1.5 m SIMILARITY distance(epsilon = 0.5)";
const SUMMARY: &str =
    "SELECT sensor, min(temperature), avg(temperature), max(temperature) FROM sensors EVERY 10 s";

/// The links at each second, and not the phenomena that they make. A side's supports at a second
/// are the bits of a mask, one for each age.
const DUCKDB_LINKS: &str = "
    CREATE TABLE warm AS
        SELECT x::SMALLINT AS x, y::SMALLINT AS y, (time - $START)::INT AS second, temperature
        FROM 'readings.csv' JOIN 'sensors.csv' USING (sensor) WHERE temperature > 30;
    CREATE TABLE pair AS
        SELECT (here.x::INT * 10000 + here.y) * 4 + way AS couple, here.second AS one, there.second AS other
        FROM (SELECT *, x + east AS to_x, y + north AS to_y
              FROM warm, (VALUES (0, 1, 0), (1, 1, 1), (2, 0, 1), (3, -1, 1)) AS ways(way, east, north)) here
        JOIN warm there ON there.x = to_x AND there.y = to_y
        WHERE abs(here.second - there.second) < 10
          AND abs(here.temperature - there.temperature) <= 0.500000001;
    SELECT count(*) FROM (
        SELECT couple FROM (SELECT *, unnest(range(greatest(one, other), least(one, other) + 10)) AS clock FROM pair)
        WHERE clock < $SECONDS GROUP BY couple, clock
        HAVING bit_count(bit_or(1 << (clock - one))) >= 3 AND bit_count(bit_or(1 << (clock - other))) >= 3)";
const DUCKDB_SUMMARY: &str = "
    COPY (SELECT time - time % 10 AS period, sensor, min(temperature), avg(temperature), max(temperature)
          FROM 'readings.csv' GROUP BY period, sensor ORDER BY period, sensor)
    TO '/dev/stdout' (USE_TMP_FILE false)";
const POLARS_SUMMARY: &str = "import sys, polars
polars.SQLContext(readings=polars.scan_csv('readings.csv')).execute(sys.argv[1]).collect().write_csv(sys.stdout)";
const POLARS_SQL: &str = "SELECT period, sensor, min(temperature) AS low, avg(temperature) AS mean,
    max(temperature) AS high FROM (SELECT *, time - time % 10 AS period FROM readings) AS r
    GROUP BY period, sensor ORDER BY period, sensor";

fn replay(folder: &Path, query: &str, format: &str) -> Command {
    let mut command = isotherm();
    command.current_dir(folder).args([
        "replay",
        "readings.csv",
        "--format",
        format,
        "--query",
        query,
    ]);
    command.args(query.contains("RADIUS").then_some("--sensors=sensors.csv"));
    command
}

/// On one thread.
fn python(folder: &Path, program: &str, sql: &str) -> Command {
    let mut command = Command::new("python3");
    command.current_dir(folder).env("POLARS_MAX_THREADS", "1").args(["-c", program, sql]);
    command
}

fn duckdb(folder: &Path, sql: &str) -> Command {
    let program =
        "import sys, duckdb; duckdb.connect(config={'threads': 1}).execute(sys.argv[1]).fetchall()";
    python(folder, program, &format!("SET enable_progress_bar = false; {sql}"))
}

/// The median CPU time of each. They take turns, since a machine's speed drifts.
fn race<const N: usize>(mut commands: [Command; N]) -> Result<[f64; N]> {
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for (times, command) in times.iter_mut().zip(&mut commands) {
            times.push(cost_of(command)?.cpu);
        }
    }
    Ok(times.map(median))
}

pub(crate) fn beside_duckdb() -> Result<()> {
    let field = field(100, SECONDS)?;
    let sql = DUCKDB_LINKS
        .replace("$START", &START.to_string())
        .replace("$SECONDS", &SECONDS.to_string());
    let [ours, theirs] = race([replay(&field, PHENOMENA, "jsonl"), duckdb(&field, &sql)])?;
    println!("  Isotherm {ours:.3} s, DuckDB {theirs:.3} s: {:.1} times less", theirs / ours);
    verdict("CPU over DuckDB's", ours / theirs, 1.0 / 12.0);
    Ok(())
}

pub(crate) fn summary() -> Result<()> {
    let field = field(100, SECONDS)?;
    let [ours, duck, polars, duck_start, polars_start] = race([
        replay(&field, SUMMARY, "csv"),
        duckdb(&field, DUCKDB_SUMMARY),
        python(&field, POLARS_SUMMARY, POLARS_SQL),
        python(&field, "import duckdb", ""),
        python(&field, "import polars", ""),
    ])?;
    println!("  Isotherm {ours:.3} s, DuckDB {duck:.3} s, Polars {polars:.3} s");
    println!("  of which Python's start and the import: {duck_start:.3} and {polars_start:.3} s");
    let (whole, net) = (duck.min(polars), (duck - duck_start).min(polars - polars_start));
    println!("  {:.1} times less than the faster, and {:.1} net of that", whole / ours, net / ours);
    verdict("CPU over the faster rival's", ours / whole, 1.0 / 2.5);
    Ok(())
}

pub(crate) fn at_scale() -> Result<()> {
    for (side, seconds) in [(100, SECONDS), (317, SECONDS), (1000, 20)] {
        let mut command = replay(&field(side, seconds)?, PHENOMENA, "jsonl");
        let mut costs = (0..3).map(|_| cost_of(&mut command)).collect::<Result<Vec<_>>>()?;
        costs.sort_by(|a, b| a.cpu.total_cmp(&b.cpu));
        let (&Cost { cpu, peak_mib, .. }, sensors) = (&costs[1], side * side);
        let (nanos, speed) = (cpu * 1e9 / f64::from(sensors * seconds), f64::from(seconds) / cpu);
        println!(
            "  {sensors} sensors: {nanos:.0} ns a reading, {speed:.1} times real time, {peak_mib:.0} MiB"
        );
        if sensors == 1_000_000 {
            verdict("CPU over real time", 1.0 / speed, 0.5);
            verdict("MiB", peak_mib, 500.0);
        }
    }
    Ok(())
}

/// Ten alike sensors at 1 Hz fill a window, and the strategy is swapped at the last instant.
pub(crate) fn long_windows() -> Result<()> {
    let (mut rng, mut previous) = (fastrand::Rng::with_seed(1), None);
    for minutes in [6, 60, 600] {
        let (folder, last) = (tempfile::tempdir()?, START + minutes * 60);
        let mut rows = "time,sensor,t\n".to_owned();
        for (time, sensor) in (START..=last).flat_map(|time| (0..10).map(move |it| (time, it))) {
            writeln!(rows, "{time},s{sensor},{:.2}", 20.0 + rng.f64() * 0.4)?;
        }
        std::fs::write(folder.path().join("readings.csv"), rows)?;
        let query = format!("DETECT PHENOMENA IN t WINDOW {minutes} min STRENGTH 3 MIN SENSORS 4");
        let mut command = replay(folder.path(), &query, "jsonl");
        command.arg("--swap").arg(format!("{last} SIMILARITY distance(epsilon = 0.6)"));
        let said = cost_of(&mut command)?.said;
        ensure!(said.contains("1 phenomenon found"), "{said}");
        let [cpu] = race([command])?;
        println!("  WINDOW {minutes} min: {cpu:.3} s");
        if let Some(before) = previous.replace(cpu) {
            verdict("over that of a tenth of the window", cpu / before, 20.0);
        }
    }
    Ok(())
}
