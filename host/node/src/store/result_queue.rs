//! Results on their way to the broker. They are sent at once, and only those still unconfirmed at
//! a commit are written down, so a gateway with a healthy broker spools nothing to disk.

use std::collections::VecDeque;

use super::thread::{Reader, Receipt};
use super::{Changes, ChunkInfo, Store, StoreError};
use crate::api::Depth;
use crate::mqtt::Message;

const LOG: &str = "spool";
const CONFIRMED: &str = "spool";
const CHUNK_BYTES: u64 = 256 << 10;
/// The most that waits in memory for a disk that takes no more.
const MAX_UNSAVED_BYTES: u64 = 32 << 20;

/// What a chunk holds: topics and payloads.
type Rows = Vec<(String, String)>;

/// Messages are numbered in turn. A chunk's id is its first message's, and its mark their count.
#[derive(Default)]
pub(crate) struct ResultQueue {
    chunks: VecDeque<ChunkInfo>,
    /// The newest messages, which no finished commit holds.
    memory: VecDeque<Message>,
    memory_bytes: u64,
    /// The chunk being sent: its id and its messages.
    page: (u64, Vec<Message>),
    /// The id of the chunk that is being read, and what is to come of it.
    loading: Option<(u64, Receipt<Rows>)>,
    /// The first message that is not confirmed.
    confirmed: u64,
    /// The first that is not sent.
    sent: u64,
    /// The first that is in no chunk.
    sealed: u64,
    /// The number of the next message.
    next: u64,
    /// `confirmed`, as last stored.
    stored: u64,
    /// Messages that a limit pushed out.
    pub(crate) dropped: u64,
}

fn size(message: &Message) -> u64 {
    (message.topic.len() + message.payload.len()) as u64
}

fn end(chunk: &ChunkInfo) -> u64 {
    chunk.id + chunk.mark.cast_unsigned()
}

impl ResultQueue {
    /// Has all that waits in `store` removed.
    pub(super) fn discard(store: &Store, changes: &mut Changes) -> Result<(), StoreError> {
        store.chunks(LOG)?.iter().for_each(|chunk| changes.remove_chunk(LOG, chunk.id));
        Ok(())
    }

    pub(crate) fn open(store: &Store) -> Result<Self, StoreError> {
        let chunks = VecDeque::from(store.chunks(LOG)?);
        let stored = store.document(CONFIRMED)?.unwrap_or(0);
        let next = chunks.back().map_or(0, end).max(stored);
        let confirmed = chunks.front().map_or(next, |oldest| oldest.id.max(stored));
        Ok(Self {
            chunks,
            memory: VecDeque::new(),
            memory_bytes: 0,
            page: (0, Vec::new()),
            loading: None,
            confirmed,
            sent: confirmed,
            sealed: next,
            next,
            stored,
            dropped: 0,
        })
    }

    pub(crate) fn push(&mut self, message: Message) {
        if self.memory_bytes >= MAX_UNSAVED_BYTES {
            self.dropped += 1;
            return;
        }
        self.memory_bytes += size(&message);
        self.memory.push_back(message);
        self.next += 1;
    }

    /// The next message to send, and its number; none too while that is being read from the disk.
    pub(crate) fn peek(&mut self, store: &Reader) -> Result<Option<(u64, &Message)>, StoreError> {
        if let Some(offset) = self.sent.checked_sub(self.first_in_memory()) {
            (self.page, self.loading) = Default::default();
            return Ok(self.memory.get(offset as usize).map(|message| (self.sent, message)));
        }
        if !(self.page.0..self.page.0 + self.page.1.len() as u64).contains(&self.sent) {
            let Some(&chunk) = self.chunks.iter().find(|chunk| end(chunk) > self.sent) else {
                self.sent = self.first_in_memory();
                return self.peek(store);
            };
            self.loading.take_if(|(id, _)| *id != chunk.id);
            let load = || (chunk.id, store.read(move |store| store.chunk(LOG, chunk.id)));
            let Some(rows) = self.loading.get_or_insert_with(load).1.poll() else {
                return Ok(None);
            };
            self.loading = None;
            // Should the chunk be damaged, those behind it still get their turn.
            let resume = std::mem::replace(&mut self.sent, end(&chunk)).max(chunk.id);
            let rows = rows.inspect_err(|_| self.dropped += end(&chunk) - resume)?;
            let messages = rows.into_iter().map(|(topic, payload)| Message::new(topic, payload));
            (self.page, self.sent) = ((chunk.id, messages.collect()), resume);
        }
        Ok(self.page.1.get((self.sent - self.page.0) as usize).map(|message| (self.sent, message)))
    }

    /// Moves past the message that [`Self::peek`] gave.
    pub(crate) fn advance(&mut self) {
        self.sent += 1;
    }

    /// The broker has every message up to and including `number`.
    pub(crate) fn confirm(&mut self, number: u64) {
        self.confirmed = self.confirmed.max(number + 1);
        self.sent = self.sent.max(self.confirmed);
        self.forget_before(self.confirmed);
    }

    /// The connection was lost, so what is unconfirmed must go again.
    pub(crate) fn rewind(&mut self) {
        self.sent = self.confirmed;
    }

    /// Whether so much waits that the next commit should come early.
    pub(crate) fn is_pressing(&self) -> bool {
        self.memory_bytes >= MAX_UNSAVED_BYTES / 8
    }

    /// Adds what is unconfirmed to `changes`, and gives the number to pass to [`Self::saved`].
    pub(crate) fn seal(&mut self, changes: &mut Changes) -> u64 {
        self.sealed = self.sealed.max(self.first_in_memory());
        while self.sealed < self.next {
            let mut bytes = 0;
            let unsealed = self.memory.range((self.sealed - self.first_in_memory()) as usize..);
            let rows: Vec<_> = unsealed
                .take_while(|message| {
                    let before = bytes;
                    bytes += size(message);
                    before < CHUNK_BYTES
                })
                .map(|message| (&message.topic, String::from_utf8_lossy(&message.payload)))
                .collect();
            self.chunks.push_back(changes.put_chunk(LOG, self.sealed, rows.len() as i64, &rows));
            self.sealed += rows.len() as u64;
        }
        self.sealed
    }

    /// Lets go of confirmed chunks, and of the oldest beyond `max_bytes`.
    pub(crate) fn trim(&mut self, max_bytes: u64, changes: &mut Changes) {
        let mut bytes: u64 = self.chunks.iter().map(|chunk| chunk.bytes).sum();
        while let Some(&oldest) = self.chunks.front() {
            if end(&oldest) > self.confirmed && bytes <= max_bytes {
                break;
            }
            self.dropped += end(&oldest).saturating_sub(self.confirmed.max(oldest.id));
            self.confirm(end(&oldest) - 1);
            bytes -= oldest.bytes;
            self.chunks.pop_front();
            changes.remove_chunk(LOG, oldest.id);
        }
        if !self.chunks.is_empty() && self.stored != self.confirmed {
            self.stored = self.confirmed;
            changes.put(CONFIRMED, &self.stored);
        }
    }

    /// The messages before `number` are on disk, and need no memory.
    pub(crate) fn saved(&mut self, number: u64) {
        self.forget_before(number);
    }

    pub(crate) fn depth(&self) -> Depth {
        let waiting =
            |chunk: &&ChunkInfo| self.confirmed < end(chunk) && chunk.id < self.first_in_memory();
        let on_disk: u64 = self.chunks.iter().filter(waiting).map(|chunk| chunk.bytes).sum();
        Depth { messages: self.next - self.confirmed, bytes: on_disk + self.memory_bytes }
    }

    fn first_in_memory(&self) -> u64 {
        self.next - self.memory.len() as u64
    }

    fn forget_before(&mut self, number: u64) {
        let count = number.saturating_sub(self.first_in_memory()) as usize;
        let gone = self.memory.drain(..count.min(self.memory.len()));
        self.memory_bytes -= gone.map(|message| size(&message)).sum::<u64>();
    }
}
