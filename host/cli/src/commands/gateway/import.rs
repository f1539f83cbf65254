//! `isotherm import`: puts files of old readings into a gateway's archive.

use std::io::{self, Write};
use std::path::PathBuf;

use isotherm_core::text::counted;
use isotherm_core::{Directory, Reading, Time};
use isotherm_csv::{Counts, Recording};
use isotherm_node::api::{Imported, Request};
use isotherm_node::history::packed::Packer;
use isotherm_node::http::Client;

use super::note;
use super::target::Target;
use crate::commands::replay::progress::Progress;
use crate::commands::replay::reading::{self, ReadingFlags};
use crate::failure::{Failure, Outcome};
use crate::format::Format;

/// How many readings go in one request. They take under half of what a gateway allows.
const PART: usize = 250_000;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// CSV files, which may be gzipped; folders of them; or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// A CSV file of sensor ids, with x,y or lat,lon, and tags
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// How to print the counts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    reading: ReadingFlags,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let client = self.target.client()?;
        // The files may take a while, so a gateway that does not answer is found out first.
        client.call(&Request::Status)?;
        let options = self.reading.options(Vec::new());
        let (mut recording, directory) =
            reading::read(&self.files, self.sensors.as_deref(), options)?;
        let mut total = send(&mut recording, &directory, &client)?;
        let Counts { missing, invalid, repeated, .. } = recording.counts();
        total.repeated += repeated;
        if missing + invalid > 0 {
            note(&format!("note: {missing} cells are missing, and {invalid} invalid"));
        }
        recording.notices().iter().for_each(|notice| note(&format!("note: {notice}")));
        self.report(total)
    }

    fn report(&self, total @ Imported { added, repeated, future, evicted }: Imported) -> Outcome {
        let (added, repeated) =
            (counted(added, "reading", "readings"), counted(repeated, "was", "were"));
        match self.format {
            Format::Json => writeln!(io::stdout(), "{}", serde_json::json!(total)),
            _ => writeln!(io::stdout(), "Imported {added}; {repeated} there already"),
        }?;
        if evicted {
            note(
                "warning: the archive is full, so what was written to it first has gone; to keep \
                 more, raise `archive.bytes` and import again",
            );
        }
        if future > 0 {
            note(&format!(
                "warning: refused {} dated in the future; check --timezone, and the gateway's clock",
                counted(future, "reading", "readings")
            ));
        }
        Ok(())
    }
}

fn send(recording: &mut Recording, directory: &Directory, client: &Client) -> Outcome<Imported> {
    let (mut total, mut progress) = (Imported::default(), Progress::new());
    let (period, mut waiting) = (recording.period(), Vec::<Reading>::new());
    loop {
        let is_last = recording.next_batch()?.map(|batch| waiting.extend(batch)).is_none();
        while waiting.len() >= PART || (is_last && !waiting.is_empty()) {
            let part = Vec::from_iter(waiting.drain(..PART.min(waiting.len())));
            let mut packer = Packer::new(Vec::new(), directory, None)?;
            packer.batch(&part, Time::MIN)?;
            total += client.import(packer.end(Vec::new())?).map_err(|problem| {
                Failure::from(problem.with_help(format!(
                    "{} readings are in; importing the same files again adds only the rest",
                    total.added
                )))
            })?;
            progress.show_time("importing", part[part.len() - 1].time, period.as_ref());
        }
        if is_last {
            return Ok(total);
        }
    }
}
