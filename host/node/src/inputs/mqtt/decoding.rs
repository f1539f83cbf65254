//! The decoder of one topic, and the messages that wait while it is down.

use std::collections::VecDeque;
use std::time::Instant;

use isotherm_core::Time;
use isotherm_core::service::{Cause, Decoder, Fault, Service};

use super::Now;
use crate::mqtt::Message;

pub(super) const MAX_WAITING: usize = 10_000;
const MAX_WAITING_BYTES: usize = 16 << 20;

/// An instance, with its bundle's name.
pub(crate) type Named = (String, Box<dyn Decoder>);

#[derive(Default)]
pub(crate) struct Decoding {
    running: Option<Named>,
    /// The version before, and until when it has the last word on a script's exceptions.
    referee: Option<(Box<dyn Decoder>, Instant)>,
    /// Each with when it arrived.
    pub(super) waiting: VecDeque<(Message, Time)>,
    waiting_bytes: usize,
    /// The first of them has killed an instance already.
    is_wary: bool,
    /// The last time given to a record of a message that had waited.
    pub(super) stamped: Time,
}

/// What became of a message.
pub(super) enum Decoded {
    /// JSON, or why it is rejected.
    Answer(Result<String, String>),
    /// The decoder is down now. With the flag, the message is lost.
    Fault(Fault, bool),
}

fn size(message: &Message) -> usize {
    message.topic.len() + message.payload.len()
}

impl Decoding {
    /// Another version of the same bundle hands over its state, and judges `new` until `trial_ends`.
    pub(super) fn replace(
        &mut self,
        mut new: Option<Named>,
        trial_ends: Instant,
    ) -> Result<(), Fault> {
        if let (Some((old_name, old)), Some((name, new))) = (&mut self.running, &mut new)
            && old_name == name
            && let Ok(snapshot) = old.snapshot()
            && !snapshot.is_empty()
        {
            new.restore(&snapshot)?;
        }
        self.referee = std::mem::replace(&mut self.running, new).map(|(_, old)| (old, trial_ends));
        Ok(())
    }

    pub(crate) fn service(&mut self) -> Option<(&str, &mut dyn Service)> {
        self.running.as_mut().map(|(name, it)| (&**name, &mut **it as &mut dyn Service))
    }

    /// Gives how many of the oldest have had to go.
    pub(super) fn push(&mut self, message: Message, arrived: Time) -> u64 {
        self.waiting_bytes += size(&message);
        self.waiting.push_back((message, arrived));
        let mut dropped = 0;
        while self.waiting.len() > MAX_WAITING || self.waiting_bytes > MAX_WAITING_BYTES {
            dropped += u64::from(self.pop().is_some());
        }
        dropped
    }

    fn pop(&mut self) -> Option<(Message, Time)> {
        self.is_wary = false;
        self.waiting.pop_front().inspect(|(message, _)| self.waiting_bytes -= size(message))
    }

    /// Decodes the message that has waited longest, and gives it with when it arrived.
    pub(super) fn next(&mut self, now: Now) -> Option<(Message, Time, Decoded)> {
        let ((_, decoder), (message, arrived)) = self.running.as_mut().zip(self.waiting.front())?;
        let decode =
            |it: &mut Box<dyn Decoder>| it.decode(*arrived, &message.topic, &message.payload);
        self.referee.take_if(|(_, until)| *until <= now.instant);
        let answer = decode(decoder).or_else(|fault| match &fault.cause {
            // Any message may be junk. It is the script that is wrong if the last version can read it.
            Cause::Exception(_)
                if !self
                    .referee
                    .as_mut()
                    .is_some_and(|it| matches!(decode(&mut it.0), Ok(Ok(_)))) =>
            {
                Ok(Err(format!("it {}", fault.cause)))
            }
            _ => Err(fault),
        });
        let (message, arrived) = (message.clone(), *arrived);
        let decoded = match answer {
            Ok(answer) => Decoded::Answer(answer),
            Err(fault) => {
                (self.running, self.referee) = (None, None);
                Decoded::Fault(fault, std::mem::replace(&mut self.is_wary, true))
            }
        };
        if !matches!(decoded, Decoded::Fault(_, false)) {
            self.pop();
        }
        Some((message, arrived, decoded))
    }
}

impl std::fmt::Debug for Decoding {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Decoding").field("waiting", &self.waiting.len()).finish_non_exhaustive()
    }
}
