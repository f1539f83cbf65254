//! One session's messages, in order and once each, over frames that are lost, repeated or delayed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::frame::{BatchId, Segment};
use crate::overlay::message::Malformed;
use crate::{Span, Time};

const MAX_SEGMENT: usize = 16 * 1024;
const MAX_MESSAGE: usize = 64 << 20;
/// The most segments that are sent and not yet received.
const MAX_FLIGHT: usize = 32;
pub(super) const FIRST_TIMEOUT: Span = Span::from_secs(1);
const LAST_TIMEOUT: Span = Span::from_secs(8);

/// A message, and how much of it has been cut into segments.
#[derive(Debug)]
struct Waiting {
    bytes: Arc<[u8]>,
    batch: Option<BatchId>,
    cut: usize,
}

/// The sending half. After a timeout it goes back to the oldest segment and starts slowly.
#[derive(Debug)]
pub(super) struct Sender {
    waiting: VecDeque<Waiting>,
    /// The bytes that wait and are not readings, which the spool does not bound.
    unspooled_bytes: usize,
    flight: VecDeque<Segment>,
    next_number: u64,
    /// How many of `flight` have been sent since the last timeout.
    sent: usize,
    window: usize,
    timeout: Span,
    deadline: Option<Time>,
}

impl Sender {
    pub(super) fn new() -> Self {
        Self {
            waiting: VecDeque::new(),
            unspooled_bytes: 0,
            flight: VecDeque::new(),
            next_number: 0,
            sent: 0,
            window: MAX_FLIGHT,
            timeout: FIRST_TIMEOUT,
            deadline: None,
        }
    }

    pub(super) fn push(&mut self, bytes: Arc<[u8]>, batch: Option<BatchId>) {
        self.unspooled_bytes += if batch.is_none() { bytes.len() } else { 0 };
        self.waiting.push_back(Waiting { bytes, batch, cut: 0 });
    }

    /// Forgets the batch that has left the spool, which is the oldest, unless it is under way.
    pub(super) fn cancel(&mut self, batch: BatchId) {
        let oldest =
            self.waiting.iter().position(|message| message.batch.is_some() && message.cut == 0);
        if let Some(index) = oldest.filter(|&index| self.waiting[index].batch == Some(batch)) {
            self.waiting.remove(index);
        }
    }

    pub(super) fn unspooled_bytes(&self) -> usize {
        self.unspooled_bytes
    }

    /// Whether a message pushed now would leave at once.
    pub(super) fn is_clear(&self) -> bool {
        self.waiting.is_empty() && self.flight.len() < self.window
    }

    pub(super) fn end(&self) -> Option<u64> {
        self.waiting.is_empty().then_some(self.next_number)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// The peer has every segment before `received`.
    pub(super) fn acknowledge(&mut self, received: u64, now: Time) {
        let arrived = self.flight.iter().take_while(|segment| segment.number < received).count();
        if arrived > 0 {
            self.flight.drain(..arrived);
            self.sent = self.sent.saturating_sub(arrived);
            self.window = (self.window + arrived).min(MAX_FLIGHT);
            self.timeout = FIRST_TIMEOUT;
            self.deadline = (self.sent > 0).then_some(now + self.timeout);
        }
    }

    /// Sends all that is in flight again, as when the link has come back.
    pub(super) fn rewind(&mut self) {
        (self.sent, self.window, self.timeout, self.deadline) =
            (0, MAX_FLIGHT, FIRST_TIMEOUT, None);
    }

    /// The next segment to send, and whether it was sent before.
    pub(super) fn next(&mut self, now: Time) -> Option<(Segment, bool)> {
        if self.deadline.take_if(|deadline| *deadline <= now).is_some() {
            (self.sent, self.window) = (0, 1);
            self.timeout = (self.timeout + self.timeout).min(LAST_TIMEOUT);
        }
        if self.sent >= self.window {
            return None;
        }
        let again = self.sent < self.flight.len();
        if !again {
            let segment = self.cut()?;
            self.flight.push_back(segment);
        }
        self.sent += 1;
        self.deadline.get_or_insert(now + self.timeout);
        Some((self.flight[self.sent - 1].clone(), again))
    }

    fn cut(&mut self) -> Option<Segment> {
        let message = self.waiting.front_mut()?;
        let rest = &message.bytes[message.cut..];
        let bytes = rest[..rest.len().min(MAX_SEGMENT)].to_vec();
        let (last, batch) = (bytes.len() == rest.len(), message.batch);
        message.cut += bytes.len();
        self.unspooled_bytes -= if batch.is_none() { bytes.len() } else { 0 };
        if last {
            self.waiting.pop_front();
        }
        self.next_number += 1;
        Some(Segment { number: self.next_number - 1, last, batch, bytes })
    }
}

/// A whole message, or why it is of no use.
pub(in crate::overlay) type Received = Result<Vec<u8>, Malformed>;

/// The receiving half.
#[derive(Debug, Default)]
pub(super) struct Receiver {
    expected: u64,
    early: BTreeMap<u64, Segment>,
    message: Vec<u8>,
}

impl Receiver {
    pub(super) fn expected(&self) -> u64 {
        self.expected
    }

    pub(super) fn accept(&mut self, segment: Segment) {
        if (self.expected..self.expected + MAX_FLIGHT as u64).contains(&segment.number) {
            self.early.insert(segment.number, segment);
        }
    }

    /// The next message that is complete.
    pub(super) fn next(&mut self) -> Option<(Option<BatchId>, Received)> {
        loop {
            let segment = self.early.remove(&self.expected)?;
            self.expected += 1;
            if self.message.len() <= MAX_MESSAGE {
                self.message.extend(segment.bytes);
            }
            if segment.last {
                let message = std::mem::take(&mut self.message);
                let fits = message.len() <= MAX_MESSAGE;
                return Some((
                    segment.batch,
                    if fits { Ok(message) } else { Err(Malformed::Size) },
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_past_the_limit_is_refused_without_being_held_and_the_next_is_read() {
        let (mut receiver, most) = (Receiver::default(), MAX_MESSAGE / MAX_SEGMENT);
        let sizes = [most, most + 9, 1].map(|segments| {
            (1..=segments).find_map(|count| {
                let (number, last) = (receiver.expected(), count == segments);
                receiver.accept(Segment { number, last, batch: None, bytes: vec![0; MAX_SEGMENT] });
                assert!(receiver.message.len() <= MAX_MESSAGE + MAX_SEGMENT);
                receiver.next().map(|(_, message)| message.map(|bytes| bytes.len()))
            })
        });
        assert_eq!(sizes, [Ok(MAX_MESSAGE), Err(Malformed::Size), Ok(MAX_SEGMENT)].map(Some));
    }
}
