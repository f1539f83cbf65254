//! Summaries, alarms and `WITH`: text in, a typed plan out.
//!
//! `grammar` and `expression` read the text into the tree in `syntax`. `planner` and `compiler`
//! check it and turn it into a `plan`, whose expressions are flat `program`s.

mod call;
mod compiler;
mod expression;
mod grammar;
mod names;
mod plan;
mod planner;
mod print;
mod program;
mod syntax;
#[cfg(test)]
pub(super) mod tests;
mod types;
mod value;
mod within;

pub use grammar::selection;
pub(super) use grammar::{begins, last, with};
pub(crate) use plan::{
    Aggregate, Fold, Measure, Mention, Neighbourhood, Over, Set, Slots, Statistic, each,
};
pub use plan::{Alarm, Clause, Column, Cover, Moment, Part, Rows, Sharing, Summary, Timing};
pub(super) use print::Prefix;
pub use program::Type;
pub(crate) use program::{Op, Variable};
pub(crate) use value::{Value, run};
