//! What a query said in the past.

use isotherm_archive::{Error, Line, LineKind, Results};

use super::Gaps;
use crate::api::Problem;

/// What people's actions are archived under. No query can have this name.
pub(crate) const ACTIONS: &str = "(actions)";

/// A query's lines of JSON, in the order that it said them.
pub trait Said: Iterator<Item = String> {
    /// After the last line: whether those were all.
    fn finish(&mut self) -> Result<Gaps, Problem>;
}

pub(super) struct Stored {
    results: Results,
    kind: LineKind,
    lines: std::vec::IntoIter<Line>,
    error: Option<Error>,
}

impl Stored {
    pub(super) fn new(results: Results, kind: LineKind) -> Self {
        Self { results, kind, lines: Default::default(), error: None }
    }
}

impl Iterator for Stored {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        loop {
            if let Some(line) = self.lines.find(|line| line.kind == self.kind) {
                return Some(line.text);
            }
            let batch = self.results.next_batch().map_err(|error| self.error = Some(error));
            self.lines = batch.ok()??.into_iter();
        }
    }
}

impl Said for Stored {
    fn finish(&mut self) -> Result<Gaps, Problem> {
        let gaps = self.results.damage().iter().map(ToString::to_string).collect();
        self.error.take().map_or(Ok(gaps), |error| Err(error.into()))
    }
}
