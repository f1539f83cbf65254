//! The one place where a gateway's reply becomes text.

mod alarms;
mod explain;
mod lists;
mod manifest;
mod status;

use std::io::{self, Write};

use isotherm_node::api::{Done, Request};
use serde::de::DeserializeOwned;
use serde_json::Value;

pub(super) use self::alarms::key;
use crate::failure::{Failure, Outcome};
use crate::format::Format;
use crate::terminal;

#[derive(Default)]
pub(super) struct Shown {
    /// Whole lines, for standard output.
    pub(super) result: String,
    /// For standard error.
    pub(super) notes: Vec<String>,
}

impl Shown {
    pub(super) fn print(&self) -> Outcome {
        let printed = io::stdout().write_all(self.result.as_bytes());
        self.notes.iter().for_each(|text| super::note(text));
        Ok(printed?)
    }
}

impl From<String> for Shown {
    fn from(result: String) -> Self {
        Self { result, notes: Vec::new() }
    }
}

pub(super) fn reply(request: &Request, reply: Value, format: Format) -> Outcome<Shown> {
    Ok(match (format, request) {
        (Format::Table, Request::Status) => status::show(&view(reply)?).into(),
        (Format::Table, Request::Explain { .. }) => explain::show(&view(reply)?).into(),
        (Format::Table, Request::Alarms) => alarms::show(&view(reply)?),
        (Format::Table, Request::Site) => lists::site(&view(reply)?),
        (Format::Table, Request::Pending) => lists::pending(&view::<Vec<_>>(reply)?),
        (Format::Table, Request::Manifest) => manifest::show(&view(reply)?).into(),
        (Format::Table, Request::Compare { .. }) => manifest::comparison(view(reply)?),
        (Format::Table, Request::Queries) => lists::queries(&view::<Vec<_>>(reply)?),
        (Format::Table, Request::Sensors) => lists::sensors(&view::<Vec<_>>(reply)?),
        (Format::Table, Request::Bundles) => lists::bundles(&view::<Vec<_>>(reply)?),
        (Format::Table, _) if !request.is_read_only() => done(&view(reply)?),
        _ => format!("{reply:#}\n").into(),
    })
}

pub(super) fn view<T: DeserializeOwned>(reply: Value) -> Outcome<T> {
    serde_json::from_value(reply).map_err(|error| {
        Failure::other(format!("the gateway's answer is not understood: {error}"))
            .with_help("it may run another release; use that one, or --format json")
    })
}

fn done(Done { message, warnings, probation }: &Done) -> Shown {
    let warnings = warnings.iter().map(|warning| format!("warning: {warning}"));
    let probation = probation.map(|span| format!("A fault within {span} undoes this"));
    let result = format!("{}\n", terminal::lines(message));
    Shown { result, notes: warnings.chain(probation).collect() }
}

/// A length of time, in the one or two units that matter.
pub(crate) fn duration(seconds: f64) -> String {
    match seconds.max(0.0) as u64 {
        ..10 => format!("{:.1} s", seconds.max(0.0)),
        whole @ ..120 => format!("{whole} s"),
        whole @ ..3600 => format!("{} min", whole / 60),
        whole @ ..86_400 => format!("{} h {} min", whole / 3600, whole % 3600 / 60),
        whole => format!("{} d {} h", whole / 86_400, whole % 86_400 / 3600),
    }
}

/// Such as `3 late, 1 overflow`, without the zeros; `none` if that leaves nothing.
fn tally(counts: impl IntoIterator<Item = (impl std::fmt::Display, u64)>) -> String {
    let some = counts.into_iter().filter(|&(_, count)| count > 0);
    let parts: Vec<_> = some.map(|(what, count)| format!("{count} {what}")).collect();
    if parts.is_empty() { "none".to_owned() } else { parts.join(", ") }
}
