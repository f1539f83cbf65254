//! Each phenomenon's lowest and highest reading, over its whole life.

use std::collections::BTreeMap;

use super::window::{Entry, Id, Window};
use crate::row::{Extreme, Extremes};
use crate::{Directory, SensorId, Time};

/// A reading counts if it is live at some instant at which its sensor is a member.
#[derive(Default)]
pub(super) struct LifeExtremes {
    pub(super) by_id: BTreeMap<u64, Extremes>,
    /// The first entry that has not been looked at.
    unseen: Id,
}

impl LifeExtremes {
    /// Takes in the entries that are new since the last call.
    pub(super) fn catch_up(
        &mut self,
        (window, now): (&Window, Time),
        phenomenon_of: impl Fn(SensorId) -> Option<u64>,
        directory: &Directory,
    ) {
        let unseen = std::mem::replace(&mut self.unseen, window.entered()).max(window.first());
        for entry in window.since(unseen).iter().filter(|it| it.time + window.span > now) {
            if let Some(id) = phenomenon_of(entry.sensor) {
                self.add(id, entry, directory);
            }
        }
    }

    /// Of equal values the earliest stays, and then that of the smallest sensor id.
    pub(super) fn add(
        &mut self,
        id: u64,
        &Entry { sensor, time, value, .. }: &Entry,
        directory: &Directory,
    ) {
        let new = Extreme { value, sensor, time };
        let Extremes { lowest, highest } =
            self.by_id.entry(id).or_insert(Extremes { lowest: new, highest: new });
        let comes_first = |old: &Extreme| {
            old.value == value
                && (time, directory.name(sensor)) < (old.time, directory.name(old.sensor))
        };
        if value < lowest.value || comes_first(lowest) {
            *lowest = new;
        }
        if value > highest.value || comes_first(highest) {
            *highest = new;
        }
    }
}
