//! Frees what is kept of sensors that have gone. Only their names and places stay.

use super::{SensorHealth, Sensors};
use crate::engine::config::Timing;
use crate::overlay::Overlay;
use crate::{SensorId, Span};

/// The most silent sensors that only messages have named. Any other is never let go, so that an
/// outage cannot pass for an all-clear.
pub(in crate::engine) const MAX_SILENT: usize = 10_000;
const STRANGERS_EVERY: Span = Span::from_secs(60);

impl SensorHealth {
    /// The uptime at which it was last heard.
    fn last_heard(&self) -> Span {
        self.series.iter().map(|series| series.heard_at).max().unwrap_or_default()
    }
}

impl Sensors {
    /// Lets go of the sensors that are past their entry's `forget_after`, or past [`MAX_SILENT`].
    pub(in crate::engine) fn release_silent(&mut self, uptime: Span) -> Vec<SensorId> {
        let (mut released, mut silent) = (Vec::new(), Vec::new());
        for (sensor, entry, health) in self.own() {
            let config = &self.entries[entry].config;
            if !health.series.iter().all(|series| series.is_quiet)
                || !matches!(config.timing, Timing::Pushed { .. })
                || self.entries.is_listed(entry, self.directory.name(sensor))
            {
                continue;
            }
            let is_overdue =
                config.forget_after.is_some_and(|it| uptime - health.last_heard() > it);
            if is_overdue && !health.series.is_empty() && self.entries.obstacle(entry).is_none() {
                released.push(sensor);
            } else {
                let has_habit = health.series.iter().any(|series| series.period.is_some());
                silent.push((has_habit, health.last_heard(), sensor));
            }
        }
        if let excess @ 1.. = silent.len().saturating_sub(MAX_SILENT) {
            // Those that were heard only once go first.
            let (first, ..) = silent.select_nth_unstable(excess);
            released.extend(first.iter().map(|&(.., sensor)| sensor));
            self.crowded_out += excess as u64;
        }
        for sensor in &released {
            self.health[sensor.index()] = None;
            (self.own_count, self.changed) = (self.own_count - 1, true);
        }
        released
    }

    /// Now and then lets go of those that no gateway has had for `retention`, and says if it looked.
    pub(in crate::engine) fn release_strangers(
        &mut self,
        overlay: &Overlay,
        uptime: Span,
        retention: Span,
    ) -> bool {
        if uptime < self.next_release {
            return false;
        }
        self.next_release = uptime + STRANGERS_EVERY;
        for (sensor, health) in (0..).map(SensorId).zip(&mut self.health) {
            health.take_if(|it| {
                it.entry.is_none()
                    && uptime - it.last_heard() > retention
                    && overlay.owner(self.directory.name(sensor)).is_none()
            });
        }
        true
    }
}
