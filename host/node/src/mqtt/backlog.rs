//! Bounds what the embedded broker holds for its clients in all, and counts what it lets go.
//!
//! The broker knows only limits for each client, and does not tell what it drops. Nor does it tell
//! a queue's bytes, so those are estimated from what is published, and measured when the estimate
//! passes a limit.

use std::sync::Arc;

use foldhash::HashMap;
use futures_util::FutureExt;
use mqtt5::broker::storage::{QueueHandle, QueuedMessage};

/// For all other clients together, and for the gateway itself.
const MAX_BYTES: [usize; 2] = [32 << 20, 16 << 20];
/// So much may be queued between two estimates.
const ESTIMATE_EVERY: usize = 2 << 20;
/// What a queued or retained message takes, beside its topic and payload.
const OVERHEAD: usize = 600;
const MAX_RETAINED_BYTES: usize = 64 << 20;
/// The most sessions of clients that have left.
const MAX_ABSENT: usize = 10_000;

/// What the broker holds, and what it had no room for.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Held {
    pub(crate) queued: u64,
    pub(crate) dropped: u64,
    pub(crate) not_retained: u64,
}

#[derive(Debug)]
struct Client {
    queue: QueueHandle,
    is_own: bool,
    is_persistent: bool,
    has_subscribed: bool,
    /// Two for a moment, when it connects again before it has been missed.
    connections: usize,
    /// The turn at which it last left.
    left: u64,
    /// The messages and the bytes in its queue, when that was last measured.
    measured: (usize, usize),
}

#[derive(Debug, Default)]
pub(super) struct Backlog {
    clients: HashMap<Arc<str>, Client>,
    subscribers: usize,
    turns: u64,
    /// The bytes published since the last estimate.
    unestimated: usize,
    /// The bytes published since the last measurement, and the most in one message.
    unmeasured: (usize, usize),
    /// The size of each topic's retained message, and their sum.
    retained: (HashMap<Arc<str>, usize>, usize),
    held: Held,
}

impl Backlog {
    pub(super) fn held(&self) -> Held {
        Held { queued: self.clients.values().map(|it| it.queue.count() as u64).sum(), ..self.held }
    }

    pub(super) fn connect(&mut self, id: &str, queue: QueueHandle, is_own: bool, stays: bool) {
        let client = self.clients.entry(id.into()).or_insert(Client {
            queue,
            is_own,
            is_persistent: stays,
            has_subscribed: false,
            connections: 0,
            left: 0,
            measured: (0, 0),
        });
        (client.is_persistent, client.connections) = (stays, client.connections + 1);
    }

    pub(super) fn subscribe(&mut self, id: &str) {
        let was =
            self.clients.get_mut(id).map(|it| std::mem::replace(&mut it.has_subscribed, true));
        self.subscribers += usize::from(was == Some(false));
    }

    /// Gives a client whose session has to end, because too many have left.
    pub(super) fn disconnect(&mut self, id: &str) -> Option<Arc<str>> {
        let client = self.clients.get_mut(id)?;
        self.turns += 1;
        (client.connections, client.left) = (client.connections.saturating_sub(1), self.turns);
        if client.connections == 0 && !client.is_persistent {
            self.remove(id);
            return None;
        }
        let absent = self.clients.iter().filter(|(_, it)| it.connections == 0 && !it.is_own);
        let (id, _) = absent.clone().min_by_key(|(_, it)| it.left)?;
        let id = (absent.count() > MAX_ABSENT).then(|| id.clone())?;
        self.held.dropped += self.remove(&id).map_or(0, |it| it.queue.clear(None) as u64);
        Some(id)
    }

    fn remove(&mut self, id: &str) -> Option<Client> {
        self.clients.remove(id).inspect(|it| self.subscribers -= usize::from(it.has_subscribed))
    }

    /// Says whether there is room to retain a message of this client's.
    pub(super) fn retain(&mut self, id: &str, topic: &Arc<str>, payload: &[u8]) -> bool {
        let (sizes, total) = &mut self.retained;
        // The broker keeps two copies.
        let size =
            if payload.is_empty() { 0 } else { 2 * (topic.len() + payload.len()) + OVERHEAD };
        let after = *total + size - sizes.get(topic).unwrap_or(&0);
        let is_own = self.clients.get(id).is_some_and(|it| it.is_own);
        if after > MAX_RETAINED_BYTES.max(*total) && !is_own {
            self.held.not_retained += 1;
            return false;
        }
        *total = after;
        if size == 0 {
            sizes.remove(topic)
        } else {
            sizes.insert(topic.clone(), size)
        };
        true
    }

    /// Takes note of a message that is about to be passed on, and makes room if need be.
    pub(super) fn publish(&mut self, bytes: usize) {
        let size = bytes + OVERHEAD;
        self.unmeasured = (self.unmeasured.0 + size, self.unmeasured.1.max(size));
        self.unestimated += size;
        if self.unestimated * self.subscribers < ESTIMATE_EVERY {
            return;
        }
        self.unestimated = 0;
        let (mut totals, (published, largest)) = ([0; 2], self.unmeasured);
        for Client { queue, is_own, measured: (count, bytes), .. } in self.clients.values() {
            let grown = (queue.count().saturating_sub(*count) * largest).min(published);
            totals[usize::from(*is_own)] += if queue.is_empty() { 0 } else { bytes + grown };
        }
        // A queue that is read and filled alike may have grown in bytes alone.
        let is_stale = published > MAX_BYTES[0];
        if is_stale || totals.iter().zip(MAX_BYTES).any(|(&total, most)| total > most) {
            self.unmeasured = (0, 0);
            [false, true].into_iter().for_each(|is_own| self.trim(is_own));
        }
    }

    /// Drops the oldest messages of the longest queues, until some of the limit is free.
    fn trim(&mut self, is_own: bool) {
        let size = |it: &QueuedMessage| it.footprint() - size_of::<QueuedMessage>() + OVERHEAD;
        let mut queues = Vec::new();
        for client in self.clients.values_mut().filter(|it| it.is_own == is_own) {
            let was_draining = client.queue.draining();
            // Only a queue on disk has to be waited for.
            let messages = client.queue.take(usize::MAX).now_or_never().unwrap_or_default();
            queues.push((messages.iter().map(size).sum::<usize>(), messages, was_draining, client));
        }
        queues.sort_unstable_by_key(|&(bytes, ..)| bytes);
        let mut room = MAX_BYTES[usize::from(is_own)] / 8 * 7;
        for (left, (mut bytes, mut messages, was_draining, client)) in
            (1..=queues.len()).rev().zip(queues)
        {
            let is_over = |it: &&QueuedMessage| {
                let is_over = bytes > room / left;
                bytes -= if is_over { size(it) } else { 0 };
                is_over
            };
            let dropped = messages.iter().take_while(is_over).count();
            messages.drain(..dropped);
            self.held.dropped += dropped as u64;
            (room, client.measured) = (room - bytes, (messages.len(), bytes));
            client.queue.requeue_front(messages);
            if !was_draining {
                client.queue.finish_drain();
            }
        }
    }
}
