//! Lends a gateway's routes the replay and the printer that the commands use.

use std::io::{self, Write};
use std::ops::Range;

use isotherm_core::{Time, query};
use isotherm_lab::replay::{Replay, SensorsHealth, Setup};
use isotherm_node::api::{Problem, ProblemKind};
use isotherm_node::history::{Gaps, History, Replayer, Wanted, text};

use super::source::PastSource;
use crate::commands::replay::playing::{check_quantities, play};
use crate::commands::replay::print::{Format, Printer};
use crate::failure::Failure;

#[derive(Debug)]
pub(crate) struct InGateway;

impl Replayer for InGateway {
    fn replay(
        &self,
        history: &History,
        sql: &str,
        times: Range<Time>,
        format: text::Format,
        out: &mut dyn Write,
    ) -> Result<Gaps, Problem> {
        let stopped = || Problem::new(ProblemKind::Conflict, "the gateway is not running");
        let (registry, sandbox) = history.bundles().ok_or_else(stopped)?;
        let in_query = |error| Problem::in_query(sql, error);
        let setup = query::parse(sql).and_then(|it| Setup::new(it, registry)).map_err(in_query)?;
        let timezone = Some(history.calendar.zone.0.clone());
        let options = isotherm_csv::Options { timezone, ..Default::default() };
        let setup = setup.with_swaps(&[], &options, registry).map_err(|it| in_query(it.error))?;
        let wanted = Wanted { used_by: Some(sql.to_owned()), ..Wanted::within(times) };
        let (source, directory) = PastSource::open(history.readings(&wanted)?, &wanted)?;
        check_quantities(&setup, &*source).map_err(in_query)?;
        let format = if format == text::Format::Csv { Format::Csv } else { Format::Jsonl };
        let started =
            Replay::start(setup, source, directory, sandbox.clone(), SensorsHealth::Ignored);
        let mut replay = started.map_err(|error| problem(error.into()))?;
        play(&mut replay, Printer::new(format, out), |_| {}).map_err(problem)?;
        Ok(replay.gaps())
    }

    fn results_as_csv(
        &self,
        mut results: &mut dyn Iterator<Item = String>,
        out: &mut dyn Write,
    ) -> io::Result<()> {
        let mut printer = Printer::new(Format::Csv, out);
        (&mut results).try_for_each(|line| printer.json_unflushed(&line))
    }
}

fn problem(failure: Failure) -> Problem {
    let is_input = matches!(failure, Failure::Input(_));
    Problem::new(if is_input { ProblemKind::Invalid } else { ProblemKind::Failed }, failure)
}
