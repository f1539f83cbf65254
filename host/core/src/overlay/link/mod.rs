//! A reliable link to one neighbour, over a transport that promises nothing.
//!
//! A pair of sessions, one for each end, has an ordered stream each way, and in version 2 a second
//! one for what is urgent. There are two acknowledgements: `received` moves a stream along at once,
//! and `committed` lets readings leave the spool. When either end starts a new session, the streams
//! begin again with what is spooled.

mod frame;
mod pipe;
mod progress;
mod stream;
mod uncommitted;

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use self::frame::{BatchId, Extras};
pub(super) use self::frame::{Frame, Session};
use self::pipe::{Pipe, SHORTEST_TIMEOUT};
pub(super) use self::progress::Progress;
use self::stream::{Received, Receiver, Sender};
pub(super) use self::uncommitted::{StoredBatch, Uncommitted};
use super::message::first_release;
use super::{Pace, Traffic, Urgency};
use crate::{Span, Time};

const MISSED_HEARTBEATS: f64 = 4.0;
/// A neighbour cannot ask for a quicker one.
const SHORTEST_HEARTBEAT: Span = Span::from_millis(100);
/// How long a gateway stands back when another of its name takes its place.
const STAND_BACK: Span = Span::from_secs(30);
const CLOCK_SAMPLES: usize = 8;

/// What lets two ends go on where they were, though one has been stopped.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(super) struct Memory {
    /// The neighbour's session that has been given readings.
    given_to: Session,
    /// The earlier session of this end that the neighbour knows, of which nothing has been lost.
    continues: Session,
}

/// What a frame means beyond the messages in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum News {
    None,
    /// The streams have begun again. The neighbour may have lost the readings that it was given.
    Reset {
        has_forgotten: bool,
    },
    /// Another gateway has this one's name.
    Displaced,
    /// Two gateways have the neighbour's name.
    Twins,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum State {
    Down,
    /// Up, with a backlog from the neighbour that ends at this segment, once that is known.
    CatchingUp(Option<u64>),
    Current,
}

#[derive(Debug, Default)]
struct Stream {
    sender: Sender,
    receiver: Receiver,
}

#[derive(Debug)]
pub(super) struct Link {
    session: Session,
    peer: Session,
    pub(super) memory: Memory,
    /// The neighbour has answered this session.
    answered: bool,
    displaced_until: Option<Time>,
    state: State,
    /// The newest version that this end speaks, and the newest that both do.
    newest: u8,
    version: u8,
    ordered: Stream,
    urgent: Stream,
    pipe: Pipe,
    pub(super) uncommitted: Uncommitted,
    /// Direct messages that are to go behind the readings and the update of this turn.
    held: Vec<Vec<u8>>,
    pub(super) progress: Progress,
    /// What this end asks for if it is the child, and what the other does if that is.
    own_pace: Option<Pace>,
    peer_pace: Option<Pace>,
    /// The pause between frames while the link is down, which grows to a heartbeat.
    probe: Span,
    pub(super) heard: Time,
    next_frame: Time,
    /// When readings last entered the spool.
    pub(super) last_batch: Time,
    /// How far ahead the neighbour's clock seemed in its latest frames.
    leads: VecDeque<Span>,
    pub(super) sent: Traffic,
    pub(super) received: Traffic,
    pub(super) retransmitted: u64,
}

impl Link {
    pub(super) fn new(session: Session, newest: u8, now: Time) -> Self {
        Self {
            session,
            peer: 0,
            memory: Memory::default(),
            answered: false,
            displaced_until: None,
            state: State::Down,
            newest,
            version: newest,
            ordered: Stream::default(),
            urgent: Stream::default(),
            pipe: Pipe::new(0),
            uncommitted: Uncommitted::new(session),
            held: Vec::new(),
            progress: Progress::default(),
            own_pace: None,
            peer_pace: None,
            probe: SHORTEST_TIMEOUT,
            heard: now,
            next_frame: Time::MIN,
            last_batch: Time::MIN,
            leads: VecDeque::new(),
            sent: Traffic::default(),
            received: Traffic::default(),
            retransmitted: 0,
        }
    }

    /// The version that both ends speak. It is settled while the link is up.
    pub(super) fn version(&self) -> u8 {
        self.version
    }

    /// Two gateways that name each other as uplink both go at the slower pace.
    pub(super) fn pace(&self) -> Pace {
        match self.version {
            1 => first_release::PACE,
            _ => self.own_pace.max(self.peer_pace).unwrap_or_default(),
        }
    }

    /// Gives the link the manifest's pace if it leads to the uplink, and none otherwise.
    pub(super) fn set_pace(&mut self, pace: Option<Pace>, now: Time) {
        if std::mem::replace(&mut self.own_pace, pace) != pace {
            (self.next_frame, self.heard) = (Time::MIN, now);
        }
    }

    /// What the next life of this end needs, if this one ends with nothing lost.
    pub(super) fn memory_at_stop(&self) -> Memory {
        let continues = if self.answered { self.session } else { self.memory.continues };
        Memory { continues, ..self.memory }
    }

    pub(super) fn is_up(&self) -> bool {
        self.state != State::Down
    }

    /// Whether the link is up, and what waited for that has arrived.
    pub(super) fn is_current(&self) -> bool {
        self.state == State::Current
    }

    pub(super) fn has_met(&self) -> bool {
        self.memory.given_to != 0
    }

    /// Whether a batch would leave at once.
    pub(super) fn is_clear(&self) -> bool {
        self.is_up() && self.ordered.sender.is_clear(&self.pipe)
    }

    /// Whether a direct message waits to go behind the readings.
    pub(super) fn is_holding(&self) -> bool {
        !self.held.is_empty()
    }

    /// The bytes of updates and direct messages that a new one would wait behind.
    pub(super) fn backlog(&self, urgency: Urgency) -> usize {
        if urgency == Urgency::Urgent && self.version > 1 {
            return self.urgent.sender.unspooled_bytes();
        }
        self.ordered.sender.unspooled_bytes() + self.held.iter().map(Vec::len).sum::<usize>()
    }

    /// When the neighbour will have been silent for too long.
    pub(super) fn expiry(&self) -> Time {
        self.heard + self.pace().heartbeat.scaled(MISSED_HEARTBEATS)
    }

    /// How far ahead the neighbour's clock is. Delay makes it seem less, so this takes the most.
    pub(super) fn clock_lead(&self) -> Option<Span> {
        self.leads.iter().copied().max().filter(|_| self.is_up())
    }

    /// Sends a message that is of no use to a later session.
    pub(super) fn send(&mut self, message: Vec<u8>) {
        self.ordered.sender.push(message.into(), None);
        self.next_frame = Time::MIN;
    }

    /// The same: at once if it is urgent, and otherwise once it is [released](Self::release).
    pub(super) fn send_direct(&mut self, message: Vec<u8>, urgency: Urgency) {
        match urgency {
            Urgency::Urgent if self.version > 1 => self.urgent.sender.push(message.into(), None),
            _ => self.held.push(message),
        }
        self.next_frame = Time::MIN;
    }

    pub(super) fn release(&mut self) {
        std::mem::take(&mut self.held).into_iter().for_each(|message| self.send(message));
    }

    /// Spools and sends a batch, which is to be stored from `due` on. Returns how many older
    /// readings made room for it.
    pub(super) fn send_batch(
        &mut self,
        (batch, readings): (Vec<u8>, u32),
        due: Time,
        max_spool: usize,
    ) -> u64 {
        let batch = Arc::<[u8]>::from(batch);
        let id = self.uncommitted.push(batch.clone(), readings, due);
        self.ordered.sender.push(batch, Some(id));
        self.sent.readings += u64::from(readings);
        let before = self.uncommitted.readings();
        while self.uncommitted.bytes() > max_spool {
            self.release_oldest();
        }
        before - self.uncommitted.readings()
    }

    fn release_oldest(&mut self) {
        if let Some(id) = self.uncommitted.pop() {
            self.ordered.sender.cancel(id);
        }
    }

    /// What was last saved is now durable, and the neighbour may be told.
    pub(super) fn commit(&mut self) {
        if self.progress.commit() {
            self.next_frame = Time::MIN;
        }
    }

    /// Tries the neighbour at once, and starts every timer afresh.
    pub(super) fn wake(&mut self, now: Time) {
        (self.next_frame, self.probe, self.heard) = (Time::MIN, SHORTEST_TIMEOUT, now);
        self.displaced_until = self.displaced_until.map(|until| until.min(now + STAND_BACK));
        (self.pipe, self.last_batch) = (Pipe::new(self.pipe.load), self.last_batch.min(now));
        self.ordered.sender.rewind();
        self.urgent.sender.rewind();
    }

    pub(super) fn go_down(&mut self) {
        self.state = State::Down;
    }

    /// Takes in a frame, whose messages then come from [`Self::next_message`].
    pub(super) fn receive(&mut self, frame: Frame, now: Time) -> News {
        if frame.session < self.peer {
            // It is stale, or from a neighbour whose clock went back and who must be told.
            self.next_frame = Time::MIN;
            return if frame.displaced { News::Twins } else { News::None };
        }
        let overtaken = frame.peer > self.session;
        if overtaken && self.answered && now < *self.displaced_until.get_or_insert(now + STAND_BACK)
        {
            self.go_down();
            return News::Displaced;
        }
        let mut news = News::None;
        if overtaken || frame.session > self.peer {
            if overtaken {
                self.jump_past(frame.peer);
            }
            let knew = [Some(frame.session), frame.offer()].contains(&Some(self.memory.given_to));
            news = News::Reset { has_forgotten: !(knew && self.has_met()) };
            self.reset(frame.session);
        }
        if frame.peer == self.session {
            self.follow(frame, now);
        } else {
            self.next_frame = Time::MIN;
        }
        news
    }

    /// Begins a session later than the one that the neighbour knows.
    fn jump_past(&mut self, known: Session) {
        // The remainder keeps this clear of a jump that an earlier life may have made.
        self.session = known.saturating_add(1 + self.session % 65_536);
        if std::mem::take(&mut self.answered) {
            self.memory = Memory::default();
        }
        self.displaced_until = None;
    }

    fn reset(&mut self, peer: Session) {
        (self.peer, self.memory.given_to, self.state) = (peer, peer, State::Down);
        (self.ordered, self.urgent) = Default::default();
        self.pipe = Pipe::new(0);
        self.leads.clear();
        for batch in self.uncommitted.batches() {
            self.ordered.sender.push(batch.bytes.clone(), Some(batch.id));
        }
    }

    /// Takes in a frame of the current pair of sessions.
    fn follow(&mut self, frame: Frame, now: Time) {
        (self.answered, self.heard) = (true, now);
        if self.leads.len() == CLOCK_SAMPLES {
            self.leads.pop_front();
        }
        self.leads.push_back(frame.time - now);
        let is_offer = self.newest > 1 && frame.offer().is_some();
        if self.state == State::Down {
            self.version = if is_offer || frame.extras.is_some() { self.newest } else { 1 };
            self.wake(now);
        }
        if matches!(self.state, State::Down | State::CatchingUp(None)) {
            self.state = State::CatchingUp(frame.end);
        }
        self.ordered.sender.acknowledge(frame.received, &mut self.pipe, now);
        for _ in 0..frame.committed.map_or(0, |last| self.uncommitted.count_through(last)) {
            self.release_oldest();
        }
        let pace = self.pace();
        if let Some(Extras { pace, urgent_received, .. }) = frame.extras {
            self.urgent.sender.acknowledge(urgent_received, &mut self.pipe, now);
            self.peer_pace = pace.filter(|pace| pace.heartbeat >= SHORTEST_HEARTBEAT);
        }
        if is_offer || frame.segment.is_some() || self.pace() != pace {
            self.next_frame = Time::MIN;
        }
        let is_urgent = frame.extras.is_some_and(|extras| extras.is_urgent);
        let stream = if is_urgent { &mut self.urgent } else { &mut self.ordered };
        frame.segment.into_iter().for_each(|segment| stream.receiver.accept(segment));
    }

    pub(super) fn next_message(&mut self) -> Option<(Received, Urgency)> {
        if let Some((_, message)) = self.urgent.receiver.next() {
            return Some((message, Urgency::Urgent));
        }
        while let Some((batch, message)) = self.ordered.receiver.next() {
            if batch.is_none_or(|batch| self.progress.receive(batch)) {
                return Some((message, Urgency::InOrder));
            }
        }
        let expected = self.ordered.receiver.expected();
        if matches!(self.state, State::CatchingUp(Some(end)) if end <= expected) {
            self.state = State::Current;
        }
        None
    }

    /// The next frame to send, if one is due.
    pub(super) fn next_frame(&mut self, to_uplink: bool, now: Time) -> Option<Vec<u8>> {
        let (is_up, version) = (self.is_up(), self.version);
        let mut next_of =
            |it: &mut Stream| is_up.then(|| it.sender.next(version, &mut self.pipe, now))?;
        let urgent = next_of(&mut self.urgent);
        let (is_urgent, next) = (urgent.is_some(), urgent.or_else(|| next_of(&mut self.ordered)));
        if next.is_none() && now < self.next_frame {
            return None;
        }
        self.next_frame = now + self.pace().heartbeat;
        if !is_up {
            self.next_frame = self.next_frame.min(now + self.probe);
            self.probe = self.probe + self.probe;
        }
        self.retransmitted += u64::from(matches!(next, Some((_, true))));
        let offer = (!is_up && self.newest > 1).then(|| BatchId::offer(self.memory.continues));
        let (pace, urgent_received) = (self.own_pace, self.urgent.receiver.expected());
        let frame = Frame {
            session: self.session,
            peer: self.peer,
            to_uplink,
            displaced: self.displaced_until.is_some(),
            time: now,
            received: self.ordered.receiver.expected(),
            committed: offer.or(self.progress.committed),
            end: self.ordered.sender.end(),
            segment: next.map(|(segment, _)| segment),
            extras: (is_up && version > 1).then_some(Extras { pace, urgent_received, is_urgent }),
        };
        let bytes = frame.encode();
        self.sent.frames += 1;
        self.sent.bytes += bytes.len() as u64;
        Some(bytes)
    }

    pub(super) fn deadline(&self) -> Time {
        if !self.is_up() {
            return self.next_frame;
        }
        let timeouts = [&self.ordered, &self.urgent].map(|stream| stream.sender.deadline());
        timeouts.into_iter().flatten().fold(self.next_frame.min(self.expiry()), Time::min)
    }
}
