//! A query, once parsed.

use std::ops::{Range, RangeInclusive};
use std::sync::Arc;

use super::summary::{Part, Summary};
use super::{Condition, QueryError, reads};
use crate::{Directory, Sensor, Span, Time};

/// A query of any form.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::large_enum_variant, reason = "queries are few, and a box would hinder matching")]
pub enum Query {
    /// `SELECT * FROM ...`
    Subscription(Subscription),
    /// `SELECT i, j ...` or `DETECT PHENOMENA ...`
    Join(JoinQuery),
    /// `SELECT columns FROM sensors ...` or `ALARM WHEN ...`
    Summary(Arc<Summary>),
}

impl Query {
    /// The longest text, in bytes.
    pub const MAX_LENGTH: usize = 64 * 1024;
    /// The most terms in a subscription.
    pub(crate) const MAX_TERMS: usize = 16;
    /// The most conditions on one term.
    pub(crate) const MAX_CONDITIONS: usize = 64;
    /// The most texts in an `IN` list.
    pub(crate) const MAX_TEXTS: usize = 4096;
    /// The most arguments of one bundle.
    pub(crate) const MAX_ARGUMENTS: usize = 64;

    /// What follows `FROM` or `IN`. A join has one term, and a summary none.
    pub fn terms(&self) -> &[Term] {
        match self {
            Self::Subscription(subscription) => &subscription.terms,
            Self::Join(join) => std::slice::from_ref(&join.term),
            Self::Summary(_) => &[],
        }
    }

    /// How long a reading is live.
    pub fn window(&self) -> Option<Span> {
        match self {
            Self::Subscription(subscription) => subscription.window,
            Self::Join(join) => Some(join.window),
            Self::Summary(summary) => summary.cover.window(),
        }
    }

    /// This, if it has strategies.
    pub fn join(&self) -> Option<&JoinQuery> {
        if let Self::Join(join) = self { Some(join) } else { None }
    }

    /// Its text without `SIMILARITY` and `STRATEGY`. While that stays the same, a change is a swap.
    pub fn shape(&self) -> String {
        self.join().map_or_else(|| self.to_string(), JoinQuery::shape)
    }

    /// Why it waits, if it reads a quantity that no sensor is known to give.
    pub fn waits(&self, directory: &Directory) -> Option<String> {
        self.sources().iter().find(|term| directory.find_quantity(&term.quantity).is_none())?;
        let mut known = Vec::from_iter(directory.quantities());
        known.sort_unstable();
        let error = self.check_quantities(&known).err()?;
        let help = error.help.as_deref().unwrap_or("add a sensor");
        Some(format!("{error} yet, so the query waits; {help}"))
    }

    /// Whether it is ever active, clear or unknown: an alarm is, and any other form with a window
    /// but a summary.
    pub fn has_state(&self) -> bool {
        self.summary().map_or(self.window().is_some(), |summary| summary.alarm.is_some())
    }

    /// Whether it is judged at ticks, or its `WITH` is.
    pub fn has_ticks(&self) -> bool {
        self.summary().is_some() || !self.with().is_empty()
    }

    /// The summaries in its `WITH`.
    pub fn with(&self) -> &[Part] {
        match self {
            Self::Subscription(subscription) => &subscription.with,
            Self::Join(join) => &join.with,
            Self::Summary(summary) => &summary.with,
        }
    }

    /// Its plan, if it is a summary or an alarm.
    pub fn summary(&self) -> Option<&Arc<Summary>> {
        if let Self::Summary(summary) = self { Some(summary) } else { None }
    }

    /// Terms that together take in every real reading that it may use.
    pub fn sources(&self) -> Vec<Term> {
        self.windowed_sources().into_iter().map(|(term, _)| term).collect()
    }

    /// The same, each with the window that its readings meet first.
    pub(crate) fn windowed_sources(&self) -> Vec<(Term, Option<Span>)> {
        reads::sources(self)
    }

    /// Refuses a query that can only run on the past.
    pub fn check_live(&self) -> Result<(), QueryError> {
        self.summary().map_or(Ok(()), |summary| summary.check_live())
    }

    /// Whether it asks where sensors are.
    pub fn needs_positions(&self) -> bool {
        let mut summaries = self.with().iter().map(|part| &part.summary).chain(self.summary());
        let mut conditions = self.terms().iter().flat_map(|term| &term.conditions);
        self.join().is_some_and(|join| join.radius.is_some())
            || conditions.any(|condition| matches!(condition, Condition::Position(..)))
            || summaries.any(|summary| summary.slots.needs_positions)
    }

    /// The tags that it uses.
    pub fn tags(&self) -> Vec<String> {
        reads::tags(self)
    }

    /// Refuses the first real quantity that is not among `known`.
    pub fn check_quantities(&self, known: &[&str]) -> Result<(), QueryError> {
        reads::check_quantities(self, known)
    }

    /// A warning for each sensor id, tag and tag value in it that none of `sensors` has.
    pub fn unknown_names<'a>(&self, sensors: impl Iterator<Item = Sensor<'a>>) -> Vec<String> {
        reads::unknown_names(self, sensors)
    }
}

/// Asks for every reading that takes part in a match of all its terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
    /// The summaries whose columns it may read.
    pub with: Vec<Part>,
    /// One to sixteen.
    pub terms: Vec<Term>,
    /// Only a single term may go without.
    pub window: Option<Span>,
}

/// A quantity, and the conditions on its readings.
#[derive(Clone, Debug, PartialEq)]
pub struct Term {
    /// The quantity's name.
    pub quantity: String,
    /// The name that conditions call it by, if not the quantity's.
    pub alias: Option<String>,
    /// The bytes of the source that name the quantity.
    pub place: Range<usize>,
    /// In the order written. A reading must pass them all.
    pub conditions: Vec<Condition>,
}

impl Term {
    /// The name that conditions call it by.
    pub fn name(&self) -> &str {
        self.alias.as_deref().unwrap_or(&self.quantity)
    }

    /// Whether `sensor` passes the conditions on id, tags and position.
    pub fn covers(&self, sensor: Sensor<'_>) -> bool {
        self.conditions.iter().all(|condition| condition.covers(sensor))
    }

    /// The sensors that it asks for by id.
    pub fn named_sensors(&self) -> impl Iterator<Item = &str> {
        let choices = || self.conditions.iter().filter_map(Condition::sensors);
        let named = choices().find(|choice| !choice.negated).into_iter().flat_map(|it| &it.texts);
        named.map(String::as_str).filter(move |&id| choices().all(|choice| choice.admits(Some(id))))
    }

    /// The values that pass.
    pub fn values(&self) -> RangeInclusive<f64> {
        let (mut low, mut high) = (f64::MIN, f64::MAX);
        for range in self.conditions.iter().map(Condition::values) {
            (low, high) = (low.max(*range.start()), high.min(*range.end()));
        }
        low..=high
    }

    /// The times that pass.
    pub fn times(&self) -> RangeInclusive<Time> {
        let (mut low, mut high) = (Time::MIN, Time::MAX);
        for range in self.conditions.iter().map(Condition::times) {
            (low, high) = (low.max(*range.start()), high.min(*range.end()));
        }
        low..=high
    }
}

/// Asks for similar readings: as pairs, or grouped into phenomena.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinQuery {
    /// The summaries whose columns it may read.
    pub with: Vec<Part>,
    /// The readings that take part.
    pub term: Term,
    /// How long a reading is live.
    pub window: Span,
    /// The farthest apart that matching sensors may be, in metres.
    pub radius: Option<f64>,
    /// The similarity bundle.
    pub similarity: Call,
    /// The join bundle.
    pub strategy: Call,
    /// How pairs become phenomena; none if the pairs themselves are wanted.
    pub detect: Option<Detect>,
}

impl JoinQuery {
    /// See [`Query::shape`].
    pub fn shape(&self) -> String {
        let any = || Call { name: "any".into(), pin: None, arguments: Vec::new(), place: 0..0 };
        Query::Join(Self { similarity: any(), strategy: any(), ..self.clone() }).to_string()
    }
}

/// The clauses that only `DETECT PHENOMENA` has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Detect {
    /// How many matching readings each of two sensors needs to be linked; at least 1.
    pub strength: u32,
    /// The smallest phenomenon; at least 2.
    pub min_sensors: u32,
    /// Whether phenomena steer the sampling.
    pub adaptive: bool,
}

/// A bundle with its arguments, as in `distance@1.2(epsilon = 0.5)`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The bundle's name.
    pub name: String,
    /// What follows the `@`.
    pub pin: Option<String>,
    /// In the order written.
    pub arguments: Vec<Argument>,
    /// The bytes of the source that name the bundle; empty for a default.
    pub place: Range<usize>,
}

impl Call {
    pub(super) fn default_similarity() -> Self {
        let epsilon = Argument { name: "epsilon".into(), value: Literal::Number(0.5), place: 0..0 };
        Self { name: "distance".into(), pin: None, arguments: vec![epsilon], place: 0..0 }
    }

    pub(super) fn default_strategy() -> Self {
        Self { name: "indexed".into(), pin: None, arguments: Vec::new(), place: 0..0 }
    }

    pub(super) fn without_places(&self) -> Self {
        let mut call = Self { place: 0..0, ..self.clone() };
        for argument in &mut call.arguments {
            argument.place = 0..0;
        }
        call
    }
}

/// One `name = value` of a [`Call`].
#[derive(Clone, Debug, PartialEq)]
pub struct Argument {
    /// The parameter's name.
    pub name: String,
    /// Its value.
    pub value: Literal,
    /// The bytes of the source that hold the argument.
    pub place: Range<usize>,
}

/// An argument's value.
#[derive(Clone, Debug, PartialEq)]
pub enum Literal {
    /// `0.5`
    Number(f64),
    /// `true`
    Flag(bool),
    /// `'text'`
    Text(String),
    /// `10 min`
    Duration(Span),
}
