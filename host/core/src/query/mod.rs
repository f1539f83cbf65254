//! The query language: text in, a checked [`Query`] out.

mod ast;
mod condition;
mod error;
mod filter;
mod form;
mod grammar;
mod lexer;
mod parser;
mod print;
mod scan;
#[cfg(test)]
mod tests;

pub use ast::{Argument, Call, Detect, JoinQuery, Literal, Query, Subscription, Term};
pub use condition::{Axis, Choice, Comparison, Condition};
pub use error::{QueryError, suggest};
pub use grammar::parse;
pub use scan::Scan;
