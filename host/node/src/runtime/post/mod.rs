//! Direct messages between gateways. The first byte of each says what kind it is.

mod errands;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use isotherm_core::overlay::{DirectMessage, SendError};
use tokio::sync::{mpsc, oneshot};

use super::Gateway;
use crate::api::{Problem, ProblemKind};
use crate::control::remote::{Delivery, MAX_ENVELOPE, Sender};

/// The most relayed commands that wait for their answers.
const MAX_AWAITED: usize = 64;
/// The most commands for this gateway that wait to be checked.
const MAX_DELIVERIES: usize = 32;
/// For how long a refusal is listed among the problems.
const REFUSAL_LIFE: Duration = Duration::from_secs(300);

/// The numbers are part of the wire format.
#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// The paces that a neighbour wants.
    Lease = 1,
    /// An id of eight bytes, and an envelope from an operator.
    Command = 2,
    /// The id of a command, and its answer.
    Answer = 3,
    /// Asks for an echo.
    Ping = 4,
    Echo = 5,
}

impl Kind {
    const ALL: [Self; 5] = [Self::Lease, Self::Command, Self::Answer, Self::Ping, Self::Echo];
}

#[derive(Default)]
pub(super) struct Post {
    awaited: HashMap<[u8; 8], oneshot::Sender<Vec<u8>>>,
    deliveries: Option<mpsc::Sender<Delivery>>,
    last_echo: Option<(String, Instant)>,
    last_refusal: Option<(String, Instant)>,
    /// Commands that proved no right to be carried out.
    pub(super) refused: u64,
    /// Commands that were too large, or came faster than they are checked.
    pub(super) unheard: u64,
}

impl Post {
    pub(super) fn problem(&self) -> Option<String> {
        let (reason, _) = self.last_refusal.as_ref().filter(|it| it.1.elapsed() < REFUSAL_LIFE)?;
        Some(format!("a command from afar was refused: {reason}"))
    }
}

fn undeliverable(error: SendError) -> Problem {
    let is_unknown = matches!(error, SendError::Unknown(_));
    let kind = if is_unknown { ProblemKind::NotFound } else { ProblemKind::Unavailable };
    Problem::new(kind, error).with_help("`isotherm node list` shows the site")
}

impl Gateway {
    pub(super) fn post(&mut self, to: &str, kind: Kind, payload: &[u8]) -> Result<(), SendError> {
        self.links.overlay.send(to, [&[kind as u8], payload].concat())
    }

    /// A kind that this release does not know is passed over.
    pub(super) fn open_message(&mut self, DirectMessage { from, payload }: DirectMessage) {
        let Some((&kind, payload)) = payload.split_first() else { return };
        let kind = Kind::ALL.into_iter().find(|&it| it as u8 == kind);
        match (kind, payload.split_first_chunk()) {
            (Some(Kind::Lease), _) => self.accept_lease(&from, payload),
            (Some(Kind::Command), Some((&id, envelope))) => {
                self.deliver(Sender { gateway: from, id }, envelope);
            }
            (Some(Kind::Answer), Some((id, answer))) => {
                self.links.post.awaited.remove(id).map(|waiter| waiter.send(answer.to_vec()));
            }
            (Some(Kind::Ping), _) => drop(self.post(&from, Kind::Echo, &[])),
            (Some(Kind::Echo), _) => self.links.post.last_echo = Some((from, Instant::now())),
            _ => {}
        }
    }

    /// Sends an operator's envelope to its target, and gives the answer to come.
    pub(crate) fn relay(
        &mut self,
        to: &str,
        envelope: &[u8],
    ) -> Result<oneshot::Receiver<Vec<u8>>, Problem> {
        let awaited = &mut self.links.post.awaited;
        awaited.retain(|_, waiter| !waiter.is_closed());
        if awaited.len() >= MAX_AWAITED {
            let message = format!("{MAX_AWAITED} commands are already being relayed");
            return Err(Problem::new(ProblemKind::Unavailable, message));
        }
        let id = getrandom::u64().map_err(|error| Problem::new(ProblemKind::Failed, error))?;
        let id = id.to_le_bytes();
        self.post(to, Kind::Command, &[&id, envelope].concat()).map_err(undeliverable)?;
        let (waiter, answer) = oneshot::channel();
        self.links.post.awaited.insert(id, waiter);
        Ok(answer)
    }

    /// Fails if a direct message could not reach `node` now.
    pub(crate) fn check_reach(&self, node: &str) -> Result<(), Problem> {
        match self.links.overlay.nodes().iter().any(|it| it.name == node && it.reachable) {
            true => Ok(()),
            false => Err(undeliverable(SendError::Unreachable(node.to_owned()))),
        }
    }

    /// The commands that come for this gateway from now on.
    pub(crate) fn deliveries(&mut self) -> mpsc::Receiver<Delivery> {
        let (sender, deliveries) = mpsc::channel(MAX_DELIVERIES);
        self.links.post.deliveries = Some(sender);
        deliveries
    }

    fn deliver(&mut self, sender: Sender, envelope: &[u8]) {
        let post = &mut self.links.post;
        let deliveries = post.deliveries.as_ref().filter(|_| envelope.len() <= MAX_ENVELOPE);
        match deliveries.and_then(|deliveries| deliveries.try_reserve().ok()) {
            Some(room) => {
                let trust = self.setup.trust.clone();
                room.send(Delivery { sender, envelope: envelope.to_vec(), trust });
            }
            None => post.unheard += 1,
        }
    }

    pub(crate) fn answer(&mut self, to: &Sender, answer: &[u8]) -> Result<(), SendError> {
        self.post(&to.gateway, Kind::Answer, &[&to.id, answer].concat())
    }

    pub(crate) fn note_refusal(&mut self, reason: String) {
        self.links.post.refused += 1;
        self.links.post.last_refusal = Some((reason, Instant::now()));
    }

    /// Whether `node` has sent an echo since that instant. If not, it is asked for one.
    pub(crate) fn sound(&mut self, node: &str, since: Instant) -> bool {
        let echo = self.links.post.last_echo.as_ref();
        let is_heard = echo.is_some_and(|(from, at)| from == node && since <= *at);
        if !is_heard {
            self.post(node, Kind::Ping, &[]).ok();
        }
        is_heard
    }
}
