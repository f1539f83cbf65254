//! `isotherm run`: a gateway, from its start to the signal that stops it.

use std::io::{self, IsTerminal};
use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use isotherm_node::api::{Backend, Excerpt, Problem};
use isotherm_node::http::{self, Access, Published, Server};
use isotherm_node::manifest::{Manifest, Secret};
use isotherm_node::{Node, Options};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

use super::history::InGateway;
use super::signals::{Signal, Signals};
use super::systemd;
use super::target::token_from_environment;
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
        // The node goes first, since it is what locks the state folder.
        let options = Options { replayer: Some(Arc::new(InGateway)), ..Options::new(self.base()) };
        let node = Node::start(manifest, options).map_err(in_manifest)?;
        let mut door = Door { folder, backend: node.backend(), open: None };
        let served = door.open(wanted).and_then(|()| self.serve(&node, &mut door, &mut signals));
        systemd::notify("STOPPING=1");
        let stopped = node.stop().map_err(Failure::other);
        stopped.and(served).inspect(|()| tracing::info!("stopped"))
    }

    fn base(&self) -> PathBuf {
        let file = std::path::absolute(&self.manifest).unwrap_or_else(|_| self.manifest.clone());
        file.parent().unwrap_or(&file).to_owned()
    }

    fn serve(&self, node: &Node, door: &mut Door, signals: &mut Signals) -> Outcome {
        systemd::notify("READY=1");
        systemd::feed_watchdog(node.backend())?;
        while node.is_alive() {
            match signals.next(PULSE) {
                Some(Signal::Stop) => return Ok(()),
                Some(Signal::Reload) => self.reload(node, door)?,
                None => {}
            }
        }
        Err(Failure::other("the gateway has stopped by itself; the log above says why"))
    }

    /// Fails only if the gateway is left with no API at all.
    fn reload(&self, node: &Node, door: &mut Door) -> Outcome {
        let file = self.manifest.display();
        let reloaded = Manifest::load(&self.manifest)
            .map_err(Problem::from)
            .and_then(|manifest| Ok((node.reload(manifest.clone())?, manifest)));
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
        Ok(())
    }
}

/// An excerpt could put a password in the log, so a mistake is placed by its line alone.
fn line_of(problem: &Problem) -> Option<String> {
    let Excerpt { text, place } = problem.excerpt.as_deref()?;
    Some(format!("line {}: ", text.get(..place.start)?.split('\n').count()))
}

/// What the manifest and the environment ask of the API.
#[derive(Clone, PartialEq)]
struct Wanted {
    address: SocketAddr,
    token: Option<String>,
}

impl Wanted {
    fn by(manifest: &Manifest) -> Outcome<Self> {
        let written = manifest.token.as_ref().map(Secret::expose).map(str::to_owned);
        Ok(Self { address: manifest.http, token: token_from_environment()?.or(written) })
    }
}

/// The way in to the node: its HTTP server, and the file that leads commands there.
struct Door {
    folder: PathBuf,
    backend: Arc<dyn Backend>,
    open: Option<(Wanted, Published, Server)>,
}

impl Door {
    fn open(&mut self, wanted: Wanted) -> Outcome {
        let stored = Access::read(&self.folder).map_err(Failure::other)?;
        let mut made = stored.and_then(|(access, _)| access.made_token);
        let token = match wanted.token.clone().or_else(|| made.clone()) {
            Some(token) => token,
            None => {
                let failed = |error| Failure::other(format!("cannot make a token: {error}"));
                made.insert(http::new_token().map_err(failed)?).clone()
            }
        };
        let server =
            Server::start(wanted.address, &token, self.backend.clone(), Default::default())
                .map_err(Failure::other)?;
        let access = Access::new(server.address(), token, made);
        let published = access.publish(&self.folder).map_err(Failure::other)?;
        announce(&access, &self.folder);
        if !wanted.address.ip().is_loopback() {
            tracing::warn!("the API is open to the network, and its token travels unencrypted");
        }
        self.open = Some((wanted, published, server));
        Ok(())
    }

    /// Closes first, since the new address may overlap the old.
    fn change(&mut self, wanted: Wanted) -> Outcome {
        let closed = self.open.take_if(|(old, ..)| *old != wanted).map(|(old, ..)| old);
        let Some(old) = closed else { return Ok(()) };
        self.open(wanted).or_else(|failure| {
            tracing::error!("the API keeps its old address and token: {failure}");
            self.open(old)
        })
    }
}

/// Only a terminal is shown the token: a log is kept, and read by others.
fn announce(Access { url, token, .. }: &Access, folder: &Path) {
    if io::stderr().is_terminal() {
        let token: String = url::form_urlencoded::byte_serialize(token.as_bytes()).collect();
        tracing::info!("the dashboard is at {url}/#token={token}");
    } else {
        let file = folder.join(Access::FILE);
        tracing::info!("the dashboard is at {url}/ and its token in {}", file.display());
    }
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
