//! Scores joins and similarities against an exact run, for the table in `docs/strategies.md`.

use std::error::Error;
use std::path::Path;

use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::query::{self, Query};
use isotherm_core::{Arrival, Directory, Span, Time};
use isotherm_csv::{Options, Recording};
use isotherm_lab::field::{Comparison, Field, Outcome, Sampling, World};

type Fallible<T> = Result<T, Box<dyn Error>>;

const USAGE: &str = "usage: compare field SENSORS SEED SECONDS CLAUSES...
       compare file READINGS SENSORS QUERY CLAUSES...";

fn main() -> Fallible<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [source, a, b, c, rivals @ ..] = &arguments[..] else { return Err(USAGE.into()) };
    let comparison = match source.as_str() {
        "field" => on_field(a.parse()?, b.parse()?, c.parse()?, rivals)?,
        "file" => on_file(Path::new(a), Path::new(b), c, rivals)?,
        _ => return Err(USAGE.into()),
    };
    let names = ["as written"].into_iter().chain(rivals.iter().map(String::as_str));
    for (name, outcome) in names.zip(comparison.outcomes()) {
        let Outcome { score, probes_per_reading, overflow, cpu_s, .. } = outcome;
        let [captured, overlap] =
            [score.captured, score.overlap].map(|it| it.unwrap_or(0.0) * 100.0);
        println!(
            "{name}: captured {captured:.1}% of {}, overlap {overlap:.1}%, {} false, \
             {probes_per_reading:.1} probes, {overflow} past a limit, {cpu_s:.2} s",
            score.true_phenomena, score.false_phenomena
        );
    }
    Ok(())
}

/// The query as written gives the truth, and each of `rivals` changes it as a swap would.
fn begin(sql: &str, rivals: &[String], start: Time, directory: &Directory) -> Fallible<Comparison> {
    let Query::Join(exact) = query::parse(sql).map_err(|error| error.message)? else {
        return Err("the query must be DETECT PHENOMENA".into());
    };
    let mut comparison = Comparison::new(Registry::standard(), Sandbox::new(None), start);
    comparison.enter(&exact, Sampling::All, directory)?;
    for clauses in rivals {
        let rival = exact.swapped(clauses).map_err(|error| error.message)?;
        comparison.enter(&rival, Sampling::All, directory)?;
    }
    Ok(comparison)
}

fn on_field(sensors: u32, seed: u64, seconds: i64, rivals: &[String]) -> Fallible<Comparison> {
    let mut directory = Directory::default();
    let mut field = Field::new(&World::EASY, sensors, seed, &mut directory)?;
    let mut comparison = begin(World::EASY.query, rivals, Field::START, &directory)?;
    for now in (1..=seconds).map(|second| Field::START + Span::from_secs(second)) {
        comparison.feed(&field.read(now), now - Span::TICK)?;
    }
    Ok(comparison)
}

fn on_file(readings: &Path, sensors: &Path, sql: &str, rivals: &[String]) -> Fallible<Comparison> {
    let quantity = query::parse(sql).map_err(|error| error.message)?.terms()[0].quantity.clone();
    let options = Options { quantity: Some(quantity), ..Options::default() };
    let mut directory = Directory::default();
    isotherm_csv::read_sensors(sensors, &options, &mut directory)?;
    let mut recording = Recording::read(readings, &options, &mut directory)?;
    let (start, end) = recording.period().ok_or("there are no readings")?.into_inner();
    let mut comparison = begin(sql, rivals, start, &directory)?;
    while let Some(batch) = recording.next_batch()? {
        let arrivals: Vec<Arrival> = batch.iter().copied().map(Arrival::from).collect();
        // The next batch may go on with the same instant.
        let until = batch.last().map_or(start, |last| last.time - Span::TICK);
        comparison.feed(&arrivals, until)?;
    }
    comparison.feed(&[], end)?;
    Ok(comparison)
}
