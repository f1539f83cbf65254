//! One gateway that a command is meant for, near or far.

use std::sync::Arc;

use indicatif::{HumanBytes, ProgressBar, ProgressFinish, ProgressStyle};
use isotherm_bundles::SecretKey;
use isotherm_node::api::{Problem, ProblemKind, Reply, Request};
use isotherm_node::http::Client;
use isotherm_node::remote::{Progress, Remote};
use serde::de::DeserializeOwned;

use crate::commands::gateway::note;
use crate::terminal;

/// Where no bar can be drawn, a transfer is told in this many lines at most.
const STEPS: u64 = 10;

pub(in super::super) struct Station {
    pub(in super::super) name: String,
    pub(super) way: Way,
}

pub(super) enum Way {
    /// The gateway that the command talks to, where the token is enough.
    Near(Arc<Client>),
    Far(Remote),
}

impl Station {
    pub(super) fn near(name: String, client: Arc<Client>) -> Self {
        Self { name, way: Way::Near(client) }
    }

    pub(super) fn far(name: String, relay: Arc<Client>, key: Arc<SecretKey>) -> Self {
        let mut meter = Meter { name: terminal::line(&name), bar: None, steps: 0 };
        let remote = Remote::new(relay, &name, key).observed(move |it| meter.show(it));
        Self { name, way: Way::Far(remote) }
    }

    pub(super) fn call(&mut self, request: &Request) -> Reply {
        match &mut self.way {
            Way::Near(client) => client.call(request),
            Way::Far(remote) => remote.call(request),
        }
    }

    pub(super) fn view<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Problem> {
        serde_json::from_value(self.call(request)?).map_err(|error| {
            Problem::new(ProblemKind::Failed, format!("its answer is not understood: {error}"))
        })
    }
}

/// Shows a transfer: as a bar on a terminal, and otherwise as a few lines.
struct Meter {
    name: String,
    bar: Option<ProgressBar>,
    steps: u64,
}

impl Meter {
    fn show(&mut self, progress: Progress) {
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
