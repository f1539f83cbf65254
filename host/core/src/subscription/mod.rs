//! Subscriptions: every reading that takes part in a match, once.

mod liveness;
mod matcher;
mod meeting;
#[cfg(test)]
mod tests;

pub use matcher::Matcher;
pub(crate) use meeting::{Meeting, TermSet};
