//! The conversations in which one gateway reads another's archive.
//!
//! The asker opens one, and calls for each piece when it has the one before. So no more than a piece
//! is ever on its way, and live readings never queue behind a scan. Each end is a thread's [`Line`].

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use isotherm_core::Time;
use isotherm_core::engine::{Engine, MessageKind};
use isotherm_core::overlay::SendError;
use serde::{Deserialize, Serialize};

use crate::history::Wanted;
use crate::runtime::RuntimeHandle;

/// The first protocol that has scans.
pub(crate) const SCANS_SINCE: u8 = 2;
/// The most scans that run for other gateways at a time.
const MAX_SERVED: usize = 8;
/// How often a waiting end checks the way to the other.
const CHECK_EVERY: Duration = Duration::from_millis(250);

type Id = [u8; 8];

/// What follows the id in a message of a scan. The order is part of the wire format.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) enum Word {
    /// Begins a scan, and calls for its first piece.
    Open(Wanted),
    /// Calls for the next.
    Next,
    /// Some of the deflated, [packed](crate::history::packed) readings.
    Piece(Vec<u8>),
    /// Why there will be no more pieces.
    Refusal(String),
    /// Says nothing, but is answered by `Close` if the other end is gone.
    Waiting,
    Close,
    /// Asks, on no line, for a [glance](super::glances) at the other's sensors.
    Look,
    Seen(Vec<u8>),
    /// As `Open`, but for the series in so many points each.
    Thin(Wanted, u32),
}

/// What another gateway has said that no open line is for.
pub(crate) enum Call {
    Scan(Far, Wanted, Option<u32>),
    Look,
    Seen(Vec<u8>),
}

impl Word {
    pub(crate) fn send(&self, to: &str, id: Id, engine: &mut Engine) -> Result<(), SendError> {
        let message = postcard::to_extend(self, id.to_vec()).unwrap_or_default();
        engine.send(to, MessageKind::Scan, &message)
    }
}

/// The open lines, by the gateway at their far end.
#[derive(Default)]
pub(crate) struct Scans {
    lines: HashMap<(String, Id), SyncSender<Word>>,
    /// Each scan that runs for another gateway holds a clone.
    seat: Arc<()>,
}

impl Scans {
    /// Opens a line to `node`, for this gateway to ask on.
    pub(crate) fn dial(&mut self, node: &str, engine: &Engine) -> Far {
        self.open(node, getrandom::u64().unwrap_or_default().to_le_bytes(), engine)
    }

    fn open(&mut self, node: &str, id: Id, engine: &Engine) -> Far {
        // A piece, and a refusal.
        let (words, inbox) = sync_channel(2);
        self.lines.insert((node.to_owned(), id), words);
        Far { node: node.to_owned(), id, started: engine.overlay.life_of(node), inbox, _seat: None }
    }

    /// Opens a line that `node` has dialled.
    fn seat(&mut self, node: &str, id: Id, engine: &Engine) -> Far {
        Far { _seat: Some(self.seat.clone()), ..self.open(node, id, engine) }
    }

    /// Passes a message to its line. One that is for none yet is given back, to be served.
    pub(crate) fn take(&mut self, from: &str, message: &[u8], engine: &mut Engine) -> Option<Call> {
        let (&id, word) = message.split_first_chunk()?;
        let key = (from.to_owned(), id);
        let answer = match (self.lines.get(&key), postcard::from_bytes(word)) {
            (_, Ok(Word::Close)) => return self.lines.remove(&key).and(None),
            (_, Ok(Word::Look)) => return Some(Call::Look),
            (_, Ok(Word::Seen(packed))) => return Some(Call::Seen(packed)),
            (Some(_), Ok(Word::Waiting)) => return None,
            (Some(words), Ok(word)) => return words.try_send(word).ok().and(None),
            (None, Ok(Word::Open(_) | Word::Thin(..)))
                if Arc::strong_count(&self.seat) > MAX_SERVED =>
            {
                Word::Refusal(format!("it is running {MAX_SERVED} scans already; try again later"))
            }
            (None, Ok(Word::Open(wanted))) => {
                return Some(Call::Scan(self.seat(from, id, engine), wanted, None));
            }
            (None, Ok(Word::Thin(wanted, points))) => {
                return Some(Call::Scan(self.seat(from, id, engine), wanted, Some(points)));
            }
            (None, Ok(_)) | (_, Err(_)) => Word::Close,
        };
        answer.send(from, id, engine).ok().and(None)
    }
}

/// The other end of a line, in one run of its gateway.
pub(crate) struct Far {
    node: String,
    id: Id,
    started: Option<Time>,
    inbox: Receiver<Word>,
    _seat: Option<Arc<()>>,
}

/// One end of a conversation. It blocks, so it is not for the engine's thread. Dropping it closes
/// both ends. Errors are in words for the user.
pub(crate) struct Line {
    pub(crate) far: Far,
    pub(crate) runtime: RuntimeHandle,
}

impl Line {
    pub(crate) fn say(&self, word: Word) -> Result<(), String> {
        let (to, id) = (self.far.node.clone(), self.far.id);
        let sent = self.runtime.call(move |it| word.send(&to, id, &mut it.engine));
        sent.map_err(|it| it.to_string())?.map_err(|it| it.to_string())
    }

    /// The next word, or none if there has been none for this long.
    pub(crate) fn hear(&self, patience: Duration) -> Result<Option<Word>, String> {
        let deadline = Instant::now() + patience;
        loop {
            match self.far.inbox.recv_timeout(CHECK_EVERY) {
                Ok(Word::Refusal(why)) => return Err(why),
                Err(RecvTimeoutError::Disconnected) => return Ok(Some(Word::Close)),
                Ok(word) => return Ok(Some(word)),
                Err(RecvTimeoutError::Timeout) if Instant::now() >= deadline => return Ok(None),
                Err(RecvTimeoutError::Timeout) => self.check_way()?,
            }
        }
    }

    fn check_way(&self) -> Result<(), String> {
        let node = self.far.node.clone();
        match self.runtime.call(move |it| it.engine.overlay.life_of(&node)) {
            Ok(started @ Some(_)) if started == self.far.started => Ok(()),
            Ok(_) => Err("it went away during the scan; try again when it is back".to_owned()),
            Err(stopping) => Err(stopping.to_string()),
        }
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        let key = (std::mem::take(&mut self.far.node), self.far.id);
        let closed = self.runtime.call(move |it| {
            it.links.scans.lines.remove(&key);
            Word::Close.send(&key.0, key.1, &mut it.engine)
        });
        drop(closed);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_words_of_protocol_2_keep_their_bytes() {
        let times = Time::from_micros(1)..Time::from_micros(2);
        let wanted = Wanted {
            sensors: vec!["s".into()],
            quantities: vec!["t".into()],
            used_by: Some("q".into()),
            ..Wanted::within(times)
        };
        let (piece, refusal) = (Word::Piece(vec![7]), Word::Refusal("!".into()));
        let words = [Word::Open(wanted), Word::Next, piece, refusal, Word::Waiting, Word::Close];
        let bytes = words.map(|word| postcard::to_stdvec(&word).unwrap()).concat();
        assert_eq!(
            bytes,
            b"\0\x02\x04\x01\x01s\x01\x01t\x01\x01q\x01\x02\x01\x07\x03\x01!\x04\x05"
        );
    }
}
