//! The operator's end: signs orders, and sees each through breaks in the links.

use std::io::Write;
use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use isotherm_bundles::SecretKey;
use serde::de::DeserializeOwned;

use super::backups::Handshake;
use super::left::SignedChange;
use super::uploads;
use super::wire::{
    Action, Answer, Body, Envelope, Nonce, Order, Page, Purpose, UploadId, unreadable, versioned,
};
use crate::api::{
    Packed, PendingChange, PendingState, Problem, ProblemKind, Relayed, Reply, Request, Status,
};
use crate::history::broken;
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

/// The size of the next chunk of something large.
pub(super) struct Chunks {
    pub(super) size: usize,
}

impl Default for Chunks {
    fn default() -> Self {
        Self { size: SMALLEST_CHUNK }
    }
}

impl Chunks {
    /// Notes how long the last one took.
    pub(super) fn note(&mut self, took: Duration) {
        let size = if took < QUICKLY { self.size * 2 } else { self.size / 2 };
        self.size = size.clamp(SMALLEST_CHUNK, LARGEST_CHUNK);
    }
}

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
        view(self.call(request))
    }

    /// Writes a backup of the gateway.
    pub fn back_up(&mut self, with_archive: bool, out: &mut dyn Write) -> Result<(), Problem> {
        match self {
            Self::Near(client) => client.back_up(with_archive, out),
            Self::Far(remote) => remote.back_up(with_archive, out),
        }
    }
}

fn view<T: DeserializeOwned>(reply: Reply) -> Result<T, Problem> {
    serde_json::from_value(reply?).map_err(|error| {
        Problem::new(ProblemKind::Failed, format!("its answer is not understood: {error}"))
    })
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
        let action = match Purpose::of(request) {
            (Purpose::Ask, json) => Action::Ask(String::from_utf8_lossy(&json).into_owned()),
            (purpose, contents) => Action::Deliver { upload: self.upload(&contents)?, purpose },
        };
        if request.is_read_only() { self.ask(&action) } else { self.change(action) }
    }

    /// Leaves a change with the gateway in between, until this one can be reached.
    pub(super) fn leave(&self, request: &Request) -> Reply {
        let Status { now, .. } = view(self.relay.call(&Request::Status))?;
        let change = SignedChange::new((&self.node, request), now, &self.key)?;
        self.relay.call(&Request::Leave { change: Packed(versioned(&change).into()) })
    }

    /// Whether a change waits for it, which a new one must not overtake.
    pub(super) fn is_awaited(&self) -> Result<bool, Problem> {
        let all: Vec<PendingChange> = view(self.relay.call(&Request::Pending))?;
        Ok(all.iter().any(|it| it.node == self.node && it.state == PendingState::Waiting))
    }

    fn back_up(&mut self, with_archive: bool, out: &mut dyn Write) -> Result<(), Problem> {
        let handshake = Handshake::new()?;
        let key = handshake.public.clone();
        let theirs: Packed = self.ask(&Action::Backup { key: key.clone(), with_archive })?;
        let (cipher, mut chunks, mut offset) = (handshake.agree(&theirs.0)?, Chunks::default(), 0);
        loop {
            let (most, began) = (chunks.size as u64, Instant::now());
            let sealed: Packed = self.ask(&Action::Fetch { key: key.clone(), offset, most })?;
            let piece = cipher.open(offset, sealed.0.into())?;
            if piece.is_empty() {
                return Ok(());
            }
            out.write_all(&piece).map_err(broken)?;
            offset += piece.len() as u64;
            chunks.note(began.elapsed());
        }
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
        let (mut offset, mut chunks) = (0, Chunks::default());
        loop {
            let (end, start) = (contents.len().min(offset + chunks.size), Instant::now());
            let bytes = contents[offset..end].to_vec();
            let held: usize = self.ask(&Action::Chunk { upload, offset: offset as u64, bytes })?;
            if held > end {
                (self.observer)(Progress::Resumed(held as u64));
            }
            (self.observer)(Progress::Sent { held: held as u64, total: contents.len() as u64 });
            if held >= contents.len() {
                return Ok(upload);
            }
            chunks.note(start.elapsed());
            offset = held;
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
            Ok(_) | Err(_) => {}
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
