//! Journals: what was committed, in order of arrival.

mod encoder;
mod file;
mod writer;

use std::path::Path;
use std::sync::Arc;

use isotherm_core::{Arrival, QuantityId, Reading, SensorId, Span, Time};

pub(crate) use self::encoder::Encoder;
pub(crate) use self::file::{JournalFile, Sealed};
pub(crate) use self::writer::Writer;
pub use self::writer::{Commit, Mark};
use crate::Damage;
use crate::frame::{self, Extent};
use crate::index::{Head, Index, Owner, Period, Piece};
use crate::pending::Batch;
use crate::record::{Arrivals, Names, Record};

/// A journal in memory, checked but still compressed.
#[derive(Default)]
pub(crate) struct Journal {
    bytes: Vec<u8>,
    pub(crate) names: Names,
    pub(crate) frames: Vec<ArrivalFrame>,
    pub(crate) results: Index,
    pub(crate) clock: Clock,
    /// The archive's running time at the first commit and at the last.
    pub(crate) written: Option<(Span, Span)>,
    /// Where the last commit begins, if it is a joint one.
    pub(crate) last_joint: Option<u64>,
    pub(crate) damage: Vec<Damage>,
}

pub(crate) struct ArrivalFrame {
    pub(crate) piece: Piece,
    pub(crate) latest: Time,
    /// The earliest time to which the clock stepped back later in the journal.
    pub(crate) ceiling: Time,
}

/// What the gateway's clock did during a journal.
#[derive(Clone, Copy)]
pub(crate) struct Clock {
    /// The latest arrival, with none counted as later than a step back that followed it.
    pub(crate) latest: Time,
    /// The earliest time to which it stepped back.
    pub(crate) ceiling: Time,
}

impl Default for Clock {
    fn default() -> Self {
        Self { latest: Time::MIN, ceiling: Time::MAX }
    }
}

impl Clock {
    pub(crate) fn of(batch: &Batch) -> Self {
        let latest = batch.arrivals.iter().map(|arrival| arrival.at).max();
        Self {
            latest: latest.unwrap_or(Time::MIN),
            ceiling: batch.stepped_back.unwrap_or(Time::MAX),
        }
    }

    pub(crate) fn then(self, later: Self) -> Self {
        Self {
            latest: self.latest.min(later.ceiling).max(later.latest),
            ceiling: self.ceiling.min(later.ceiling),
        }
    }
}

impl Journal {
    pub(crate) fn of(batches: &[Arc<Batch>]) -> Self {
        let mut bytes = Vec::new();
        Encoder::default().encode(batches, &mut bytes);
        Self::parse(bytes, Path::new(""))
    }

    pub(crate) fn parse(bytes: Vec<u8>, path: &Path) -> Self {
        let mut journal = Self::default();
        for found in frame::walk(&bytes) {
            match found {
                Ok((extent, record)) => journal.take(extent, record),
                Err(offset) => journal.damage.push(Damage::at(path, offset)),
            }
        }
        Self { bytes, ..journal }
    }

    fn take(&mut self, extent: Extent, record: Record<'_>) {
        match record {
            Record::Begin { ran, is_joint } => {
                self.written = Some((self.written.map_or(ran, |(first, _)| first), ran));
                self.last_joint = is_joint.then_some(extent.offset);
            }
            // Each earlier name took a byte at least.
            Record::Names { first_sensor, first_quantity, names }
                if u64::from(first_sensor.max(first_quantity)) <= extent.offset =>
            {
                place(&mut self.names.sensors, first_sensor, names.sensors);
                place(&mut self.names.quantities, first_quantity, names.quantities);
            }
            Record::SteppedBack(ceiling) => {
                self.clock = self.clock.then(Clock { ceiling, ..Clock::default() });
                self.frames.iter_mut().for_each(|it| it.ceiling = it.ceiling.min(ceiling));
            }
            Record::Arrivals(Arrivals { count, period, latest, .. }) => {
                self.clock.latest = self.clock.latest.max(latest);
                let piece = Piece { extent, period, count, owner: None, columns: Vec::new() };
                self.frames.push(ArrivalFrame { piece, latest, ceiling: Time::MAX });
            }
            other => self.results.add(extent, &other),
        }
    }

    pub(crate) fn frame(&self, Extent { offset, length }: Extent) -> &[u8] {
        &self.bytes[offset as usize..][..length as usize]
    }

    pub(crate) fn count(&self) -> u64 {
        self.frames.iter().map(|frame| u64::from(frame.piece.count)).sum()
    }

    pub(crate) fn period(&self) -> Period {
        self.frames.iter().fold(Period::EMPTY, |all, frame| all.with(frame.piece.period))
    }

    /// Whether `reading` is of one of the gateway's own sensors.
    pub(crate) fn is_own(&self, reading: &Reading) -> bool {
        self.names.sensors[reading.sensor.index()].entry.is_some()
    }

    /// The arrivals of `piece`, but for any whose names are lost.
    pub(crate) fn arrivals(&self, piece: &Piece) -> Vec<Arrival> {
        let Some((Record::Arrivals(packed), _)) = frame::parse(self.frame(piece.extent)) else {
            return Vec::new();
        };
        let mut arrivals = unpack(&packed).unwrap_or_default();
        let Names { sensors, quantities } = &self.names;
        arrivals.retain(|Arrival { reading, .. }| {
            sensors.get(reading.sensor.index()).is_some_and(|it| !it.description.name.is_empty())
                && quantities.get(reading.quantity.index()).is_some_and(|it| !it.is_empty())
        });
        arrivals
    }

    /// Its names as a segment would list them. Other gateways' sensors are left blank.
    pub(crate) fn head(&self) -> Head {
        let last = self.period().last;
        let owners = self.names.sensors.iter().map(|sensor| match sensor.entry {
            Some(_) => Owner {
                description: sensor.description.clone(),
                period: Period { first: sensor.since, last },
            },
            None => Owner { description: Default::default(), period: Period::EMPTY },
        });
        Head { owners: owners.collect(), quantities: self.names.quantities.clone() }
    }
}

/// Puts `names` in `list` from `first` on. Names that damage has taken stay blank.
fn place<T: Default>(list: &mut Vec<T>, first: u32, names: Vec<T>) {
    if list.len() <= first as usize {
        list.resize_with(first as usize, T::default);
        list.extend(names);
    }
}

fn unpack(packed: &Arrivals<'_>) -> Option<Vec<Arrival>> {
    let count = packed.count;
    let (sensors, quantities) = (packed.sensors.unpack(count)?, packed.quantities.unpack(count)?);
    let (arrived, lateness) = (packed.arrived.unpack(count)?, packed.lateness.unpack(count)?);
    let arrival = |(row, value): (usize, f64)| Arrival {
        at: Time::from_micros(arrived[row]),
        reading: Reading {
            sensor: SensorId(sensors[row] as u32),
            quantity: QuantityId(quantities[row] as u32),
            time: Time::from_micros(arrived[row].wrapping_sub(lateness[row])),
            value,
        },
    };
    Some(packed.values.unpack(count)?.into_iter().enumerate().map(arrival).collect())
}
