//! Runs a query over readings from anywhere, and prints or serves what it gives.

use std::io::{self, BufWriter, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use isotherm_bundles::Sandbox;
use isotherm_core::query::{self, JoinQuery, Query, QueryError};
use isotherm_core::{Directory, Time};
use isotherm_csv::Options;
use isotherm_lab::replay::{Lives, Replay, ReplayError, SensorsHealth, Setup, Source, SwapError};

use super::print::{Format, Printer};
use super::progress::Progress;
use super::sweep::Sweep;
use super::{operators, registry, serve};
use crate::commands::{read_text, showing};
use crate::failure::{Failure, Outcome};

/// Where readings come from: a file, or a gateway's past.
pub(crate) trait Origin {
    /// What the dashboard calls it.
    fn title(&self) -> String;

    /// How times are read.
    fn options(&self) -> Options;

    /// Gives these `quantities`, or all. `filter` is the query's text, if readings that fail its
    /// conditions may be left out.
    fn open(
        &self,
        quantities: Vec<String>,
        filter: Option<&str>,
    ) -> Outcome<(Box<dyn Source>, Directory)>;

    fn can_open_again(&self) -> bool;
}

/// The flags that `replay` and `history` share.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("sql"), group = clap::ArgGroup::new("source").multiple(true))]
pub(crate) struct Playing {
    /// The query
    #[arg(long, value_name = "SQL", groups = ["source", "sql"], allow_hyphen_values = true)]
    query: Option<String>,
    /// A file that holds the query
    #[arg(long, value_name = "FILE", groups = ["source", "sql"])]
    query_file: Option<PathBuf>,
    /// First take the readings through this operator: a name, as in 'smooth(half_life = 5 s)', or a folder.
    /// Without a query, print what it gives
    #[arg(long = "operator", value_name = "NAME", group = "source")]
    operators: Vec<String>,
    /// A bundle that the query, a swap or --operator names, as a folder or a packed file
    #[arg(long = "bundle", value_name = "PATH", requires = "source")]
    pub(super) bundles: Vec<PathBuf>,
    /// Change SIMILARITY or STRATEGY at an instant, as in '2025-02-01 STRATEGY probe'
    #[arg(long = "swap", value_name = "TIME CLAUSES", requires = "sql")]
    swaps: Vec<String>,
    /// Compare the phenomena that several values give, as in 'epsilon=1,2,4,8' or 'RADIUS=2m,4m'
    #[arg(long, value_name = "NAME=VALUES", requires = "sql", conflicts_with_all = ["swaps", "serve"], value_parser = Sweep::parse)]
    sweep: Option<Sweep>,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Play it in the dashboard, in place of printing the results
    #[arg(long, conflicts_with = "format", requires = "sql")]
    serve: bool,
    /// Where --serve listens [default: 127.0.0.1:8080, or a free port if that is taken]
    #[arg(long, value_name = "ADDRESS", requires = "serve", value_parser = showing::address)]
    pub(super) http: Option<SocketAddr>,
}

impl Playing {
    fn has_query(&self) -> bool {
        self.query.is_some() || self.query_file.is_some()
    }

    pub(crate) fn has_work(&self) -> bool {
        self.has_query() || !self.operators.is_empty()
    }

    pub(crate) fn format(&self) -> Format {
        self.format
    }

    /// Gives what should have been played and could not be read.
    pub(crate) fn run(&self, origin: &dyn Origin) -> Outcome<Vec<String>> {
        if !self.has_query() {
            let (operated, directory) = operators::run(&self.operators, &self.bundles, origin)?;
            return operators::print(&operated, &directory, self.format).map(|()| operated.gaps());
        }
        if self.serve {
            return serve::serve(self, origin).map(|()| Vec::new());
        }
        if let Some(sweep) = &self.sweep {
            return self.sweep(sweep, origin);
        }
        let mut progress = Progress::new();
        let out = BufWriter::with_capacity(64 << 10, progress.stdout());
        let mut replay = self.start(origin)?;
        play(&mut replay, Printer::new(self.format, out), |replay| {
            progress.show_time("replaying", replay.engine.now(), replay.period().as_ref());
        })?;
        drop(progress);
        if let Some(loose) =
            replay.loosened().filter(|_| self.swaps.is_empty() && origin.can_open_again())
        {
            // The answer is whole without this.
            let found = self.start_as(Some(loose), origin).and_then(|it| Ok(it.finds_any()?));
            replay.is_too_strict = found.unwrap_or(false);
        }
        // Results are out, so a closed standard error is no reason to fail.
        io::stderr().write_all(replay.summary().to_string().as_bytes()).ok();
        Ok(replay.gaps())
    }

    fn sweep(&self, sweep: &Sweep, origin: &dyn Origin) -> Outcome<Vec<String>> {
        let (name, sql) = self.query_text()?;
        let query = query::parse(&sql).map_err(|error| Failure::in_query(&name, &sql, error))?;
        let queries = sweep.queries(&query, &registry(&self.bundles)?)?;
        if !origin.can_open_again() {
            return Err(Failure::input(
                "--sweep reads the readings once for each value, so it cannot use a pipe",
            )
            .with_help("save them in a file first"));
        }
        let mut gaps = Vec::new();
        for (index, query) in queries.into_iter().enumerate() {
            let (mut replay, mut progress) = (self.start_as(Some(query), origin)?, Progress::new());
            let lives = Lives::of(&mut replay, |replay| {
                progress.show_time("replaying", replay.engine.now(), replay.period().as_ref());
            })?;
            drop(progress);
            sweep.print(index, &lives, self.format)?;
            gaps = replay.gaps();
        }
        Ok(gaps)
    }

    pub(super) fn start(&self, origin: &dyn Origin) -> Outcome<Replay> {
        self.start_as(None, origin)
    }

    /// Checks the query and the swaps first, since the readings may take a while. A `variant` runs
    /// in place of the query, and has the same conditions.
    fn start_as(&self, variant: Option<JoinQuery>, origin: &dyn Origin) -> Outcome<Replay> {
        let (name, sql) = self.query_text()?;
        let in_query = |error| Failure::in_query(&name, &sql, error);
        let registry = registry(&self.bundles)?;
        let query = variant.map_or_else(|| query::parse(&sql), |join| Ok(Query::Join(join)));
        let setup = query.and_then(|query| Setup::new(query, &registry)).map_err(in_query)?;
        let options = origin.options();
        let in_swap = |SwapError { text, error }| Failure::in_query("--swap", &text, error);
        let setup = setup.with_swaps(&self.swaps, &options, &registry).map_err(in_swap)?;

        // The dashboard shows every sensor's values, whether or not they pass.
        let (source, directory) = match self.operators.is_empty() {
            true => origin.open(setup.quantities(), (!self.serve).then_some(&sql))?,
            false => operators::run(&self.operators, &self.bundles, origin)
                .map(|(it, names)| (Box::new(it) as _, names))?,
        };
        check_quantities(&setup, &*source).map_err(in_query)?;
        let health = if self.serve { SensorsHealth::Followed } else { SensorsHealth::Ignored };
        let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
        Ok(Replay::start(setup, source, directory, sandbox, health)?)
    }

    /// What to call the query in an error, and its text.
    fn query_text(&self) -> Outcome<(String, String)> {
        Ok(match &self.query_file {
            Some(path) => (path.display().to_string(), read_text(path)?),
            None => ("--query".to_owned(), self.query.clone().unwrap_or_default()),
        })
    }
}

/// A source without a single row names no quantities, and is no reason to doubt the query.
pub(crate) fn check_quantities(setup: &Setup, source: &dyn Source) -> Result<(), QueryError> {
    let known = Vec::from_iter(source.quantities().iter().map(String::as_str));
    if known.is_empty() { Ok(()) } else { setup.query().check_quantities(&known) }
}

/// Prints every row, and calls `after_step` now and then.
pub(crate) fn play(
    replay: &mut Replay,
    mut printer: Printer<impl Write>,
    mut after_step: impl FnMut(&Replay),
) -> Outcome {
    printer.set_zone(replay.engine.zone().clone());
    printer.prepare(replay.query(), replay.directory())?;
    loop {
        let mut printed = Ok(());
        let stepped = replay.step(Time::MAX, &mut |result| {
            if printed.is_ok() {
                printed = printer.row(&result.row, result.directory);
            }
        });
        printed.and_then(|()| printer.flush())?;
        if !stepped? {
            return Ok(());
        }
        after_step(replay);
    }
}

impl From<ReplayError> for Failure {
    fn from(error: ReplayError) -> Self {
        match error {
            ReplayError::File(error) => error.into(),
            ReplayError::Source(error) => Self::other(error),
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
