//! Shows a transfer to a far gateway: as a bar on a terminal, and otherwise as a few lines.

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use isotherm_node::remote::Progress;

use crate::commands::gateway::note;
use crate::terminal;

/// Where no bar can be drawn, a transfer is told in this many lines at most.
const STEPS: u64 = 10;

pub(super) struct Meter {
    name: String,
    bar: Option<ProgressBar>,
    steps: u64,
}

impl Meter {
    pub(super) fn new(node: &str) -> Self {
        Self { name: terminal::line(node), bar: None, steps: 0 }
    }

    pub(super) fn show(&mut self, progress: Progress) {
        match progress {
            Progress::Sent { held, total } if held < total => self.advance(held, total),
            Progress::Sent { total, .. } if self.bar.is_some() => {
                self.bar = None;
                self.say(&format!("sent {}", HumanBytes(total)));
            }
            Progress::Resumed(held) => self.say(&format!("resuming after {}", HumanBytes(held))),
            Progress::Interrupted(problem) => {
                self.say(&format!("{}; trying again", problem.message));
            }
            _ => {}
        }
    }

    fn advance(&mut self, held: u64, total: u64) {
        let bar = self.bar.get_or_insert_with(|| {
            let style = ProgressStyle::with_template("{prefix} {wide_bar} {bytes}/{total_bytes}");
            ProgressBar::new(total)
                .with_style(style.expect("the template is fixed"))
                .with_prefix(self.name.clone())
                .with_finish(ProgressFinish::AndClear)
        });
        bar.set_position(held);
        let steps = held * STEPS / total;
        if bar.is_hidden() && std::mem::replace(&mut self.steps, steps) < steps {
            self.say(&format!("sent {} of {}", HumanBytes(held), HumanBytes(total)));
        }
    }

    fn say(&self, text: &str) {
        let say = || note(&format!("{}: {text}", self.name));
        self.bar.as_ref().map_or_else(say, |bar| bar.suspend(say));
    }
}
