//! What an input tells the engine, be it a driver or a topic.

use crate::{Position, Time};

/// News from one entry.
#[derive(Clone, Debug, PartialEq)]
pub enum Input<'a> {
    /// A value.
    Sample(Sample<'a>),
    /// Something came in place of a value.
    Fault(Faulty<'a>, Trouble),
    /// This sensor should give this quantity, so its lack will be noticed. Without a sensor,
    /// some that are yet to be named will.
    Expected(Option<&'a str>, &'a str),
    /// This sensor's value of this quantity is no longer believed, so it is silent at once.
    Lapsed(&'a str, &'a str),
    /// These are all of the entry's sensors from now on.
    Declared(Vec<Declared<'a>>),
}

/// A value that has yet to be stamped, checked and processed.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sample<'a> {
    /// The entry's id, or one that the entry has made.
    pub sensor: &'a str,
    /// What was measured.
    pub quantity: &'a str,
    /// Its own time, if it has one. It may be in the future, or repeat an earlier one.
    pub time: Option<Time>,
    /// In °C or hPa, if a unit was known.
    pub value: f64,
}

/// What a fault speaks against.
#[derive(Clone, Debug, PartialEq)]
pub enum Faulty<'a> {
    /// The entry, since no sensor can be told. Its sensors are none the worse.
    Entry,
    /// Every sensor of the entry, as when its chip does not answer.
    Device,
    /// One sensor, and those of these quantities that are expected of it.
    Sensor(&'a str, Vec<&'a str>),
}

/// Why there is no value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Trouble {
    /// What it is counted under.
    pub cause: String,
    /// What was wrong.
    pub reason: String,
    /// What to check.
    pub hint: Option<String>,
}

/// A sensor, as its driver describes it.
#[derive(Clone, Debug, PartialEq)]
pub struct Declared<'a> {
    /// Its id.
    pub sensor: &'a str,
    /// Where it is, unless the user says otherwise.
    pub position: Option<Position>,
    /// All that it measures.
    pub quantities: Vec<&'a str>,
}
