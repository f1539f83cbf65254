//! The operator's end: signs orders, and sees each through breaks in the links.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use isotherm_bundles::SecretKey;
use serde::de::DeserializeOwned;
use serde_json::json;

use super::uploads;
use super::wire::{
    Action, Answer, Body, Envelope, Nonce, Order, Page, Purpose, UploadId, unreadable,
};
use crate::api::{Packed, Problem, ProblemKind, Relayed, Reply, Request};
use crate::http::Client;

/// How long a gateway that has answered before is tried for.
const PATIENCE: Duration = Duration::from_secs(120);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// A challenge older than this is not used, though it may still hold.
const FRESH_FOR: Duration = Duration::from_secs(20);
/// Chunks grow between these sizes while they cross quickly, so that a thin link is never held long.
const SMALLEST_CHUNK: usize = 8 << 10;
const LARGEST_CHUNK: usize = 128 << 10;
const QUICKLY: Duration = Duration::from_secs(1);

/// What happens while a request takes its time.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Progress<'a> {
    /// The gateway holds so many bytes of a bundle or manifest.
    #[expect(missing_docs, reason = "the variant says it all")]
    Sent { held: u64, total: u64 },
    /// It already held so many from an earlier attempt.
    Resumed(u64),
    /// It has stopped answering, and is being tried again.
    Interrupted(&'a Problem),
}

/// The way to one gateway of a site.
pub enum Route {
    /// It is the one that is talked to, where the token is enough.
    Near(Arc<Client>),
    /// It is reached through that one.
    Far(Remote),
}

impl Route {
    pub(super) fn call(&mut self, request: &Request) -> Reply {
        match self {
            Self::Near(client) => client.call(request),
            Self::Far(remote) => remote.call(request),
        }
    }

    pub(super) fn view<T: DeserializeOwned>(&mut self, request: &Request) -> Result<T, Problem> {
        serde_json::from_value(self.call(request)?).map_err(|error| {
            Problem::new(ProblemKind::Failed, format!("its answer is not understood: {error}"))
        })
    }
}

/// A blocking client of one gateway, through another.
pub struct Remote {
    relay: Arc<Client>,
    node: String,
    key: Arc<SecretKey>,
    observer: Box<dyn FnMut(Progress) + Send>,
    /// The latest, and when it came. There is none until the gateway has answered.
    challenge: Option<(Nonce, Instant)>,
}

impl Remote {
    /// For the gateway called `node`, which has to trust `key`.
    pub fn new(relay: Arc<Client>, node: &str, key: Arc<SecretKey>) -> Self {
        Self { relay, node: node.to_owned(), key, observer: Box::new(|_| {}), challenge: None }
    }

    /// This client, telling `observer` how it is getting on.
    #[must_use]
    pub fn observed(self, observer: impl FnMut(Progress) + Send + 'static) -> Self {
        Self { observer: Box::new(observer), ..self }
    }

    /// Asks, and waits for the answer. A change is made at most once, whatever is lost on the way.
    pub fn call(&mut self, request: &Request) -> Reply {
        let (contents, purpose) = match request {
            Request::Install { packed, grants } => (&*packed.0, Purpose::Install(grants.clone())),
            Request::Update { packed, grants } => (&*packed.0, Purpose::Update(grants.clone())),
            Request::Apply { manifest } => (manifest.as_bytes(), Purpose::Apply),
            _ => {
                let action = Action::Ask(json!(request).to_string());
                return if request.is_read_only() {
                    self.ask(&action)
                } else {
                    self.change(action)
                };
            }
        };
        let upload = self.upload(contents)?;
        self.change(Action::Deliver { upload, purpose })
    }

    /// A query's results with a `seq` above `after`, or else only where they have got to. With
    /// `restate`, the page has its live pairs or phenomena instead.
    pub fn follow(
        &mut self,
        query: &str,
        after: Option<u64>,
        restate: bool,
    ) -> Result<Page, Problem> {
        self.ask(&Action::Follow { query: query.to_owned(), after, restate })
    }

    fn upload(&mut self, contents: &[u8]) -> Result<UploadId, Problem> {
        let upload = uploads::id_of(contents);
        let (mut offset, mut size) = (0, SMALLEST_CHUNK);
        loop {
            let (end, start) = (contents.len().min(offset + size), Instant::now());
            let bytes = contents[offset..end].to_vec();
            let held: usize = self.ask(&Action::Chunk { upload, offset: offset as u64, bytes })?;
            if held > end {
                (self.observer)(Progress::Resumed(held as u64));
            }
            (self.observer)(Progress::Sent { held: held as u64, total: contents.len() as u64 });
            if held >= contents.len() {
                return Ok(upload);
            }
            size = if start.elapsed() < QUICKLY { size * 2 } else { size / 2 };
            (offset, size) = (held, size.clamp(SMALLEST_CHUNK, LARGEST_CHUNK));
        }
    }

    /// The order is signed only once, since a second would be a second change. If its answer is
    /// slow or lost, the gateway is asked what became of it.
    fn change(&mut self, action: Action) -> Reply {
        let challenge = self.persist(Self::greet)?;
        let (node, ticket) = (self.node.clone(), Nonce::new()?);
        match self.exchange(&Order { node, challenge, ticket, action }.signed(&self.key)) {
            Ok(Body::Reply(reply)) => return reply,
            Err(problem) if problem.kind != ProblemKind::Unavailable => return Err(problem),
            Ok(Body::Working | Body::Stale) | Err(_) => {}
        }
        loop {
            let body = self.persist(|remote| remote.order(&Action::Outcome(ticket)));
            let help = "the change may have been made; look once the gateway is back";
            if let Body::Reply(reply) = body.map_err(|problem| problem.with_help(help))? {
                return reply;
            }
        }
    }

    /// For an action that does no harm if it is repeated.
    fn ask<T: DeserializeOwned>(&mut self, action: &Action) -> Result<T, Problem> {
        let Body::Reply(reply) = self.persist(|remote| remote.order(action))? else {
            return Err(unreadable("answer"));
        };
        serde_json::from_value(reply?).map_err(|_| unreadable("answer"))
    }

    /// A gateway that has never answered is not waited for.
    fn persist<T>(
        &mut self,
        attempt: impl Fn(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let mut give_up = None;
        loop {
            let problem = match attempt(self) {
                Err(it) if it.kind == ProblemKind::Unavailable && self.challenge.is_some() => it,
                outcome => return outcome,
            };
            if give_up.is_none() {
                (self.observer)(Progress::Interrupted(&problem));
            }
            if *give_up.get_or_insert(Instant::now() + PATIENCE) <= Instant::now() {
                return Err(problem);
            }
            sleep(RETRY_AFTER);
        }
    }

    fn order(&mut self, action: &Action) -> Result<Body, Problem> {
        let challenge = match self.challenge {
            Some((challenge, came)) if came.elapsed() < FRESH_FOR => challenge,
            _ => self.greet()?,
        };
        let (node, ticket, action) = (self.node.clone(), Nonce::new()?, action.clone());
        match self.exchange(&Order { node, challenge, ticket, action }.signed(&self.key))? {
            Body::Stale => {
                let message = format!("the gateway `{}` has restarted", self.node);
                Err(Problem::new(ProblemKind::Unavailable, message))
            }
            body => Ok(body),
        }
    }

    /// Fetches a challenge.
    fn greet(&mut self) -> Result<Nonce, Problem> {
        match (self.exchange(&Envelope::Hello)?, self.challenge) {
            (Body::Reply(Err(problem)), _) => Err(problem),
            (_, Some((challenge, _))) => Ok(challenge),
            (_, None) => Err(unreadable("answer")),
        }
    }

    fn exchange(&mut self, envelope: &Envelope) -> Result<Body, Problem> {
        let envelope = Packed(envelope.encode().into());
        let relayed = self.relay.call(&Request::Relay { node: self.node.clone(), envelope })?;
        let Relayed { answer } =
            serde_json::from_value(relayed).map_err(|_| unreadable("answer"))?;
        let Answer { challenge, body } = Answer::decode(&answer.0)?;
        self.challenge = challenge.map(|it| (it, Instant::now())).or(self.challenge);
        Ok(body)
    }
}
