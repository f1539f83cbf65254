//! What a file holds and where, so that a scan reads only what it needs.

use std::ops::Range;

use isotherm_core::{QuantityId, SensorId, Time};
use serde::{Deserialize, Serialize};

use crate::frame::Extent;
use crate::record::{Description, Record};

/// From one time to another, with both.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Period {
    pub(crate) first: Time,
    pub(crate) last: Time,
}

impl Period {
    pub(crate) const EMPTY: Self = Self { first: Time::MAX, last: Time::MIN };

    pub(crate) fn of(times: impl IntoIterator<Item = Time>) -> Self {
        times.into_iter().fold(Self::EMPTY, |all, time| all.with(Self { first: time, last: time }))
    }

    pub(crate) fn with(self, other: Self) -> Self {
        Self { first: self.first.min(other.first), last: self.last.max(other.last) }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.first > self.last
    }

    pub(crate) fn meets(self, other: Self) -> bool {
        self.first.max(other.first) <= self.last.min(other.last)
    }

    pub(crate) fn touches(self, times: &Range<Time>) -> bool {
        self.first < times.end && times.start <= self.last
    }
}

/// The sensors or queries of a file. Numbers in its pieces and readings index these lists.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Head {
    /// A sensor is listed again, further on, each time that its description changes.
    pub(crate) owners: Vec<Owner>,
    pub(crate) quantities: Vec<String>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Owner {
    pub(crate) description: Description,
    pub(crate) period: Period,
}

/// One frame of readings or lines.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Piece {
    pub(crate) extent: Extent,
    pub(crate) period: Period,
    pub(crate) count: u32,
    /// None for a journal's arrivals, which may be anyone's.
    pub(crate) owner: Option<u32>,
    pub(crate) columns: Vec<Extremes>,
}

impl Piece {
    pub(crate) fn sensor(&self) -> Option<SensorId> {
        self.owner.map(SensorId)
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Extremes {
    pub(crate) quantity: u32,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

impl Extremes {
    pub(crate) fn quantity(self) -> QuantityId {
        QuantityId(self.quantity)
    }
}

#[derive(Clone, Default)]
pub(crate) struct Index {
    pub(crate) head: Head,
    pub(crate) pieces: Vec<Piece>,
}

impl Index {
    /// Lists `description` as the owner of a block that begins at `first`. An owner's blocks of
    /// readings never overlap.
    pub(crate) fn add_owner(&mut self, description: &Description, first: Time) {
        let goes_on = |last: &Owner| last.description == *description && last.period.last < first;
        if !self.head.owners.last().is_some_and(goes_on) {
            self.head
                .owners
                .push(Owner { description: description.clone(), period: Period::EMPTY });
        }
    }

    /// Lists `record`, if it is a block.
    pub(crate) fn add(&mut self, extent: Extent, record: &Record<'_>) {
        let (period, count, columns) = match record {
            Record::Readings(block) => {
                self.add_owner(&block.sensor, block.period.first);
                let columns = block.columns.iter().map(|column| Extremes {
                    quantity: number(&mut self.head.quantities, &column.quantity),
                    low: column.low,
                    high: column.high,
                });
                let count = block.columns.iter().fold(0, |sum, it| it.count.saturating_add(sum));
                (block.period, count, columns.collect())
            }
            Record::Lines(block) => {
                self.add_owner(&Description::bare(&block.query), Time::MAX);
                (block.period, block.count, Vec::new())
            }
            _ => return,
        };
        let number = self.head.owners.len() - 1;
        let owner = &mut self.head.owners[number];
        owner.period = owner.period.with(period);
        self.pieces.push(Piece { extent, period, count, owner: Some(number as u32), columns });
    }
}

/// The place of `name` in `names`, to which it is added if need be.
pub(crate) fn number(names: &mut Vec<String>, name: &str) -> u32 {
    names.iter().position(|it| it == name).unwrap_or_else(|| {
        names.push(name.to_owned());
        names.len() - 1
    }) as u32
}
