//! A query, once parsed.

use std::ops::Range;

use crate::Span;

/// One of the three forms of query.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// `SELECT * FROM ...`
    Subscription(Subscription),
    /// `SELECT i, j ...` or `DETECT PHENOMENA ...`
    Join(JoinQuery),
}

/// Asks for every reading that takes part in a match of all its terms.
#[derive(Clone, Debug, PartialEq)]
pub struct Subscription {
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
}

/// Asks for similar readings: as pairs, or grouped into phenomena.
#[derive(Clone, Debug, PartialEq)]
pub struct JoinQuery {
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
