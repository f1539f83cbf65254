//! A reliable link to one neighbour, over a transport that promises nothing.
//!
//! A pair of sessions, one for each end, has one ordered stream each way. There are two
//! acknowledgements: `received` moves the stream along at once, and `committed` lets readings leave
//! the spool. When either end starts a new session, both streams begin again with what is spooled.

mod frame;
mod stream;
mod uncommitted;

use std::collections::VecDeque;
use std::sync::Arc;

pub(super) use frame::{BatchId, Frame, Session};
pub(super) use stream::Received;
use stream::{FIRST_TIMEOUT, Receiver, Sender};
pub(super) use uncommitted::{StoredBatch, Uncommitted};

use super::{Config, Traffic};
use crate::{Span, Time};

const MISSED_HEARTBEATS: f64 = 4.0;
/// How long a gateway stands back when another of its name takes its place.
const STAND_BACK: Span = Span::from_secs(30);
const CLOCK_SAMPLES: usize = 8;
/// The most earlier lives of a neighbour whose batches are still known as repeats.
const MAX_LIVES: usize = 64;

/// The last batch from the neighbour to have reached each stage on its way to the disk.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Progress {
    pub(super) received: Option<BatchId>,
    /// The caller has been given its readings.
    pub(super) polled: Option<BatchId>,
    pub(super) saved: Option<BatchId>,
    committed: Option<BatchId>,
}

impl Progress {
    pub(super) fn restored(batch: Option<BatchId>) -> Self {
        Self { received: batch, polled: batch, saved: batch, committed: batch }
    }
}

/// What a frame means beyond the messages in it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum News {
    None,
    /// The streams have begun again, and the neighbour may have forgotten everything.
    Reset,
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

#[derive(Debug)]
pub(super) struct Link {
    session: Session,
    peer: Session,
    /// The neighbour has answered this session.
    answered: bool,
    displaced_until: Option<Time>,
    state: State,
    sender: Sender,
    receiver: Receiver,
    pub(super) uncommitted: Uncommitted,
    /// Direct messages that are to go behind the readings and the update of this turn.
    held: Vec<Vec<u8>>,
    pub(super) progress: Progress,
    /// The last batch received from each earlier life of the neighbour. Its spool may span several,
    /// and it sends all that is uncommitted again.
    earlier_lives: VecDeque<BatchId>,
    pub(super) heartbeat: Span,
    /// The pause between frames while the link is down, which grows to a heartbeat.
    probe: Span,
    heard: Time,
    next_frame: Time,
    /// How far ahead the neighbour's clock seemed in its latest frames.
    leads: VecDeque<Span>,
    pub(super) sent: Traffic,
    pub(super) received: Traffic,
    pub(super) retransmitted: u64,
}

impl Link {
    pub(super) fn new(session: Session, config: &Config, now: Time) -> Self {
        Self {
            session,
            peer: 0,
            answered: false,
            displaced_until: None,
            state: State::Down,
            sender: Sender::new(),
            receiver: Receiver::default(),
            uncommitted: Uncommitted::new(session),
            held: Vec::new(),
            progress: Progress::default(),
            earlier_lives: VecDeque::new(),
            heartbeat: config.heartbeat,
            probe: FIRST_TIMEOUT,
            heard: now,
            next_frame: Time::MIN,
            leads: VecDeque::new(),
            sent: Traffic::default(),
            received: Traffic::default(),
            retransmitted: 0,
        }
    }

    pub(super) fn is_up(&self) -> bool {
        self.state != State::Down
    }

    /// Whether the link is up, and what waited for that has arrived.
    pub(super) fn is_current(&self) -> bool {
        self.state == State::Current
    }

    pub(super) fn has_met(&self) -> bool {
        self.peer != 0
    }

    /// Whether a frame is about to leave, so that readings should wait for company no longer.
    pub(super) fn is_ready(&self, now: Time) -> bool {
        (self.is_up() && self.sender.is_clear()) || self.next_frame <= now || !self.held.is_empty()
    }

    /// The bytes of updates and direct messages that wait to be sent.
    pub(super) fn backlog(&self) -> usize {
        self.sender.unspooled_bytes() + self.held.iter().map(Vec::len).sum::<usize>()
    }

    /// When the neighbour will have been silent for too long.
    pub(super) fn expiry(&self) -> Time {
        self.heard + self.heartbeat.scaled(MISSED_HEARTBEATS)
    }

    /// How far ahead the neighbour's clock is. Delay makes it seem less, so this takes the most.
    pub(super) fn clock_lead(&self) -> Option<Span> {
        self.leads.iter().copied().max().filter(|_| self.is_up())
    }

    /// Sends a message that is of no use to a later session.
    pub(super) fn send(&mut self, message: Vec<u8>) {
        self.sender.push(message.into(), None);
        self.next_frame = Time::MIN;
    }

    /// The same, once it is [released](Self::release).
    pub(super) fn hold(&mut self, message: Vec<u8>) {
        self.held.push(message);
        self.next_frame = Time::MIN;
    }

    pub(super) fn release(&mut self) {
        std::mem::take(&mut self.held).into_iter().for_each(|message| self.send(message));
    }

    /// Spools and sends a batch, and returns how many older readings made room for it.
    pub(super) fn send_batch(&mut self, batch: Vec<u8>, readings: u32, max_spool: usize) -> u64 {
        let batch = Arc::<[u8]>::from(batch);
        let id = self.uncommitted.push(batch.clone(), readings);
        self.sender.push(batch, Some(id));
        self.sent.readings += u64::from(readings);
        let before = self.uncommitted.readings();
        while self.uncommitted.bytes() > max_spool {
            self.release_oldest();
        }
        before - self.uncommitted.readings()
    }

    fn release_oldest(&mut self) {
        if let Some(id) = self.uncommitted.pop() {
            self.sender.cancel(id);
        }
    }

    /// What was last saved is now durable, and the neighbour may be told.
    pub(super) fn commit(&mut self) {
        if self.progress.committed != self.progress.saved {
            self.progress.committed = self.progress.saved;
            self.next_frame = Time::MIN;
        }
    }

    /// Tries the neighbour at once, and starts every timer afresh.
    pub(super) fn wake(&mut self, now: Time) {
        (self.next_frame, self.probe, self.heard) = (Time::MIN, FIRST_TIMEOUT, now);
        self.displaced_until = self.displaced_until.map(|until| until.min(now + STAND_BACK));
        self.sender.rewind();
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
        let reset = overtaken || frame.session > self.peer;
        if overtaken {
            // The remainder keeps this clear of a jump that an earlier life may have made.
            self.session = frame.peer.saturating_add(1 + self.session % 65_536);
            (self.answered, self.displaced_until) = (false, None);
        }
        if reset {
            self.reset(frame.session);
        }
        if frame.peer == self.session {
            self.follow(frame, now);
        } else {
            self.next_frame = Time::MIN;
        }
        if reset { News::Reset } else { News::None }
    }

    fn reset(&mut self, peer: Session) {
        (self.peer, self.state) = (peer, State::Down);
        (self.sender, self.receiver) = (Sender::new(), Receiver::default());
        self.leads.clear();
        for batch in self.uncommitted.batches() {
            self.sender.push(batch.bytes.clone(), Some(batch.id));
        }
    }

    /// Takes in a frame of the current pair of sessions.
    fn follow(&mut self, frame: Frame, now: Time) {
        (self.answered, self.heard) = (true, now);
        if self.leads.len() == CLOCK_SAMPLES {
            self.leads.pop_front();
        }
        self.leads.push_back(frame.time - now);
        if self.state == State::Down {
            self.wake(now);
        }
        if matches!(self.state, State::Down | State::CatchingUp(None)) {
            self.state = State::CatchingUp(frame.end);
        }
        self.sender.acknowledge(frame.received, now);
        for _ in 0..frame.committed.map_or(0, |last| self.uncommitted.count_through(last)) {
            self.release_oldest();
        }
        if let Some(segment) = frame.segment {
            self.receiver.accept(segment);
            self.next_frame = Time::MIN;
        }
    }

    pub(super) fn next_message(&mut self) -> Option<Received> {
        while let Some((batch, message)) = self.receiver.next() {
            if batch.is_none_or(|batch| self.note_batch(batch)) {
                return Some(message);
            }
        }
        if matches!(self.state, State::CatchingUp(Some(end)) if end <= self.receiver.expected()) {
            self.state = State::Current;
        }
        None
    }

    /// Says whether `batch` is new.
    fn note_batch(&mut self, batch: BatchId) -> bool {
        let mut lasts = self.progress.received.iter().chain(&self.earlier_lives);
        if lasts.any(|&last| batch.is_up_to(last)) {
            return false;
        }
        if let Some(last) = self.progress.received.replace(batch)
            && last.origin != batch.origin
        {
            self.earlier_lives.truncate(MAX_LIVES - 1);
            self.earlier_lives.push_front(last);
        }
        true
    }

    /// The next frame to send, if one is due.
    pub(super) fn next_frame(&mut self, to_uplink: bool, now: Time) -> Option<Vec<u8>> {
        let next = if self.is_up() { self.sender.next(now) } else { None };
        if next.is_none() && now < self.next_frame {
            return None;
        }
        if self.is_up() {
            self.next_frame = now + self.heartbeat;
        } else {
            self.next_frame = now + self.probe.min(self.heartbeat);
            self.probe = self.probe + self.probe;
        }
        self.retransmitted += u64::from(matches!(next, Some((_, true))));
        let frame = Frame {
            session: self.session,
            peer: self.peer,
            to_uplink,
            displaced: self.displaced_until.is_some(),
            time: now,
            received: self.receiver.expected(),
            committed: self.progress.committed,
            end: self.sender.end(),
            segment: next.map(|(segment, _)| segment),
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
        self.next_frame.min(self.expiry()).min(self.sender.deadline().unwrap_or(Time::MAX))
    }
}
