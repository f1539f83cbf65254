//! A progress bar on standard error, which only a terminal shows.

use std::io::{self, Write};
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};
use isotherm_core::Time;

const STEPS: u64 = 1000;
/// A run shorter than this needs no bar.
const DELAY: Duration = Duration::from_millis(250);

pub(crate) struct Progress {
    bar: ProgressBar,
    hidden_since: Option<Instant>,
}

impl Progress {
    pub(crate) fn new() -> Self {
        let style = ProgressStyle::with_template("{msg:9} {wide_bar} {percent:>3}%");
        let bar = ProgressBar::with_draw_target(Some(STEPS), ProgressDrawTarget::hidden())
            .with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
            .with_finish(ProgressFinish::AndClear);
        Self { bar, hidden_since: Some(Instant::now()) }
    }

    pub(crate) fn show(&mut self, task: &'static str, share: f64) {
        if self.hidden_since.take_if(|since| since.elapsed() > DELAY).is_some() {
            self.bar.set_draw_target(ProgressDrawTarget::stderr());
        }
        self.bar.set_message(task);
        self.bar.set_position((share * STEPS as f64) as u64);
    }

    /// Shows how far `time` is through `period`.
    pub(crate) fn show_time(
        &mut self,
        task: &'static str,
        time: Time,
        period: Option<&RangeInclusive<Time>>,
    ) {
        if let Some((&first, &last)) = period.map(|period| (period.start(), period.end())) {
            self.show(task, (time.min(last) - first).secs_f64() / (last - first).secs_f64());
        }
    }

    /// Standard output, with the bar kept out of its way.
    pub(crate) fn stdout(&self) -> impl Write + use<> {
        Beside(self.bar.clone())
    }
}

struct Beside(ProgressBar);

impl Write for Beside {
    fn write(&mut self, lines: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stdout().write_all(lines)).map(|()| lines.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        io::stdout().flush()
    }
}
