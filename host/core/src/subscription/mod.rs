//! Subscriptions: every reading that takes part in a match, once.

mod liveness;
mod matcher;
mod multiway;
#[cfg(test)]
mod tests;

pub use matcher::Matcher;
pub(crate) use multiway::{MultiwayJoin, TermSet};
