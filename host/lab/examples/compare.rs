//! Scores strategies on recorded readings, against what a phenomenon query gives as written.
//!
//! `compare READINGS SENSORS QUERY CLAUSES...`, where each of `CLAUSES` is as for a swap.

use std::error::Error;
use std::path::Path;

use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::query::{self, Query};
use isotherm_core::{Arrival, Directory, Span};
use isotherm_lab::field::{Comparison, Sampling};
use isotherm_lab::files::{self, Options, Recording};

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [readings, sensors, sql, rivals @ ..] = &arguments[..] else {
        return Err("usage: compare READINGS SENSORS QUERY CLAUSES...".into());
    };
    let Query::Join(exact) = query::parse(sql).map_err(|error| error.message)? else {
        return Err("the query must be DETECT PHENOMENA".into());
    };
    let options = Options { quantity: Some(exact.term.quantity.clone()), ..Options::default() };
    let mut directory = Directory::default();
    files::read_sensors(Path::new(sensors), &options, &mut directory)?;
    let mut recording = Recording::read(Path::new(readings), &options, &mut directory)?;
    let (start, end) = recording.period().ok_or("there are no readings")?.into_inner();

    let mut comparison = Comparison::new(Registry::standard(), Sandbox::new(None), start);
    comparison.enter(&exact, Sampling::All, &directory)?;
    for clauses in rivals {
        let rival = exact.swapped(clauses).map_err(|error| error.message)?;
        comparison.enter(&rival, Sampling::All, &directory)?;
    }
    while let Some(batch) = recording.next_batch()? {
        let arrivals: Vec<Arrival> = batch.iter().copied().map(Arrival::from).collect();
        // The next batch may go on with the same instant.
        let until = batch.last().map_or(start, |last| last.time - Span::TICK);
        comparison.feed(&arrivals, until, &directory)?;
    }
    comparison.feed(&[], end, &directory)?;
    for (clauses, outcome) in rivals.iter().zip(comparison.outcomes().skip(1)) {
        println!("{clauses}\n    {outcome:.3?}");
    }
    Ok(())
}
