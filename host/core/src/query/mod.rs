//! The query language: text in, a checked [`Query`] out.

mod ast;
mod axis;
mod condition;
mod error;
mod filter;
mod form;
mod grammar;
mod lexer;
mod parser;
mod print;
mod reads;
mod scan;
pub mod summary;
#[cfg(test)]
mod tests;

pub use ast::{Argument, Call, Detect, JoinQuery, Literal, Query, Subscription, Term};
pub use axis::Axis;
pub use condition::{Choice, Comparison, Condition};
pub use error::{QueryError, suggest};
pub use grammar::{parse, parse_call};
pub use scan::Scan;
pub use summary::Summary;
