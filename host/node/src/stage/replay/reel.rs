//! One playing of a recording, with all that the page may ask about it.

use std::time::{Duration, Instant};

use isotherm_bundles::Listing;
use isotherm_core::{Span, Time};
use isotherm_lab::replay::Replay;

use super::journal::Journal;
use super::sensors::Sensors;
use super::views;
use crate::api::{Lines, Problem, Stream};

/// A replay, ready for a [`Player`](super::Player).
pub struct Reel {
    /// What stands in for a gateway's name.
    pub(super) title: String,
    pub(super) replay: Replay,
    pub(super) bundles: Vec<Listing>,
    pub(super) sensors: Sensors,
    pub(super) journal: Journal,
    /// The time spent playing.
    pub(super) busy: Duration,
    /// Why it stopped before its end.
    pub(super) failure: Option<String>,
}

impl Reel {
    /// `bundles` are those that the replay could choose from.
    pub fn new(title: String, replay: Replay, bundles: Vec<Listing>) -> Self {
        let sensors = Sensors::new(replay.directory());
        let (journal, busy) = Default::default();
        Self { title, replay, bundles, sensors, journal, busy, failure: None }
    }

    /// This reel, in an epoch that tells consumers to forget `before`.
    pub(super) fn after(mut self, before: &Self) -> Self {
        self.journal.epoch = before.journal.epoch + 1;
        self
    }

    pub(super) fn now(&self) -> Time {
        self.replay.now()
    }

    pub(super) fn length(&self) -> Span {
        self.replay.period().map_or(Span::ZERO, |period| *period.end() - *period.start())
    }

    /// From 0 to 1, which it reaches only when there is no more to play.
    pub(super) fn progress(&self) -> f64 {
        match self.replay.period() {
            Some(period) if self.failure.is_none() && self.now() < *period.end() => {
                let played = (self.now() - *period.start()).secs_f64();
                (played / self.length().secs_f64()).max(0.0)
            }
            _ => 1.0,
        }
    }

    /// Plays up to `until`, and says whether `allowed` ran out first.
    pub(super) fn play(&mut self, until: Time, allowed: Duration) -> bool {
        let began = Instant::now();
        let mut has_more = self.failure.is_none();
        while has_more && began.elapsed() < allowed {
            let sink = &mut |row, directory: &_| self.journal.record(row, directory);
            has_more = self.replay.step(until, sink).unwrap_or_else(|error| {
                tracing::error!("the replay has stopped: {error}");
                self.failure = Some(format!("the replay has stopped: {error}"));
                false
            });
            self.sensors.note(self.replay.fed());
        }
        self.busy += began.elapsed();
        self.journal.flush();
        has_more
    }

    pub(super) fn open(&mut self, stream: &Stream) -> Result<Lines, Problem> {
        let Stream::Results { name, restate } = stream else { return Err(views::read_only()) };
        views::check_name(name)?;
        let mut first = Vec::new();
        if *restate {
            let journal = &self.journal;
            self.replay
                .restate(&mut |row, directory| first.extend(journal.line(&row, None, directory)));
        }
        Ok(self.journal.watch(first))
    }
}
