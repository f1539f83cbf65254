//! An instance's log: its latest lines are kept for a fault, and a few go to the host's own log.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tracing::Level;

use crate::text::printable;

/// How many lines are kept.
const KEPT_LINES: usize = 32;
/// How many lines an instance may add to the host's log in each [`PERIOD`].
const FORWARDED_LINES: u64 = 20;
const PERIOD: Duration = Duration::from_secs(60);

/// The latest lines of one instance, or of all the instances of a bundle.
#[derive(Default)]
pub(super) struct Lines(Mutex<VecDeque<String>>);

impl Lines {
    pub(super) fn to_vec(&self) -> Vec<String> {
        self.lock().iter().cloned().collect()
    }

    fn push(&self, line: String) {
        let mut lines = self.lock();
        if lines.len() == KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(line);
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) struct Log {
    bundle: String,
    own: Lines,
    shared: Arc<Lines>,
    /// The latest error of the running call. If the call traps, this is its panic message.
    pub(super) last_error: Option<String>,
    period_start: Instant,
    lines_in_period: u64,
}

impl Log {
    /// `shared` also gets every line, and outlives the instance.
    pub(super) fn new(bundle: String, shared: Arc<Lines>) -> Self {
        let (own, period_start) = (Lines::default(), Instant::now());
        Self { bundle, own, shared, last_error: None, period_start, lines_in_period: 0 }
    }

    pub(super) fn write(&mut self, level: Level, message: &str) {
        let message = printable(message);
        self.forward(level, &message);
        let line = format!("{}: {message}", level.as_str().to_lowercase());
        self.shared.push(line.clone());
        self.own.push(line);
        if level == Level::ERROR {
            self.last_error = Some(message);
        }
    }

    pub(super) fn lines(&self) -> Vec<String> {
        self.own.to_vec()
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::MAX_LINE;

    #[test]
    fn only_the_latest_lines_are_kept() {
        let mut log = Log::new("near@1.0.0".into(), Arc::default());
        (0..KEPT_LINES).for_each(|n| log.write(Level::DEBUG, &n.to_string()));
        assert_eq!(log.lines()[0], "debug: 0");
        log.write(Level::WARN, "\x1b[2Jone\nmore");
        assert_eq!((log.lines().len(), log.lines()[0].as_str()), (KEPT_LINES, "debug: 1"));
        assert_eq!(log.lines()[KEPT_LINES - 1], "warn:  [2Jone more");
    }

    #[test]
    fn a_long_line_is_cut_between_characters() {
        let longest = "é".repeat(MAX_LINE / 2);
        assert_eq!(printable(&longest), longest);
        assert_eq!(printable(&format!("a{longest}")), format!("a{}…", &longest[2..]));
    }
}
