//! The bundles of a pair or phenomenon query: those in charge, a shadow, and their successors.

use crate::join::{Candidate, Counts, Joiner, Keying};
use crate::query::JoinQuery;
use crate::row::{Pair, Row};
use crate::service::{Configured, Decoder, Operator, Service, Strategies};
use crate::{Directory, Span};

/// What is to take over a [`Role`](crate::engine::Role).
pub enum Successor {
    /// Strategies that have just been started for this query.
    Cold(Box<JoinQuery>, Strategies, [Configured; 2]),
    /// Strategies that have a copy of the window.
    Warm(Box<Candidate>, [Configured; 2]),
    /// The query's shadow.
    Shadow,
    /// An operator that has just been started.
    Operator(Box<dyn Operator>, Configured),
    /// A decoder that has just been started. It is for the engine's caller.
    Decoder(Box<dyn Decoder>, Configured),
    /// Nothing could be started.
    None,
}

/// A similarity and a join at work.
#[derive(Clone, Debug)]
pub struct InUse {
    /// In that order.
    pub bundles: [Configured; 2],
    /// The time that they have taken.
    pub busy: Span,
}

/// Strategies that run beside those in charge, and publish nothing.
pub struct Shadow {
    /// What they have found.
    pub candidate: Box<Candidate>,
    /// What they are.
    pub in_use: InUse,
    /// The work and the time of the strategies in charge, as of when the shadow began.
    pub baseline: (Counts, Span),
}

impl Successor {
    /// The instances that have just been started, each with its bundle's name.
    pub fn services(&mut self) -> Vec<(&str, &mut dyn Service)> {
        match self {
            Self::Cold(_, Strategies { similarity, join }, [first, second]) => {
                vec![(&first.name, &mut **similarity), (&second.name, &mut **join)]
            }
            Self::Operator(operator, bundle) => vec![(&bundle.name, &mut **operator)],
            Self::Decoder(decoder, bundle) => vec![(&bundle.name, &mut **decoder)],
            Self::Warm(..) | Self::Shadow | Self::None => Vec::new(),
        }
    }

    /// Gives strategies what they lack of the window, and says how many readings they have yet to
    /// judge. `similarity` is the one whose keys they may keep.
    pub(super) fn briefed(
        self,
        joiner: &mut Joiner,
        similarity: Option<&Configured>,
        directory: &Directory,
    ) -> (Self, usize) {
        let (mut candidate, bundles) = match self {
            Self::Warm(candidate, bundles) if joiner.drafted(&candidate) => (candidate, bundles),
            // The clock has stepped back meanwhile, and the rebuilt query is about to be restarted.
            Self::Warm(..) => return (Self::None, 0),
            Self::Cold(query, strategies, bundles) if query.shape() == joiner.query().shape() => {
                let keying =
                    if similarity == Some(&bundles[0]) { Keying::Keep } else { Keying::Anew };
                (Box::new(joiner.draft(&query, strategies, keying, directory)), bundles)
            }
            other => return (other, 0),
        };
        let behind = joiner.brief(&mut candidate, directory);
        (Self::Warm(candidate, bundles), behind)
    }
}

/// Sums up the live pairs, to tell after a restart whether the very same have come back. It is
/// stored, so this is FNV-1a written out, which no upgrade of a library can change.
pub(super) fn pairs_digest(joiner: &mut Joiner, directory: &Directory) -> u64 {
    let mut sum = 0_u64;
    joiner.restate(directory, &mut |row| {
        let Row::Pair(Pair { i, j, .. }) = row else { return };
        let bytes = [i, j].into_iter().flat_map(|reading| {
            directory.name(reading.sensor).bytes().chain(reading.time.micros().to_le_bytes())
        });
        let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
        sum = sum.wrapping_add(bytes.fold(0xcbf2_9ce4_8422_2325, step));
    });
    sum
}
