//! When to restart bundles that have failed. The time goes in; nothing here waits.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use isotherm_core::engine::Role;

const FIRST_DELAY: Duration = Duration::from_millis(50);
const LONGEST_DELAY: Duration = Duration::from_secs(60);
/// A fault this long after a restart counts as a first one.
const FORGIVEN_AFTER: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct Backoffs(BTreeMap<Role, Backoff>);

#[derive(Default)]
struct Backoff {
    faults: u32,
    retry_at: Option<Instant>,
    restarted_at: Option<Instant>,
}

impl Backoffs {
    /// Plans a restart, and gives how many times in a row the role has failed.
    pub(super) fn failed(&mut self, role: &Role, now: Instant) -> u32 {
        let backoff = self.0.entry(role.clone()).or_default();
        if backoff.restarted_at.is_some_and(|restarted| restarted + FORGIVEN_AFTER <= now) {
            backoff.faults = 0;
        }
        let delay = FIRST_DELAY.saturating_mul(2_u32.saturating_pow(backoff.faults));
        backoff.retry_at = Some(now + delay.min(LONGEST_DELAY));
        backoff.faults = backoff.faults.saturating_add(1);
        backoff.faults
    }

    pub(super) fn restarted(&mut self, role: &Role, now: Instant) {
        if let Some(backoff) = self.0.get_mut(role) {
            (backoff.retry_at, backoff.restarted_at) = (None, Some(now));
        }
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&Role) -> bool) {
        self.0.retain(|role, _| is_kept(role));
    }

    pub(super) fn deadline(&self) -> Option<Instant> {
        self.0.values().filter_map(|backoff| backoff.retry_at).min()
    }

    pub(super) fn due(&self, now: Instant) -> Vec<Role> {
        let due = self.0.iter().filter(|(_, it)| it.retry_at.is_some_and(|at| at <= now));
        due.map(|(role, _)| role.clone()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn delays_double_up_to_a_minute_and_start_over_after_a_sound_minute() {
        let (role, mut backoffs) = (Role::Query("q".into()), Backoffs::default());
        let mut now = Instant::now();
        let mut fail_after = |seconds| {
            let failed = now + Duration::from_secs(seconds);
            backoffs.failed(&role, failed);
            now = backoffs.deadline().unwrap();
            assert_eq!((backoffs.due(failed).len(), backoffs.due(now).len()), (0, 1));
            backoffs.restarted(&role, now);
            (now - failed).as_millis()
        };
        assert_eq!([59; 3].map(&mut fail_after), [50, 100, 200]);
        assert_eq!([0; 40].map(&mut fail_after)[39], 60_000);
        assert_eq!([60, 0].map(&mut fail_after), [50, 100]);
    }
}
