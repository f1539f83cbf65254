//! One thing to tell, and the sentence that tells it unless a template does.

use isotherm_core::Time;
use isotherm_core::engine::Report;
use isotherm_core::text::visible;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::manifest::template::Vocabulary;
use crate::results::alarms::{Cause, Raised, Subject};

/// The most names in a sentence.
const MAX_NAMED: usize = 10;
/// What stands for a value that is null or missing.
pub(super) const NO_VALUE: &str = "?";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Event {
    Raise,
    /// A row is still raised.
    Repeat,
    Clear,
    /// Sensors or gateways are silent.
    Unknown,
    /// They are all back.
    Known,
    Test,
}

impl Event {
    /// As users see it.
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Raise | Self::Repeat => "raise",
            Self::Clear => "clear",
            Self::Unknown => "unknown",
            Self::Known => "known",
            Self::Test => "test",
        }
    }

    pub(super) fn has_row(self) -> bool {
        !matches!(self, Self::Unknown | Self::Known)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Notice {
    pub(super) event: Event,
    pub(super) time: Time,
    /// The query's state by then.
    pub(super) report: Report,
    /// Its row's [id](Raised::id).
    pub(super) row: String,
    /// When the row was raised, or the first sensor fell silent.
    pub(super) since: Time,
    pub(super) subject: Subject,
    pub(super) doubt: Option<String>,
    pub(super) silent: Vec<Cause>,
}

impl Notice {
    pub(super) fn new(event: Event, row: &Raised, report: Report, time: Time) -> Self {
        let Raised { key, since, subject, doubt, .. } = row;
        let (row, subject, doubt) = (Raised::id(key), subject.clone(), doubt.clone());
        Self { event, time, report, row, since: *since, subject, doubt, silent: Vec::new() }
    }

    /// The ids of the silent sensors and gateways.
    pub(super) fn silent_names(&self) -> impl Iterator<Item = &str> {
        self.silent.iter().filter_map(|cause| match cause {
            Cause::Gateway(name) | Cause::Sensor(name) => Some(&**name),
            Cause::State => None,
        })
    }

    /// Who is silent or, if nobody is, what else is wrong.
    pub(super) fn outage(&self) -> String {
        let named = Vec::from_iter(self.silent.iter().filter_map(|cause| match cause {
            Cause::Gateway(name) => Some(format!("gateway {name}")),
            Cause::Sensor(name) => Some(format!("sensor {name}")),
            Cause::State => None,
        }));
        match &self.doubt {
            Some(doubt) if named.is_empty() => doubt.clone(),
            _ => format!("no word from {}", some_of(&named)),
        }
    }
}

/// What is the same in all that is said of one query.
#[derive(Clone, Debug)]
pub(super) struct Voice {
    pub(super) node: String,
    pub(super) query: String,
    pub(super) vocabulary: Vocabulary,
    pub(super) zone: TimeZone,
}

impl Voice {
    /// Which query, where, how much and since when, on one line.
    pub(super) fn sentence(&self, notice: &Notice) -> String {
        let (Self { node, query, .. }, state) = (self, notice.report.state);
        let raised = if self.vocabulary.is_alarm { "raised" } else { "active" };
        let (since, now) =
            (self.clock(notice.since, notice.time), self.clock(notice.time, notice.time));
        let (place, amounts) = (self.place(&notice.subject), self.amounts(notice));
        let doubt = notice.doubt.as_ref().map(|it| format!("; in doubt: {it}")).unwrap_or_default();
        let sentence = match notice.event {
            Event::Raise => format!("{query} is {raised} {place}{amounts}, since {since}{doubt}"),
            Event::Repeat => {
                format!("{query} is still {raised} {place}{amounts}, since {since}{doubt}")
            }
            // The last result of an older form is from before it was over.
            Event::Clear if !self.vocabulary.is_alarm => {
                format!("{query} is clear on {node}, since {now}")
            }
            Event::Clear => format!("{query} has cleared {place}{amounts}, at {now}"),
            Event::Unknown => {
                let part = if notice.silent.contains(&Cause::State) { "" } else { "partly " };
                format!("{query} is {part}unknown on {node}: {}, since {since}", notice.outage())
            }
            Event::Known => format!("{query} hears all its sensors again, and is {state}"),
            Event::Test => format!("This is a test of {query} on {node}"),
        };
        visible(&sentence).into_owned()
    }

    fn place(&self, subject: &Subject) -> String {
        let Vocabulary { keys, is_alarm, .. } = &self.vocabulary;
        let values = keys.iter().filter_map(|key| Some((key, subject.field(key)?)));
        let mut place = match is_alarm {
            true => {
                Vec::from_iter(values.map(|(key, it)| format!("{key} {}", plain(it)))).join(", ")
            }
            false => {
                let each =
                    |(_, it): (_, &Value)| it.as_array().cloned().unwrap_or(vec![it.clone()]);
                some_of(&Vec::from_iter(values.flat_map(each).map(|id| plain(&id))))
            }
        };
        if place.is_empty() {
            return format!("on {}", self.node);
        }
        let tags = subject.tags.iter().filter(|(name, _)| !keys.contains(name));
        let tags = Vec::from_iter(tags.map(|(name, value)| format!("{name} {value}")));
        if !tags.is_empty() {
            place += &format!(" ({})", some_of(&tags));
        }
        format!("for {place}")
    }

    fn amounts(&self, Notice { subject, time, .. }: &Notice) -> String {
        let amount = |name: &String| {
            let value = subject.field(name)?;
            let quantity = subject.field("quantity").filter(|_| !self.vocabulary.is_alarm);
            let figure = match (value.as_f64(), self.time_in(name, value)) {
                (Some(number), _) => rounded(number),
                (_, Some(then)) => self.clock(then, *time),
                _ => plain(value),
            };
            Some(format!("{} {figure}", quantity.map_or(name.clone(), plain)))
        };
        let amounts = Vec::from_iter(self.vocabulary.amounts.iter().filter_map(amount));
        if amounts.is_empty() { String::new() } else { format!(": {}", some_of(&amounts)) }
    }

    /// The time in the field called `name`, if it is one.
    pub(super) fn time_in(&self, name: &str, value: &Value) -> Option<Time> {
        value.as_str().filter(|_| self.vocabulary.is_time(name))?.parse().ok()
    }

    /// The time of day, with the date unless that is the same at `now`.
    pub(super) fn clock(&self, time: Time, now: Time) -> String {
        let date = |time: Time| time.in_zone(&self.zone).map(|it| it.date());
        self.local(time, if date(time) == date(now) { "%H:%M" } else { "%-d %b %H:%M" })
    }

    /// As `strftime` writes it.
    pub(super) fn local(&self, time: Time, format: &str) -> String {
        let local = time.in_zone(&self.zone);
        let text = local.and_then(|local| jiff::fmt::strtime::format(format, &local).ok());
        text.unwrap_or_else(|| time.to_string())
    }
}

/// A value as text, with no quotes or brackets.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => NO_VALUE.to_owned(),
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => number.as_f64().unwrap_or_default().to_string(),
        Value::Array(items) => Vec::from_iter(items.iter().map(plain)).join(", "),
        Value::Object(fields) => Vec::from_iter(fields.values().map(plain)).join(", "),
        other => other.to_string(),
    }
}

/// Two digits after the point, or as many as three of a small number's own take.
fn rounded(number: f64) -> String {
    let short = if number.abs() < 1.0 { format!("{number:.2e}") } else { format!("{number:.2}") };
    short.parse().unwrap_or(number).to_string()
}

fn some_of(names: &[String]) -> String {
    match names.split_at_checked(MAX_NAMED) {
        Some((first, more @ [_, ..])) => format!("{} and {} more", first.join(", "), more.len()),
        _ => names.join(", "),
    }
}
