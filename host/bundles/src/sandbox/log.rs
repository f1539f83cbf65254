//! An instance's log: its latest lines are kept for a fault, and a few go to the host's own log.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use tracing::Level;

use crate::text::printable;

/// How many lines are kept.
pub(super) const KEPT_LINES: usize = 32;
/// How many lines an instance may add to the host's log in each [`PERIOD`].
const FORWARDED_LINES: u64 = 20;
const PERIOD: Duration = Duration::from_secs(60);

pub(super) struct Log {
    bundle: String,
    lines: VecDeque<String>,
    /// The latest error of the running call. If the call traps, this is its panic message.
    pub(super) last_error: Option<String>,
    period_start: Instant,
    lines_in_period: u64,
}

impl Log {
    pub(super) fn new(bundle: String) -> Self {
        let (lines, period_start) = (VecDeque::new(), Instant::now());
        Self { bundle, lines, last_error: None, period_start, lines_in_period: 0 }
    }

    pub(super) fn write(&mut self, level: Level, message: &str) {
        let message = printable(message);
        self.forward(level, &message);
        if self.lines.len() == KEPT_LINES {
            self.lines.pop_front();
        }
        self.lines.push_back(format!("{}: {message}", level.as_str().to_lowercase()));
        if level == Level::ERROR {
            self.last_error = Some(message);
        }
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.lines.iter().cloned().collect()
    }

    fn forward(&mut self, level: Level, message: &str) {
        let bundle = &self.bundle;
        if self.period_start.elapsed() >= PERIOD {
            if let skipped @ 1.. = self.lines_in_period.saturating_sub(FORWARDED_LINES) {
                tracing::info!("{bundle}: {skipped} more lines were not shown");
            }
            (self.period_start, self.lines_in_period) = (Instant::now(), 0);
        }
        self.lines_in_period += 1;
        match level {
            _ if self.lines_in_period > FORWARDED_LINES => {}
            Level::ERROR | Level::WARN => tracing::warn!("{bundle}: {message}"),
            Level::INFO => tracing::info!("{bundle}: {message}"),
            _ => tracing::debug!("{bundle}: {message}"),
        }
    }
}
