//! Times the check that a manifest from afar has not cut the gateway off.
//!
//! A link that looks up may work one way only, so the check waits for an echo, which proves both.

use std::time::{Duration, Instant};

use super::setup::Probation;

const ASK_EVERY: Duration = Duration::from_millis(250);
const GIVE_UP_AFTER: Duration = Duration::from_secs(10);

/// It begins when the manifest's probation is over.
#[derive(Clone, Copy)]
pub(super) struct ReachCheck {
    probation: u64,
    /// Only an echo from this on counts.
    pub(super) since: Instant,
    pub(super) next: Instant,
}

impl ReachCheck {
    /// The check of `probation` after one more attempt. `earlier` may be another probation's.
    pub(super) fn attempt(earlier: Option<Self>, probation: &Probation, now: Instant) -> Self {
        let since = earlier.filter(|it| it.probation == probation.id).map_or(now, |it| it.since);
        Self { probation: probation.id, since, next: now + ASK_EVERY }
    }

    pub(super) fn has_run_out(&self, now: Instant) -> bool {
        self.since + GIVE_UP_AFTER <= now
    }
}
