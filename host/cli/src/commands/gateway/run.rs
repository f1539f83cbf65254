//! `isotherm run`: a gateway, from its start to the signal that stops it.

use std::io::{self, IsTerminal};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use isotherm_node::api::{Excerpt, Problem};
use isotherm_node::manifest::Manifest;
use isotherm_node::{Node, Options};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::door::{Door, Wanted};
use super::history::InGateway;
use super::signals::{Signal, Signals};
use super::systemd;
use crate::commands::read_text;
use crate::failure::{Failure, Outcome};

/// How soon the death of the node is noticed.
const PULSE: Duration = Duration::from_millis(500);

#[derive(clap::Args)]
#[command(after_help = "SIGHUP reloads the manifest; SIGTERM and Ctrl-C stop cleanly.\n\
    ISOTHERM_TOKEN sets the API's token, and ISOTHERM_LOG=debug says more.")]
pub(crate) struct Args {
    /// The node manifest
    manifest: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        log_to_stderr("info")?;
        let mut signals = Signals::for_daemon()?;
        let source = self.manifest.display().to_string();
        let in_manifest = |problem| Failure::of_problem(&source, problem);
        let manifest = Manifest::load(&self.manifest).map_err(|error| in_manifest(error.into()))?;
        let (wanted, folder) = (Wanted::by(&manifest)?, manifest.data.clone());
        let text = manifest.text().clone();
        // The node goes first, since it is what locks the state folder.
        let options = Options { replayer: Some(Arc::new(InGateway)), ..Options::new(self.base()) };
        let node = Node::start(manifest, options).map_err(in_manifest)?;
        let mut door = Door::new(folder, node.backend());
        let served =
            door.open(wanted).and_then(|()| self.serve(&node, text, &mut door, &mut signals));
        systemd::notify("STOPPING=1");
        let stopped = node.stop().map_err(Failure::other);
        stopped.and(served).inspect(|()| tracing::info!("stopped"))
    }

    fn base(&self) -> PathBuf {
        let file = std::path::absolute(&self.manifest).unwrap_or_else(|_| self.manifest.clone());
        file.parent().unwrap_or(&file).to_owned()
    }

    /// `text` is that of the manifest file, as the node has it.
    fn serve(
        &self,
        node: &Node,
        mut text: Arc<str>,
        door: &mut Door,
        signals: &mut Signals,
    ) -> Outcome {
        systemd::notify("READY=1");
        systemd::feed_watchdog(node.backend())?;
        let mut compared: Option<SystemTime> = None;
        while node.is_alive() {
            match signals.next(PULSE) {
                Some(Signal::Stop) => return Ok(()),
                Some(Signal::Reload) => {
                    (text, compared) = (self.reload(node, door)?.unwrap_or(text), None)
                }
                None => {}
            }
            let saved = self
                .manifest
                .metadata()
                .ok()
                .filter(|it| it.is_file())
                .and_then(|it| it.modified().ok());
            if std::mem::replace(&mut compared, saved) != saved {
                node.note_edit(read_text(&self.manifest).is_ok_and(|now| now != *text));
            }
        }
        Err(Failure::other("the gateway has stopped by itself; the log above says why"))
    }

    /// Gives the file's text if the node has taken it. Fails only if that is left with no API at all.
    fn reload(&self, node: &Node, door: &mut Door) -> Outcome<Option<Arc<str>>> {
        let file = self.manifest.display();
        let reloaded = Manifest::load(&self.manifest)
            .map_err(Problem::from)
            .and_then(|manifest| Ok((node.reload(manifest.clone())?, manifest)));
        let text = reloaded.as_ref().ok().map(|(_, manifest)| manifest.text().clone());
        let failure = match reloaded {
            Ok((done, manifest)) => {
                door.change(Wanted::by(&manifest)?)?;
                done.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
                None
            }
            Err(problem) if problem.is_input() => {
                let line = line_of(&problem).unwrap_or_default();
                Some(format!("{file} is not applied, and the old set-up stays: {line}{problem}"))
            }
            Err(problem) => Some(format!("reloading {file} failed: {problem}")),
        };
        node.note_reload(failure.clone());
        match failure {
            Some(failure) => tracing::error!("{failure}"),
            None => tracing::info!("{file} is in force"),
        }
        Ok(text)
    }
}

/// An excerpt could put a password in the log, so a mistake is placed by its line alone.
fn line_of(problem: &Problem) -> Option<String> {
    let Excerpt { text, place } = problem.excerpt.as_deref()?;
    Some(format!("line {}: ", text.get(..place.start)?.split('\n').count()))
}

/// `ISOTHERM_LOG` is a level for Isotherm's own messages, or a list like `warn,mqtt5=debug`.
pub(crate) fn log_to_stderr(usual_level: &str) -> Outcome {
    let wanted = std::env::var("ISOTHERM_LOG").ok().filter(|wanted| !wanted.is_empty());
    let filter = match wanted.as_deref().unwrap_or(usual_level) {
        list if list.contains('=') => list.parse::<Targets>(),
        level => format!("error,isotherm={level}").parse(),
    };
    let filter = filter.map_err(|error| Failure::input(format!("ISOTHERM_LOG: {error}")))?;
    let lines = tracing_subscriber::fmt::layer()
        .with_writer(io::stderr)
        .with_ansi(io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none())
        .with_target(false)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines).with(filter).try_init().map_err(Failure::other)
}
