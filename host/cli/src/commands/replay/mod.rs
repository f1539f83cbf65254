//! `isotherm replay`: runs a query over recorded readings.

mod columns;
mod csv;
mod line;
pub(crate) mod print;
mod progress;
pub(crate) mod reading;
mod serve;
mod table;

use std::io::{self, BufWriter, Write};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use isotherm_bundles::{Bundle, Registry, Sandbox};
use isotherm_core::Time;
use isotherm_core::query;
use isotherm_lab::replay::{Replay, ReplayError, SensorsHealth, Setup, SwapError};

use self::print::{Format, Printer};
use self::progress::Progress;
use self::reading::ReadingFlags;
use super::showing;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("source").required(true))]
pub(crate) struct Args {
    /// CSV files, which may be gzipped; folders of them; or - for standard input
    #[arg(required = true)]
    readings: Vec<PathBuf>,
    /// The query
    #[arg(long, value_name = "SQL", group = "source", allow_hyphen_values = true)]
    query: Option<String>,
    /// A file that holds the query
    #[arg(long, value_name = "FILE", group = "source")]
    query_file: Option<PathBuf>,
    /// A CSV file of sensor ids, with x,y or lat,lon, and tags
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// A bundle that the query or a swap names, as a folder or a packed file
    #[arg(long = "bundle", value_name = "PATH")]
    bundles: Vec<PathBuf>,
    /// Change SIMILARITY or STRATEGY at an instant, as in '2025-02-01 STRATEGY probe'
    #[arg(long = "swap", value_name = "TIME CLAUSES")]
    swaps: Vec<String>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Play it in the dashboard, in place of printing the results
    #[arg(long, conflicts_with = "format")]
    serve: bool,
    /// Where --serve listens [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", requires = "serve", value_parser = showing::address)]
    http: Option<SocketAddr>,
    #[command(flatten)]
    reading: ReadingFlags,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        if self.serve {
            return serve::serve(&self);
        }
        let mut progress = Progress::new();
        let out = BufWriter::with_capacity(64 << 10, progress.stdout());
        let mut printer = Printer::new(self.format, out);
        let mut replay = self.start()?;
        printer.set_zone(replay.engine.zone().clone());
        printer.prepare(replay.query(), replay.directory())?;
        play(&mut replay, &mut printer, &mut progress)?;
        drop((printer, progress));
        // Results are out, so a closed standard error is no reason to fail.
        io::stderr().write_all(replay.summary().to_string().as_bytes()).ok();
        Ok(())
    }

    /// Checks the query and the swaps first, since the files may take a while.
    fn start(&self) -> Outcome<Replay> {
        let (name, sql) = self.query_text()?;
        let in_query = |error| Failure::in_query(&name, &sql, error);
        let registry = registry(&self.bundles)?;
        let setup =
            query::parse(&sql).and_then(|query| Setup::new(query, &registry)).map_err(in_query)?;
        let options = self.reading.options(setup.quantities());
        let in_swap = |SwapError { text, error }| Failure::in_query("--swap", &text, error);
        let setup = setup.with_swaps(&self.swaps, &options, &registry).map_err(in_swap)?;

        let (recording, directory) =
            reading::read(&self.readings, self.sensors.as_deref(), options)?;
        // A file without a single row names no quantities, and is no reason to doubt the query.
        if !recording.quantities().is_empty() {
            let known: Vec<_> = recording.quantities().iter().map(String::as_str).collect();
            setup.query().check_quantities(&known).map_err(in_query)?;
        }
        let health = if self.serve { SensorsHealth::Followed } else { SensorsHealth::Ignored };
        let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
        Ok(Replay::start(setup, recording, directory, sandbox, health)?)
    }

    /// What to call the query in an error, and its text.
    fn query_text(&self) -> Outcome<(String, String)> {
        Ok(match &self.query_file {
            Some(path) => (path.display().to_string(), super::read_text(path)?),
            None => ("--query".to_owned(), self.query.clone().unwrap_or_default()),
        })
    }
}

/// The standard bundles, and those of `--bundle` in front of any with the same name.
pub(crate) fn registry(paths: &[PathBuf]) -> Outcome<Registry> {
    let refuse = |path: &Path, error| Failure::input(format!("{}: {error}", path.display()));
    let mut registry = Registry::standard();
    let open = |path: &PathBuf| Bundle::open(path).map_err(Failure::input);
    let bundles = paths.iter().map(open).collect::<Outcome<Vec<_>>>()?;
    // All go in first, so that one may require another. What is wrong shows in the update.
    for bundle in &bundles {
        registry.install(bundle.clone(), &[]).ok();
    }
    for (bundle, path) in bundles.into_iter().zip(paths) {
        registry.update(bundle, &[]).map_err(|error| refuse(path, error))?;
    }
    Ok(registry)
}

fn play(
    replay: &mut Replay,
    printer: &mut Printer<impl Write>,
    progress: &mut Progress,
) -> Outcome {
    loop {
        let mut printed = Ok(());
        let stepped = replay.step(Time::MAX, &mut |result| {
            if printed.is_ok() {
                printed = printer.row(&result.row, result.directory);
            }
        });
        printed.and_then(|()| printer.flush())?;
        let (true, Some(period)) = (stepped?, replay.period()) else { return Ok(()) };
        let (done, whole) =
            (replay.engine.now() - *period.start(), *period.end() - *period.start());
        progress.show("replaying", done.secs_f64() / whole.secs_f64());
    }
}

impl From<ReplayError> for Failure {
    fn from(error: ReplayError) -> Self {
        match error {
            ReplayError::File(error) => error.into(),
            ReplayError::Start(error) if error.is_input() => Self::input(error),
            ReplayError::Start(error) => Self::other(error),
            ReplayError::Fault(fault) => {
                let log: String =
                    fault.log.iter().map(|line| format!("\nits log: {line}")).collect();
                Self::other(format!("{fault}{log}"))
            }
        }
    }
}
