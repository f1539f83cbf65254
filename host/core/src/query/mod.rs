//! The query language: text in, a checked [`Query`] out.

mod ast;

pub use ast::*;
