//! `isotherm query results`: what a live query said.

use std::io::{self, BufWriter, Write};

use isotherm_node::api::StateChange;
use isotherm_node::history::{LineKind, Said, text};
use jiff::tz::TimeZone;

use super::past::Past;
use super::{When, refuse_gaps};
use crate::commands::gateway::target::Target;
use crate::commands::replay::print::{Format, Printer};
use crate::failure::Outcome;
use crate::table::local_time;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The query's name. It may have been removed since
    name: String,
    /// Print its changes of state, in place of its results
    #[arg(long)]
    states: bool,
    /// How to print them
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    target: Target,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let past = Past::find(&self.target)?;
        let (times, zone) = self.when.resolve(&past)?;
        let kind = if self.states { LineKind::State } else { LineKind::Result };
        let mut said: Box<dyn Said> = match past {
            Past::Running(client) => client.said(&self.name, times, kind)?,
            Past::Stopped(history) => history.said(&self.name, times, kind)?,
        };
        let mut out = BufWriter::new(io::stdout().lock());
        match (self.states, self.format) {
            (false, format) => {
                let mut printer = Printer::new(format, &mut out);
                printer.set_zone(zone.0);
                said.try_for_each(|line| printer.json_unflushed(&line))
            }
            (true, Format::Jsonl) => text::write_states(&mut said, text::Format::Jsonl, &mut out),
            (true, Format::Csv) => text::write_states(&mut said, text::Format::Csv, &mut out),
            (true, Format::Table) => states_table(&mut said, &zone.0, &mut out),
        }?;
        out.flush()?;
        refuse_gaps(said.finish()?)
    }
}

fn states_table(
    mut lines: impl Iterator<Item = String>,
    zone: &TimeZone,
    out: &mut impl Write,
) -> io::Result<()> {
    writeln!(out, "{:32}  {:7}  count", "time", "state")?;
    lines.try_for_each(|line| {
        let StateChange { time, report } = serde_json::from_str(&line)?;
        writeln!(out, "{:32}  {:7}  {:>5}", local_time(time, zone), report.state, report.count)
    })
}
