//! Stands between a command and its gateway, where it can see and lose what is relayed.

use std::future::{Future, ready};
use std::pin::Pin;
use std::process::Command;
use std::sync::{Arc, Mutex};

use isotherm_demo::Routes;
use isotherm_node::api::{
    Backend, Lines, Packed, Problem, ProblemKind, Request, Stream, Written, write,
};
use isotherm_node::http::{Client, Server};

use crate::gateway::harness::Node;

const TOKEN: &str = "tap";

type Script = Box<dyn Fn(&[u8]) -> Fate + Send + Sync>;
type Later<T> = Pin<Box<dyn Future<Output = T> + Send>>;

/// What becomes of an envelope.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Fate {
    Passes,
    IsLost,
    LosesItsAnswer,
}

pub(super) struct Tap {
    server: Server,
    inner: Arc<Inner>,
}

struct Inner {
    gateway: Client,
    fate: Script,
    seen: Mutex<Vec<Packed>>,
}

impl Tap {
    pub(super) fn new(
        gateway: &Node,
        fate: impl Fn(&[u8]) -> Fate + Send + Sync + 'static,
    ) -> Self {
        let (gateway, fate) = (gateway.client(), Box::new(fate));
        let inner = Arc::new(Inner { gateway, fate, seen: Mutex::default() });
        let server = Server::start(([127, 0, 0, 1], 0).into(), TOKEN, inner.clone(), Routes::new());
        Self { server: server.unwrap(), inner }
    }

    /// Sends a command this way.
    pub(super) fn divert(&self, mut command: Command) -> Command {
        command.env("ISOTHERM_URL", self.server.address().to_string()).env("ISOTHERM_TOKEN", TOKEN);
        command
    }

    /// The envelopes so far that hold `text`.
    pub(super) fn seen(&self, text: &str) -> Vec<Packed> {
        let seen = self.inner.seen.lock().unwrap();
        seen.iter().filter(|envelope| holds(&envelope.0, text)).cloned().collect()
    }
}

pub(super) fn holds(envelope: &[u8], text: &str) -> bool {
    String::from_utf8_lossy(envelope).contains(text)
}

impl Backend for Inner {
    fn call(&self, request: Request) -> Later<Written> {
        let mut fate = Fate::Passes;
        if let Request::Relay { envelope, .. } | Request::Leave { change: envelope } = &request {
            self.seen.lock().unwrap().push(envelope.clone());
            fate = (self.fate)(&envelope.0);
        }
        let reply = (fate != Fate::IsLost).then(|| self.gateway.call(&request));
        let lost = Err(Problem::new(ProblemKind::Unavailable, "the link broke"));
        Box::pin(ready(reply.filter(|_| fate == Fate::Passes).unwrap_or(lost).and_then(write)))
    }

    fn open(&self, _: Stream) -> Later<Result<Lines, Problem>> {
        unreachable!("no stream crosses a link")
    }
}
