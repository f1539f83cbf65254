//! A summary or an alarm as it was written, before names and types are checked.

use std::ops::Range;

use jiff::tz::TimeZone;

use super::plan::{Cover, Fold, Neighbourhood, Statistic};
use super::program::{Constant, Function, Variable};
use crate::Span;
use crate::query::QueryError;

/// The deepest that expressions may nest.
pub(super) const MAX_DEPTH: usize = 100;
/// The most steps in a query's expressions, with each column's name written out.
pub(super) const MAX_STEPS: usize = 20_000;
/// The most columns.
pub(super) const MAX_COLUMNS: usize = 256;
/// The most tags in `GROUP BY` or `PARTITION BY`.
pub(super) const MAX_KEYS: usize = 16;
/// The most summaries in a `WITH`.
pub(super) const MAX_PARTS: usize = 16;

/// Something, and the bytes of the source that say it.
#[derive(Clone)]
pub(super) struct Placed<T> {
    pub(super) it: T,
    pub(super) place: Range<usize>,
}

/// An expression.
pub(super) struct Node {
    pub(super) kind: Syntax,
    pub(super) place: Range<usize>,
    pub(super) depth: usize,
}

pub(super) enum Syntax {
    Constant(Constant),
    /// A tag, `during(...)` or `weekday()`.
    Variable(Variable),
    /// A column, a quantity or, unless it is quoted, one of the sensor's own fields.
    Name {
        name: String,
        quoted: bool,
    },
    Pin {
        quantity: String,
        sensor: String,
    },
    Apply(Function, Vec<Node>),
    Aggregate(Box<AggregateCall>),
}

pub(super) struct AggregateCall {
    pub(super) name: &'static str,
    pub(super) fold: Fold,
    pub(super) statistic: Statistic,
    /// None for `count(*)`.
    pub(super) argument: Option<Node>,
    pub(super) filter: Option<Node>,
    pub(super) over: Option<Neighbourhood>,
}

impl Node {
    /// The outermost nodes that are no operator or function, from left to right.
    pub(super) fn leaves(&self) -> Vec<&Self> {
        match &self.kind {
            Syntax::Apply(_, operands) => operands.iter().flat_map(Self::leaves).collect(),
            _ => vec![self],
        }
    }
}

/// An error that underlines `node`.
pub(super) fn mistake(message: impl Into<String>, node: &Node, help: &str) -> QueryError {
    QueryError::new(message, node.place.clone()).with_help(help)
}

/// One item after `SELECT`.
pub(super) struct Item {
    pub(super) node: Node,
    pub(super) alias: Option<Placed<String>>,
}

pub(super) enum GroupKey {
    Sensor,
    Tag(String),
}

/// `WHEN c FOR d`, or `UNTIL u FOR e`.
pub(super) struct Lasting {
    pub(super) condition: Node,
    pub(super) duration: Span,
}

/// A whole summary or alarm.
#[derive(Default)]
pub(super) struct Statement {
    /// None if `SELECT` is left out.
    pub(super) items: Option<Vec<Item>>,
    /// The part that `FROM` names, if not `sensors`.
    pub(super) from: Option<usize>,
    pub(super) selection: Option<Node>,
    pub(super) group: Option<Vec<Placed<GroupKey>>>,
    /// `WINDOW` or `SINCE`.
    pub(super) cover: Option<Cover>,
    pub(super) every: Option<Span>,
    pub(super) zone: Option<TimeZone>,
    pub(super) having: Option<Node>,
    pub(super) alarm: Option<(Lasting, Option<Lasting>)>,
    pub(super) place: Range<usize>,
}
