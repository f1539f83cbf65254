//! The other gateways that queries with ticks draw on, and how far each has delivered its readings.

use std::collections::BTreeMap;

use super::wire::{Note, Token};
use crate::engine::clock::Now;
use crate::engine::messages::MessageKind;
use crate::overlay::Overlay;
use crate::{Span, Time};

/// How long an answer is waited for before the question is put again.
pub(super) const RETRY: Span = Span::from_secs(5);
/// The pause between an answer and the next question, for a gateway whose clock is behind.
const PAUSE: Span = Span::from_millis(200);

pub(super) struct Peer {
    /// Its readings up to this time have all arrived.
    pub(super) delivered: Time,
    /// Whether it can run a share; none until it has answered.
    pub(super) is_able: Option<bool>,
    /// The uptime since which it has been out of reach.
    pub(super) absent_since: Option<Span>,
    /// Some tick waits for it.
    pub(super) is_awaited: bool,
    /// When it started, while it is in reach.
    pub(super) life: Option<Time>,
    /// The open question, and up to when this gateway's own readings were complete by then.
    asked: Option<(Token, Time)>,
    /// The uptime from which it may be asked.
    next_question: Span,
}

#[derive(Default)]
pub(in crate::engine) struct Peers {
    peers: BTreeMap<String, Peer>,
    last_token: Token,
}

impl Peers {
    pub(super) fn get(&mut self, node: &str, now: Now) -> &mut Peer {
        if !self.peers.contains_key(node) {
            let peer = Peer {
                delivered: Time::MIN,
                is_able: None,
                absent_since: Some(now.uptime),
                is_awaited: false,
                life: None,
                asked: None,
                next_question: now.uptime,
            };
            self.peers.insert(node.to_owned(), peer);
        }
        self.peers.get_mut(node).expect("it was just added")
    }

    /// A number that this gateway has not used, in this run or an earlier one.
    pub(super) fn token(&mut self, now: Time) -> Token {
        self.last_token = (self.last_token + 1).max((now.micros() / 1000).unsigned_abs());
        self.last_token
    }

    /// Looks at whether `node` can be reached, and says so.
    pub(super) fn survey(&mut self, node: &str, overlay: &Overlay, now: Now) -> bool {
        let (peer, life) = (self.get(node, now), overlay.life_of(node));
        if std::mem::replace(&mut peer.life, life) != life {
            (peer.asked, peer.next_question, peer.is_awaited) = (None, now.uptime, false);
            peer.absent_since = life.is_none().then_some(now.uptime);
        }
        life.is_some()
    }

    /// Forgets every mark, since more has been subscribed to than it covered.
    pub(in crate::engine) fn doubt_marks(&mut self, now: Now) {
        for peer in self.peers.values_mut() {
            (peer.delivered, peer.asked, peer.next_question) = (Time::MIN, None, now.uptime);
        }
    }

    /// Asks each gateway that is waited for. This one's readings are complete up to `own`.
    pub(in crate::engine) fn ask(&mut self, overlay: &mut Overlay, own: Time, now: Now) {
        let is_due = |peer: &Peer| {
            peer.is_awaited && peer.life.is_some() && peer.next_question <= now.uptime
        };
        let due = self.peers.iter().filter(|(_, peer)| is_due(peer)).map(|(node, _)| node.clone());
        for node in Vec::from_iter(due) {
            let token = self.token(now.time);
            let peer = self.get(&node, now);
            (peer.asked, peer.next_question) = (Some((token, own)), now.uptime + RETRY);
            peer.is_awaited = false;
            // What is lost is asked again.
            Note::Ask(token).send(overlay, &node).ok();
            if peer.is_able != Some(true) {
                MessageKind::Ping.send(overlay, &node, &[]).ok();
            }
        }
    }

    /// Takes the answer to a question: a mark or, from a gateway that knows none, only an echo. That
    /// comes behind its readings too, but says nothing of its clock. Says whether it is news that
    /// the gateway cannot run a share.
    pub(in crate::engine) fn hear(
        &mut self,
        node: &str,
        mark: Option<(Token, Time)>,
        now: Now,
    ) -> bool {
        let Some(peer) = self.peers.get_mut(node) else { return false };
        let before = peer.is_able;
        peer.is_able = peer.is_able.max(mark.map(|_| true));
        let answers = |asked: &mut (Token, Time)| {
            mark.map_or(peer.is_able != Some(true), |it| it.0 == asked.0)
        };
        if let Some((_, own)) = peer.asked.take_if(answers) {
            peer.delivered = peer.delivered.max(mark.map_or(own, |(_, time)| time));
            (peer.is_able, peer.is_awaited) = (Some(mark.is_some()), false);
            peer.next_question = now.uptime + PAUSE;
        }
        before.is_none() && peer.is_able == Some(false)
    }

    /// The uptime at which [`Self::ask`] next has something to do.
    pub(in crate::engine) fn deadline(&self) -> Option<Span> {
        let awaited = self.peers.values().filter(|peer| peer.is_awaited && peer.life.is_some());
        awaited.map(|peer| peer.next_question).min()
    }
}
