//! What became of a request at each gateway, and how that is printed.

use std::io::{self, Write};

use isotherm_node::api::{Done, Problem, Request};
use isotherm_node::remote::{Fate, Step};
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::gateway::note;
use crate::commands::gateway::render::{self, Shown};
use crate::failure::{Failure, Outcome};
use crate::format::Format;
use crate::terminal;

#[derive(Serialize)]
struct Entry {
    node: String,
    #[serde(skip)]
    request: Request,
    /// What to call the text in the request, if the gateway has found a mistake there.
    #[serde(skip)]
    source: String,
    #[serde(flatten)]
    fate: Fate,
}

pub(in super::super) struct Report(Vec<Entry>);

impl Report {
    /// `source` gives the name of the text that a gateway was sent.
    pub(in super::super) fn new(fates: Vec<(Step, Fate)>, source: impl Fn(&str) -> String) -> Self {
        let entry = |(Step { node, request, .. }, fate)| Entry {
            source: source(&node),
            node,
            request,
            fate,
        };
        Self(fates.into_iter().map(entry).collect())
    }

    /// Prints the answer of a single gateway, just as if it had been asked directly.
    pub(in super::super) fn print_plainly(self, format: Format) -> Outcome {
        for Entry { request, fate, .. } in &self.0 {
            if let Fate::Done { reply } | Fate::Passed { reply } | Fate::Left { reply } = fate {
                render::reply(request, reply.clone(), format)?.print()?;
            }
        }
        self.verdict(|_, problem| problem)
    }

    /// Prints each gateway's answer under its name.
    pub(in super::super) fn print_by_node(self, format: Format) -> Outcome {
        match format {
            Format::Json => writeln!(io::stdout(), "{:#}", json!(self.0))?,
            Format::Table => self.0.iter().try_for_each(Entry::print)?,
        }
        self.verdict(|node, it| Problem { message: format!("{node}: {}", it.message), ..it })
    }

    /// Fails with the gravest problem. Gateways that were passed over count only if all were.
    fn verdict(self, named: impl Fn(&str, Problem) -> Problem) -> Outcome {
        let is_any_done = self.0.iter().any(|it| {
            matches!(it.fate, Fate::Done { .. } | Fate::Passed { .. } | Fate::Left { .. })
        });
        let problems = self.0.into_iter().filter_map(|Entry { node, source, fate, .. }| {
            let (rank, problem) = match fate {
                Fate::Failed { problem } | Fate::Undone { problem } => (0, problem),
                Fate::Offline { problem } => (1, problem),
                Fate::Skipped { problem } if !is_any_done => (2, problem),
                _ => return None,
            };
            Some((rank, Failure::of_problem(&source, named(&node, problem))))
        });
        problems.min_by_key(|(rank, _)| *rank).map_or(Ok(()), |(_, failure)| Err(failure))
    }
}

impl Entry {
    fn print(&self) -> Outcome {
        let node = terminal::line(&self.node);
        let line = match &self.fate {
            Fate::Done { reply } if self.request.is_read_only() => {
                let Shown { result, notes } =
                    render::reply(&self.request, reply.clone(), Format::Table)?;
                writeln!(io::stdout(), "== {node} ==\n{result}")?;
                notes.iter().for_each(|text| note(&format!("{node}: {text}")));
                return Ok(());
            }
            Fate::Done { reply } | Fate::Left { reply } => self.message(reply)?,
            Fate::Passed { reply } => format!("{}; it passed probation", self.message(reply)?),
            Fate::Skipped { problem } => format!("skipped: {}", problem.message),
            Fate::Offline { problem } => format!("OFFLINE: {}", problem.message),
            Fate::Failed { problem } => format!("FAILED: {}", problem.message),
            Fate::Undone { problem } => format!("ROLLED BACK: {}", problem.message),
            Fate::Untouched => "not changed, since the roll-out stopped".to_owned(),
        };
        Ok(writeln!(io::stdout(), "{node}: {}", terminal::line(&line))?)
    }

    fn message(&self, reply: &Value) -> Outcome<String> {
        let Done { message, warnings, .. } = render::view(reply.clone())?;
        warnings.iter().for_each(|warning| note(&format!("{}: warning: {warning}", self.node)));
        Ok(message)
    }
}
