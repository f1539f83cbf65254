//! What one gateway asks of the sensors behind a link, for a limited time.

use serde::{Deserialize, Serialize};

use super::Pace;
use crate::Span;

/// The whole of a gateway's demands on one link. Each lease replaces the one before, so a lost one
/// needs no repair, and it lapses unless renewed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lease {
    pub(super) version: u8,
    /// For every sensor that the sender reads and does not name.
    pub(super) rest: Pace,
    pub(super) named: Vec<(String, Pace)>,
}

/// Why a lease was refused. The one before it stays until it lapses.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum LeaseError {
    /// It comes from a newer release.
    #[error("a sampling lease has version {0}, not {ours}; upgrade this gateway", ours = Lease::VERSION)]
    Version(u8),
    /// No gateway writes one so long.
    #[error("a sampling lease names {0} sensors, and the limit is {max}", max = Lease::MAX_NAMED)]
    Length(usize),
}

impl Lease {
    /// How long a lease holds, from its receipt.
    pub const TERM: Span = Span::from_secs(30);
    /// How often an unchanged lease is sent again. Two in a row may be lost.
    pub(crate) const RENEWAL: Span = Span::from_secs(9);
    /// The most sensors that a lease names.
    pub(crate) const MAX_NAMED: usize = 4096;
    const VERSION: u8 = 1;

    /// The shortest lease that asks for `paces`. If that is too long, the sensors that do not fit
    /// stay at their ordinary pace, which starves no query.
    pub(super) fn new(mut paces: Vec<(&str, Pace)>) -> Self {
        let count = |pace: &Pace| paces.iter().filter(|(_, other)| other == pace).count();
        let commonest =
            [Pace::Slowest, Pace::Fastest, Pace::Ordinary].into_iter().max_by_key(count);
        let fits = |pace: &Pace| paces.len() - count(pace) <= Self::MAX_NAMED;
        let rest = commonest.filter(fits).unwrap_or_default();
        paces.retain(|&(_, pace)| pace != rest);
        paces.sort_unstable_by_key(|&(name, pace)| (std::cmp::Reverse(pace), name));
        paces.truncate(Self::MAX_NAMED);
        let named = paces.into_iter().map(|(name, pace)| (name.to_owned(), pace)).collect();
        Self { version: Self::VERSION, rest, named }
    }

    /// Whether it asks for nothing that the lack of a lease would not give.
    pub(super) fn is_blank(&self) -> bool {
        self.rest == Pace::Ordinary && self.named.is_empty()
    }

    pub(super) fn check(&self) -> Result<(), LeaseError> {
        if self.version != Self::VERSION {
            return Err(LeaseError::Version(self.version));
        }
        if self.named.len() > Self::MAX_NAMED {
            return Err(LeaseError::Length(self.named.len()));
        }
        Ok(())
    }
}
