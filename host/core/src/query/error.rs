//! What is wrong with a query, where, and how to mend it.

use std::ops::Range;

/// Why a query was refused.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct QueryError {
    /// What is wrong.
    pub message: String,
    /// The bytes of the source to underline; empty where something is missing.
    pub place: Range<usize>,
    /// How to mend it.
    pub help: Option<String>,
}

impl QueryError {
    /// An error at `place`, with no help yet.
    pub fn new(message: impl Into<String>, place: Range<usize>) -> Self {
        Self { message: message.into(), place, help: None }
    }

    /// This error, with a way to mend it.
    pub fn with_help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }
}

/// The candidate that `name` most likely is a slip for, if any is near.
pub fn suggest<'a, S>(name: &str, candidates: impl IntoIterator<Item = &'a S>) -> Option<&'a str>
where
    S: AsRef<str> + ?Sized + 'a,
{
    const SHORTEST_PREFIX: usize = 3;
    let name = name.to_lowercase();
    let slips_allowed = name.chars().count() / 3;
    let near = |candidate: &'a S| {
        let lower = candidate.as_ref().to_lowercase();
        let slips = strsim::osa_distance(&name, &lower);
        let abbreviates = name.len().min(lower.len()) >= SHORTEST_PREFIX
            && (lower.starts_with(&name) || name.starts_with(&lower));
        (slips <= slips_allowed || abbreviates).then_some((slips, candidate.as_ref()))
    };
    candidates.into_iter().filter_map(near).min().map(|(_, candidate)| candidate)
}
