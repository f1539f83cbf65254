//! When one sensor next needs its bus. The time goes in; nothing here waits.

use isotherm_core::{Span, Time};

/// The longest wait after a first fault. It doubles with each further one.
pub(super) const FIRST_RETRY: Span = Span::from_secs(1);
const SLOWEST_RETRY: Span = Span::from_secs(30);

/// Samples fall on multiples of the period. So they never drift, and sensors with the same period
/// convert together and fill one batch.
#[derive(Debug)]
pub(super) struct Pace {
    period: Span,
    fastest: Span,
    state: State,
    failures: u32,
}

#[derive(Clone, Copy, Debug)]
enum State {
    /// The sample that was due at `slot` goes on at `resume`.
    Sampling {
        slot: Time,
        resume: Time,
    },
    /// The sample that was due at `slot` is done, and the next is due at `next`.
    Resting {
        slot: Time,
        next: Time,
    },
    Retrying {
        at: Time,
    },
}

impl Pace {
    /// The first sample is due at once.
    pub(super) fn new(period: Span, now: Time) -> Self {
        Self { period, fastest: Span::TICK, state: State::Retrying { at: now }, failures: 0 }
    }

    pub(super) fn due(&self) -> Time {
        match self.state {
            State::Sampling { resume: at, .. }
            | State::Resting { next: at, .. }
            | State::Retrying { at } => at,
        }
    }

    /// The period in force: what was asked for, if the driver can keep it.
    pub(super) fn period(&self) -> Span {
        self.period.max(self.fastest)
    }

    pub(super) fn is_sampling(&self) -> bool {
        matches!(self.state, State::Sampling { .. })
    }

    pub(super) fn set_period(&mut self, period: Span, now: Time) {
        let changed = std::mem::replace(&mut self.period, period) != period;
        // A sample that is already due is taken, however often the period changes.
        if let State::Resting { slot, next } = self.state
            && changed
            && next > now
        {
            self.rest(slot, now);
        }
    }

    pub(super) fn set_fastest(&mut self, fastest: Span) {
        self.fastest = fastest.max(Span::TICK);
    }

    /// The sample goes on after `wait`.
    pub(super) fn wait(&mut self, wait: Span, now: Time) {
        self.state = State::Sampling { slot: self.slot(), resume: now + wait };
    }

    pub(super) fn succeed(&mut self, now: Time) {
        self.failures = 0;
        self.rest(self.slot(), now);
    }

    pub(super) fn fail(&mut self, now: Time) {
        let first = self.period().min(FIRST_RETRY);
        let backoff = first.scaled(f64::from(self.failures).exp2()).min(SLOWEST_RETRY);
        self.failures = self.failures.saturating_add(1);
        self.state = State::Retrying { at: now + backoff.max(self.fastest) };
    }

    /// Ends any backoff, because what failed has been replaced.
    pub(super) fn forgive(&mut self, now: Time) {
        if let State::Retrying { at } = self.state {
            (self.state, self.failures) = (State::Retrying { at: at.min(now) }, 0);
        }
    }

    /// When the sample in hand was due.
    fn slot(&self) -> Time {
        match self.state {
            State::Sampling { slot, .. } => slot,
            _ => self.due(),
        }
    }

    /// Of the slots that have already passed, only the last is taken: a stall ends in no burst.
    fn rest(&mut self, slot: Time, now: Time) {
        let period = self.period();
        let floor =
            |time: Time| time - Span::from_micros(time.micros().rem_euclid(period.micros()));
        let next = floor(slot + self.fastest - Span::TICK) + period;
        self.state = State::Resting { slot, next: next.max(floor(now)) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ms(millis: i64) -> Time {
        Time::from_micros(millis * 1000)
    }

    fn pace(period: i64, fastest: i64, start: i64) -> Pace {
        let mut pace = Pace::new(Span::from_millis(period), ms(start));
        pace.set_fastest(Span::from_millis(fastest));
        pace
    }

    /// When each of the next samples is due, if each takes `taking` ms and ends in `outcome`.
    fn dues<const N: usize>(
        pace: &mut Pace,
        taking: i64,
        outcome: fn(&mut Pace, Time),
    ) -> [i64; N] {
        [(); N].map(|()| {
            pace.wait(Span::from_millis(taking), pace.due());
            outcome(pace, pace.due());
            pace.due().micros() / 1000
        })
    }

    #[test]
    fn samples_fall_on_multiples_of_the_period_however_long_they_take() {
        assert_eq!(dues(&mut pace(1000, 100, 340), 70, Pace::succeed), [1000, 2000, 3000]);
    }

    #[test]
    fn no_two_samples_are_closer_than_the_driver_allows() {
        assert_eq!(dues(&mut pace(1000, 250, 900), 0, Pace::succeed), [2000, 3000]);
        assert_eq!(dues(&mut pace(0, 250, 0), 1, Pace::succeed), [250, 500, 750]);
    }

    #[test]
    fn a_stall_is_followed_by_one_sample_and_no_burst() {
        let mut pace = pace(1000, 100, 0);
        assert_eq!(dues(&mut pace, 5500, Pace::succeed), [5000]);
        assert_eq!(dues(&mut pace, 510, Pace::succeed), [6000]);
    }

    #[test]
    fn retries_back_off_to_a_limit_and_start_over_after_a_success() {
        let mut pace = pace(3_600_000, 100, 0);
        let seconds = dues(&mut pace, 0, Pace::fail).map(|millis| millis / 1000);
        assert_eq!(seconds, [1, 3, 7, 15, 31, 61, 91]);
        let [.., before, last] = dues::<2000>(&mut pace, 0, Pace::fail);
        assert_eq!(last - before, 30_000);
        let ([slot], [retry]) = (dues(&mut pace, 0, Pace::succeed), dues(&mut pace, 0, Pace::fail));
        assert_eq!(retry - slot, 1000);
    }

    #[test]
    fn a_new_period_counts_from_the_last_sample() {
        let mut pace = pace(60_000, 100, 0);
        pace.succeed(ms(0));
        pace.set_period(Span::from_secs(10), ms(4000));
        assert_eq!(pace.due(), ms(10_000));
        pace.set_period(Span::from_secs(1), ms(4500));
        assert_eq!(pace.due(), ms(4000));
        pace.set_period(Span::from_secs(60), ms(4501));
        assert_eq!(pace.due(), ms(4000));
    }

    #[test]
    fn a_new_period_cuts_neither_a_conversion_nor_a_backoff_short() {
        let mut pace = pace(60_000, 1, 0);
        pace.wait(Span::from_millis(750), ms(0));
        pace.set_period(Span::from_millis(10), ms(100));
        assert_eq!(pace.due(), ms(750));
        pace.fail(ms(750));
        pace.set_period(Span::from_millis(1), ms(751));
        assert_eq!(pace.due(), ms(760));
    }
}
