//! What the engine needs to know of a gateway's manifest.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::ticks::TickSettings;
use crate::feedback::Periods;
use crate::{Position, Span, overlay};

/// The settings of an [`Engine`](super::Engine).
#[derive(Clone, Debug)]
pub struct Config {
    /// Also the gateway's name, its history and the skew that it allows.
    pub overlay: overlay::Config,
    /// The gateway that this one hangs from.
    pub uplink: Option<String>,
    /// Where its own readings come from. Samples name an entry by its index here.
    pub entries: Vec<Entry>,
    /// What the user says of single sensors, by id. It overrules their entries and drivers.
    pub positions: Arc<BTreeMap<String, Placed>>,
    /// What summaries and alarms go by.
    pub ticks: TickSettings,
    /// The most bytes that all queries may hold together.
    pub memory: usize,
}

impl Config {
    /// For a gateway with no neighbours, whose readings all come on time.
    pub fn alone(entries: Vec<Entry>) -> Self {
        let overlay = overlay::Config { history: Span::ZERO, ..overlay::Config::new("here") };
        Self {
            overlay,
            uplink: None,
            entries,
            positions: Arc::default(),
            ticks: TickSettings::recorded(TimeZone::UTC),
            memory: usize::MAX,
        }
    }
}

/// One source of readings, which may speak for many sensors.
#[derive(Clone, Debug)]
pub struct Entry {
    /// While this stays the same, so do its sensors and its operators' state.
    pub id: String,
    /// Of each of its sensors, unless that has a word of its own.
    pub placed: Placed,
    /// Who decides when it is read.
    pub timing: Timing,
    /// The names of the bundles that its readings pass through, in order.
    pub operators: Vec<String>,
    /// How long without a reading makes a sensor silent; none to go by each one's own habit.
    pub silent_after: Option<Span>,
    /// How long without a reading makes the gateway forget a sensor that only messages have named.
    pub forget_after: Option<Span>,
}

impl Entry {
    /// An entry with no position, no operators and no stated period.
    pub fn new(id: &str, timing: Timing) -> Self {
        let (placed, operators) = Default::default();
        Self {
            id: id.to_owned(),
            placed,
            timing,
            operators,
            silent_after: None,
            forget_after: None,
        }
    }
}

/// How adaptive sampling can slow an entry down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Timing {
    /// The gateway reads it, at a period that the engine chooses.
    Polled(Periods),
    /// It sends unasked, through the broker, so the engine can only thin its readings.
    Pushed {
        /// The longest that a sensor may go unread.
        slowest: Span,
    },
}

/// A sensor's position and tags.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Placed {
    /// Where it is, if anyone said.
    pub at: Option<Position>,
    /// What `tag.NAME` conditions test.
    pub tags: BTreeMap<String, String>,
}

impl Placed {
    /// This, with what it leaves unsaid taken from `other`.
    #[must_use]
    pub fn or(self, other: &Self) -> Self {
        let tags = other.tags.clone().into_iter().chain(self.tags).collect();
        Self { at: self.at.or(other.at), tags }
    }
}
