//! One session's messages, in order and once each, over frames that are lost, repeated or delayed.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use super::frame::{BatchId, Segment};
use super::pipe::{MAX_FLIGHT, MAX_SEGMENT, Pipe};
use crate::Time;
use crate::overlay::message::{MAX_MESSAGE, Malformed, Message};

#[derive(Debug)]
struct Waiting {
    bytes: Arc<[u8]>,
    batch: Option<BatchId>,
}

/// A segment that is not yet received, and when it was sent if that was only once.
#[derive(Debug)]
struct Flying {
    segment: Segment,
    sent_at: Option<Time>,
}

/// The sending half. After a timeout it goes back to the oldest segment and starts slowly.
#[derive(Debug, Default)]
pub(super) struct Sender {
    waiting: VecDeque<Waiting>,
    /// The bytes that wait and are not readings, which the spool does not bound.
    unspooled_bytes: usize,
    /// The message that is being cut into segments, packed, and how much of it has been.
    begun: Option<(Waiting, usize)>,
    flight: VecDeque<Flying>,
    next_number: u64,
    /// How many of `flight` have been sent since the last timeout.
    sent: usize,
    deadline: Option<Time>,
}

impl Sender {
    pub(super) fn push(&mut self, bytes: Arc<[u8]>, batch: Option<BatchId>) {
        self.unspooled_bytes += if batch.is_none() { bytes.len() } else { 0 };
        self.waiting.push_back(Waiting { bytes, batch });
    }

    /// Forgets the batch that has left the spool, which is the oldest, unless it is under way.
    pub(super) fn cancel(&mut self, batch: BatchId) {
        let oldest = self.waiting.iter().position(|message| message.batch.is_some());
        if let Some(index) = oldest.filter(|&index| self.waiting[index].batch == Some(batch)) {
            self.waiting.remove(index);
        }
    }

    pub(super) fn unspooled_bytes(&self) -> usize {
        self.unspooled_bytes
    }

    /// Whether a message pushed now would leave at once.
    pub(super) fn is_clear(&self, pipe: &Pipe) -> bool {
        self.end().is_some() && self.sent == self.flight.len() && self.has_room(pipe)
    }

    fn has_room(&self, pipe: &Pipe) -> bool {
        let under_way = self.flight.range(..self.sent).map(|it| it.segment.bytes.len());
        self.sent < MAX_FLIGHT && under_way.sum::<usize>() < pipe.window
    }

    pub(super) fn end(&self) -> Option<u64> {
        (self.waiting.is_empty() && self.begun.is_none()).then_some(self.next_number)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.deadline
    }

    /// The peer has every segment before `received`.
    pub(super) fn acknowledge(&mut self, received: u64, pipe: &mut Pipe, now: Time) {
        let arrived = self.flight.iter().take_while(|it| it.segment.number < received).count();
        if arrived == 0 {
            return;
        }
        let (mut bytes, mut sent_at) = (0, Some(Time::MIN));
        for flying in self.flight.drain(..arrived) {
            (bytes, sent_at) = (bytes + flying.segment.bytes.len(), sent_at.and(flying.sent_at));
        }
        pipe.load -= bytes;
        if let Some(sent_at) = sent_at.filter(|&sent_at| sent_at <= now) {
            pipe.measure(now - sent_at, bytes, self.end().is_none());
        }
        self.sent = self.sent.saturating_sub(arrived);
        self.deadline = (self.sent > 0).then(|| now + pipe.timeout());
    }

    /// Sends all that is in flight again, as when the link has come back.
    pub(super) fn rewind(&mut self) {
        (self.sent, self.deadline) = (0, None);
    }

    /// The next segment to send over a link of this version, and whether it was sent before.
    pub(super) fn next(
        &mut self,
        version: u8,
        pipe: &mut Pipe,
        now: Time,
    ) -> Option<(Segment, bool)> {
        if self.deadline.is_some_and(|deadline| deadline <= now) {
            self.rewind();
            pipe.back_off();
        }
        if !self.has_room(pipe) {
            return None;
        }
        let again = self.sent < self.flight.len();
        if !again {
            let segment = self.cut(version)?;
            pipe.load += segment.bytes.len();
            self.flight.push_back(Flying { segment, sent_at: None });
        }
        self.deadline.get_or_insert(now + pipe.timeout());
        let flying = &mut self.flight[self.sent];
        (flying.sent_at, self.sent) = ((!again).then_some(now), self.sent + 1);
        Some((flying.segment.clone(), again))
    }

    fn cut(&mut self, version: u8) -> Option<Segment> {
        let (message, cut) = self.begun.take().or_else(|| Some((self.pack_next(version)?, 0)))?;
        let end = message.bytes.len().min(cut + MAX_SEGMENT);
        let (bytes, last) = (message.bytes[cut..end].to_vec(), end == message.bytes.len());
        let segment = Segment { number: self.next_number, last, batch: message.batch, bytes };
        (self.begun, self.next_number) = ((!last).then_some((message, end)), self.next_number + 1);
        Some(segment)
    }

    fn pack_next(&mut self, version: u8) -> Option<Waiting> {
        let Waiting { bytes, batch } = self.waiting.pop_front()?;
        self.unspooled_bytes -= if batch.is_none() { bytes.len() } else { 0 };
        Some(Waiting { bytes: Message::pack(&bytes, version).map_or(bytes, Arc::from), batch })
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
