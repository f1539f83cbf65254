//! `isotherm query`: a gateway's queries.

use std::io;
use std::path::PathBuf;

use isotherm_node::api::{Request, Stream};
use isotherm_node::http::Client;
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;

use super::follow::Follower;
use super::remote::{self, Reach};
use super::target::Target;
use super::{Asking, Changing};
use crate::commands::read_text;
use crate::commands::replay::print::{Format, Printer};
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Register a query
    Add(Add),
    /// Replace a query's text, and keep its past results and its outputs
    Edit(Add),
    /// List the queries, with their states
    List(Asking),
    /// Remove a query
    Remove(Named),
    /// Print a query's results as they come, until Ctrl-C
    Watch(Watch),
    /// Print what a query has said, from the archive
    Results(super::history::results::Args),
    /// Show a query's plan, with live counts at each step
    Explain {
        /// The query's name
        name: String,
        #[command(flatten)]
        asking: Asking,
    },
    /// Change a query's SIMILARITY or STRATEGY while it runs
    Swap(Swap),
    /// Put a query's shadow in charge
    Promote(Named),
    /// End a query's shadow or, if it has none, undo a swap that is on probation
    Cancel(Named),
}

#[derive(clap::Args)]
pub(crate) struct Named {
    /// The query's name
    name: String,
    #[command(flatten)]
    changing: Changing,
}

#[derive(clap::Args)]
pub(crate) struct Add {
    /// The query's name, which goes into its topics
    name: String,
    /// The query
    #[arg(required_unless_present = "query_file", allow_hyphen_values = true)]
    sql: Option<String>,
    /// A file that holds the query
    #[arg(long, value_name = "FILE", conflicts_with = "sql")]
    query_file: Option<PathBuf>,
    #[command(flatten)]
    changing: Changing,
}

#[derive(clap::Args)]
pub(crate) struct Swap {
    /// The query's name
    name: String,
    /// Such as 'STRATEGY probe' or 'SIMILARITY distance(epsilon = 1)'
    #[arg(required = true)]
    clauses: Vec<String>,
    /// Only run them alongside; `query explain` compares, and `query promote` completes the swap
    #[arg(long)]
    shadow: bool,
    #[command(flatten)]
    changing: Changing,
}

#[derive(clap::Args)]
pub(crate) struct Watch {
    /// The query's name
    name: String,
    /// Begin with its live pairs or phenomena, as if they had just formed
    #[arg(long)]
    restate: bool,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    reach: Reach,
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Add(add) => add.run(|name, sql| Request::AddQuery { name, sql }),
            Self::Edit(edit) => edit.run(|name, sql| Request::EditQuery { name, sql }),
            Self::List(asking) => asking.ask(&Request::Queries),
            Self::Remove(Named { name, changing }) => {
                changing.asking().ask(&Request::RemoveQuery { name })
            }
            Self::Watch(watch) => watch.run(),
            Self::Results(args) => args.run(),
            Self::Explain { name, asking } => asking.ask(&Request::Explain { name }),
            Self::Swap(Swap { name, clauses, shadow, changing }) => {
                changing.asking().ask(&Request::Swap { name, clauses: clauses.join(" "), shadow })
            }
            Self::Promote(Named { name, changing }) => {
                changing.asking().ask(&Request::Promote { name })
            }
            Self::Cancel(Named { name, changing }) => {
                changing.asking().ask(&Request::Cancel { name })
            }
        }
    }
}

impl Add {
    fn run(self, request: fn(String, String) -> Request) -> Outcome {
        let (source, sql) = match &self.query_file {
            Some(path) => (path.display().to_string(), read_text(path)?),
            None => ("query".to_owned(), self.sql.unwrap_or_default()),
        };
        self.changing.asking().ask_about(&source, &request(self.name, sql))
    }
}

/// The zone of a summary or an alarm, as far as it can be learned.
pub(super) fn zone_of(client: &Client, name: &str) -> TimeZone {
    let view = client.call(&Request::Explain { name: name.to_owned() }).unwrap_or_default();
    let zone =
        view["rows"]["timezone"].as_str().map(|it| DateTimeParser::new().parse_time_zone(it));
    zone.and_then(Result::ok).unwrap_or(TimeZone::UTC)
}

impl Watch {
    fn run(self) -> Outcome {
        if self.reach.is_given() {
            let client = self.target.client()?;
            return remote::watch(&self.reach, client, &self.name, self.restate, self.format);
        }
        let stream = Stream::Results { name: self.name.clone(), restate: self.restate };
        let client = self.target.client()?;
        let mut follower = Follower::open(&client, &stream, None)?;
        let mut printer = Printer::new(self.format, io::stdout().lock());
        if self.format == Format::Table {
            printer.set_zone(zone_of(&client, &self.name));
        }
        super::note(&format!("Watching `{}`; Ctrl-C ends it", self.name));
        while let Some(line) = follower.next(|| Ok(()))? {
            printer.json(&line)?;
        }
        Ok(())
    }
}
