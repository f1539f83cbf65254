//! What a clean stop keeps of the readings in memory, so that none has to cross a link again.

use serde::{Deserialize, Serialize};

use super::Overlay;
use super::link::Memory;
use super::message::{Batch, Malformed, Name, Pass};
use crate::{Directory, Reading};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Paused {
    retained: Vec<Batch>,
    /// Each neighbour, and the readings that it has been given, without their values.
    links: Vec<(Name, Memory, Vec<Batch>)>,
}

fn batches(readings: impl Iterator<Item = Reading>, directory: &Directory) -> Vec<Batch> {
    let mut readings = readings.fuse();
    let next = || {
        let some = Vec::from_iter(readings.by_ref().take(Batch::MAX_READINGS));
        (!some.is_empty()).then(|| Batch::new(&some, Pass::Rerun, directory))
    };
    std::iter::from_fn(next).collect()
}

impl Overlay {
    pub(super) fn pause(&mut self, directory: &Directory) -> Paused {
        let forwarder = &self.router.forwarder;
        self.paused.take().unwrap_or_else(|| {
            let links = self.neighbours.iter().map(|(name, neighbour)| {
                let outbox = forwarder.waiting(neighbour.port).into_iter();
                let given = outbox.flat_map(|outbox| outbox.given.all(|()| 0.0));
                (name.clone(), neighbour.link.memory_at_stop(), batches(given, directory))
            });
            let retained = batches(forwarder.retained.all(|value| value), directory);
            Paused { retained, links: links.collect() }
        })
    }

    /// Takes up what the last clean stop kept. That waits until the queries have been set up, which
    /// get the retained readings as if they had come again. Should it fail, they do come again.
    pub(super) fn resume(&mut self, directory: &mut Directory) {
        if let Some(paused) = self.paused.take() {
            self.take_up(paused, directory).ok();
        }
    }

    fn take_up(&mut self, paused: Paused, directory: &mut Directory) -> Result<(), Malformed> {
        let (forwarder, latest) = (&mut self.router.forwarder, self.now + self.config.max_skew);
        for batch in paused.retained {
            for reading in batch.numbered(directory)? {
                if reading.time > latest {
                    return Err(Malformed::Impossible("time"));
                }
                forwarder.retained.insert(&reading, reading.value);
            }
        }
        for (name, memory, given) in paused.links {
            let Some(neighbour) = self.neighbours.get_mut(&name) else { continue };
            let outbox = forwarder.outbox(neighbour.port);
            for batch in given {
                batch.numbered(directory)?.iter().for_each(|it| _ = outbox.given.insert(it, ()));
            }
            neighbour.link.memory = memory;
        }
        Ok(())
    }
}
