//! What a scan learns from the files' heads before it reads any reading.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashSet;
use isotherm_core::{Directory, QuantityId, SensorId, Time};

use super::Selection;
use crate::Error;
use crate::damage::DamageLog;
use crate::index::{Head, Owner, Period, Piece};
use crate::record::Description;
use crate::source::Source;

pub(super) struct Catalog {
    pub(super) directory: Directory,
    /// Those that may hold selected readings, in order of writing, and the times of these.
    pub(super) sources: Vec<(Source, Period)>,
    /// By sensor, the times for which it may have repeats.
    overlaps: Vec<Vec<Period>>,
}

/// What the heads say of one sensor.
#[derive(Default)]
struct Known {
    /// As it was latest in the range, and how late that was.
    then: Option<((Time, Time), Description)>,
    /// The latest position, and the latest value of each tag.
    latest: Description,
    last_reading: Option<Time>,
    overlaps: Vec<Period>,
}

impl Known {
    /// `period` is where its readings may lie.
    fn learn(&mut self, owner: Owner, period: Period, times: &Range<Time>) {
        let Owner { description, period: described } = owner;
        if period.touches(times) {
            let lateness = match described.first < times.end {
                true => (described.last.min(times.end), described.first),
                false => (Time::MIN, Time::MIN),
            };
            if self.then.as_ref().is_none_or(|(best, _)| *best <= lateness) {
                self.then = Some((lateness, description.clone()));
            }
            if let Some(last) = self.last_reading.filter(|&last| period.first <= last) {
                self.overlaps.push(Period { first: period.first, last: last.min(period.last) });
            }
            self.last_reading = self.last_reading.max(Some(period.last));
        }
        self.latest.position = description.position.or(self.latest.position);
        self.latest.tags.extend(description.tags);
    }
}

impl Catalog {
    pub(super) fn new(
        all: Vec<Source>,
        Selection { times, sensors: wanted, .. }: &Selection,
        log: &mut DamageLog,
    ) -> Result<Self, Error> {
        let wanted = HashSet::from_iter(wanted);
        let (mut sensors, mut quantities) = (BTreeMap::<_, Known>::new(), BTreeSet::new());
        let mut sources = Vec::new();
        for source in all {
            let (head, mut held) = (source.head(log)?, Period::EMPTY);
            quantities.extend(head.quantities);
            let mixed = source.mixed_period();
            for mut owner in head.owners {
                let name = std::mem::take(&mut owner.description.name);
                if !name.is_empty() && (wanted.is_empty() || wanted.contains(&name)) {
                    let period = mixed.unwrap_or(owner.period);
                    held = if period.touches(times) { held.with(period) } else { held };
                    sensors.entry(name).or_default().learn(owner, period, times);
                }
            }
            sources.extend((!held.is_empty()).then_some((source, held)));
        }

        let (mut directory, mut overlaps) = (Directory::default(), Vec::new());
        for (name, Known { then, mut latest, overlaps: of_sensor, .. }) in sensors {
            let Some((_, then)) = then else { continue };
            let Ok(sensor) = directory.add_sensor(&name) else { continue };
            latest.tags.extend(then.tags);
            directory.describe(sensor, then.position.or(latest.position), latest.tags);
            overlaps.push(of_sensor);
        }
        quantities.iter().for_each(|name| drop(directory.add_quantity(name)));
        Ok(Self { directory, sources, overlaps })
    }

    pub(super) fn numbering(&self, head: &Head) -> Numbering {
        let sensor = |owner: &Owner| self.directory.find_sensor(&owner.description.name);
        Numbering {
            sensors: head.owners.iter().map(sensor).collect(),
            quantities: head.quantities.iter().map(|it| self.directory.find_quantity(it)).collect(),
        }
    }

    /// Whether a reading in `piece` may be the first of several with its identity. Then it must be
    /// read even if its value fails, or a repeat that passes would take its place.
    pub(super) fn may_be_repeated(&self, piece: &Piece, numbering: &Numbering) -> bool {
        piece.sensor().and_then(|sensor| numbering.sensor(sensor)).is_none_or(|sensor| {
            self.overlaps[sensor.index()].iter().any(|overlap| overlap.meets(piece.period))
        })
    }

    /// The times of the first and the last reading within `times`.
    pub(super) fn period(&self, times: &Range<Time>, log: &mut DamageLog) -> Result<Period, Error> {
        let is_inside = |period: Period| times.start <= period.first && period.last < times.end;
        let mut found = Period::EMPTY;
        for (source, held) in &self.sources {
            if is_inside(*held) && source.mixed_period().is_none() {
                found = found.with(*held);
                continue;
            }
            let index = source.index(log)?;
            let numbering = self.numbering(&index.head);
            // After a journal's last piece and its first, the others seldom have anything to add.
            for piece in index.pieces.last().into_iter().chain(&index.pieces) {
                if !numbering.may_select(piece, times) || found.with(piece.period) == found {
                    continue;
                } else if piece.owner.is_some() && is_inside(piece.period) {
                    found = found.with(piece.period);
                    continue;
                }
                let rename = |sensor, quantity| numbering.series(sensor, quantity);
                source.readings(piece, times, rename, log, |reading| {
                    found = found.with(Period::of([reading.time]));
                })?;
            }
        }
        Ok(found)
    }
}

/// The scan's numbers, by those of one file.
pub(super) struct Numbering {
    sensors: Vec<Option<SensorId>>,
    quantities: Vec<Option<QuantityId>>,
}

impl Numbering {
    fn sensor(&self, sensor: SensorId) -> Option<SensorId> {
        *self.sensors.get(sensor.index())?
    }

    pub(super) fn series(
        &self,
        sensor: SensorId,
        quantity: QuantityId,
    ) -> Option<(SensorId, QuantityId)> {
        self.sensor(sensor).zip(*self.quantities.get(quantity.index())?)
    }

    /// Whether `piece` may hold readings of a selected sensor within `times`.
    pub(super) fn may_select(&self, piece: &Piece, times: &Range<Time>) -> bool {
        piece.period.touches(times) && piece.sensor().is_none_or(|it| self.sensor(it).is_some())
    }
}
