//! `isotherm alarm log`: what people did about alarms.

use std::io::{self, Write};

use isotherm_node::api::{Action, Deed};
use jiff::tz::TimeZone;

use super::past::Past;
use super::{When, refuse_gaps};
use crate::commands::gateway::render::{key, view};
use crate::commands::gateway::target::Target;
use crate::failure::{Failure, Outcome};
use crate::format::Format;
use crate::table::{Table, local_time};

#[derive(clap::Args)]
pub(crate) struct Args {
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
        let mut said = match past {
            Past::Running(client) => client.actions(times)?,
            Past::Stopped(history) => history.actions(times),
        };
        let actions: Result<_, _> =
            said.by_ref().map(|line| serde_json::from_str::<serde_json::Value>(&line)).collect();
        let actions: serde_json::Value = actions.map_err(Failure::other)?;
        match self.format {
            Format::Table => write!(io::stdout(), "{}", table(view(actions)?, &zone.0))?,
            Format::Json => writeln!(io::stdout(), "{actions:#}")?,
        }
        refuse_gaps(said.finish()?)
    }
}

fn table(actions: Vec<Action>, zone: &TimeZone) -> Table<5> {
    let local = |time| local_time(time, zone);
    let mut table = Table::headed(["time", "action", "alarm", "of", "note"]);
    for Action { time, deed, note } in actions {
        let (action, name, of) = match deed {
            Deed::Ack { name, rows } => {
                let rows = Vec::from_iter(rows.iter().map(|row| key(row)));
                ("ack".to_owned(), Some(name), Some(rows.join(", ")))
            }
            Deed::Silence { name, condition, until } => {
                (format!("silence until {}", local(until)), name, condition)
            }
            Deed::Unsilence { name, condition } => ("unsilence".to_owned(), name, condition),
        };
        let of = of.filter(|it| !it.is_empty());
        let [name, of] = [name, of].map(|it| it.unwrap_or_else(|| "all".to_owned()));
        table.row([&local(time), &action, &name, &of, &note.unwrap_or_default()]);
    }
    table
}
