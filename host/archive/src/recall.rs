//! Reads arrivals back as they came, so that windows can be rebuilt.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use isotherm_core::engine::Page;
use isotherm_core::{Arrival, Directory, Reading, SensorId, Time};

use crate::Error;
use crate::damage::DamageLog;
use crate::journal::{Clock, Journal, JournalFile, Sealed};
use crate::record::{NamedSensor, Names};
use crate::state::Shared;

enum Stored {
    Sealed(Sealed),
    Unsealed(JournalFile),
    Uncommitted(Box<Journal>),
}

/// What has arrived since some time, of any gateway, and committed or not.
///
/// Readings dated after a step back of the clock that followed them are left out, and the others
/// are taken to have arrived by then.
pub struct Recall {
    shared: Arc<Shared>,
    from: Time,
    /// Each with the earliest time to which the clock stepped back after it.
    waiting: VecDeque<(Stored, Time)>,
    journal: Journal,
    ceiling: Time,
    next_frame: usize,
    log: DamageLog,
}

impl Recall {
    pub(crate) fn new(shared: &Arc<Shared>, from: Time) -> Self {
        let snapshot = shared.snapshot();
        let uncommitted = snapshot.uncommitted();
        let stored = (snapshot.sealed.into_iter().map(|it| (it.clock, Stored::Sealed(it))))
            .chain(snapshot.unsealed.into_iter().map(|it| (it.clock, Stored::Unsealed(it))))
            .chain([(uncommitted.clock, Stored::Uncommitted(uncommitted.into()))]);
        let (mut waiting, mut ceiling) = (VecDeque::new(), Time::MAX);
        for (clock, journal) in stored.rev() {
            if clock.latest.min(ceiling) >= from {
                waiting.push_front((journal, ceiling));
            }
            ceiling = ceiling.min(clock.ceiling);
        }
        let (shared, log) = (shared.clone(), DamageLog::new(shared));
        Self { shared, from, waiting, journal: Journal::default(), ceiling, next_frame: 0, log }
    }

    /// The next page. Sensors that `directory` lacks enter it as they were then, if it has room.
    pub fn next_page(&mut self, directory: &mut Directory) -> Result<Option<Page>, Error> {
        let Some(stored) = self.next_arrivals()? else { return Ok(None) };
        let (mut page, names) = (Page::default(), &self.journal.names);
        let (mut sensors, mut quantities) = (HashMap::default(), HashMap::default());
        for Arrival { at, reading } in stored {
            let sensor = *sensors.entry(reading.sensor).or_insert_with(|| {
                enter(&names.sensors[reading.sensor.index()], directory, &mut page.entries)
            });
            let quantity = *quantities.entry(reading.quantity).or_insert_with(|| {
                directory.add_quantity(&names.quantities[reading.quantity.index()]).ok()
            });
            match sensor.zip(quantity) {
                Some((sensor, quantity)) => {
                    page.arrivals
                        .push(Arrival { at, reading: Reading { sensor, quantity, ..reading } });
                }
                None => page.unnamed += 1,
            }
        }
        Ok(Some(page))
    }

    /// The next frame's arrivals, under their journal's numbers.
    fn next_arrivals(&mut self) -> Result<Option<Vec<Arrival>>, Error> {
        loop {
            while let Some(frame) = self.journal.frames.get(self.next_frame) {
                self.next_frame += 1;
                let ceiling = self.ceiling.min(frame.ceiling);
                if frame.latest.min(ceiling) >= self.from {
                    let mut arrivals = self.journal.arrivals(&frame.piece);
                    arrivals.iter_mut().for_each(|arrival| arrival.at = arrival.at.min(ceiling));
                    arrivals.retain(|it| it.reading.time <= ceiling && it.at >= self.from);
                    return Ok(Some(arrivals));
                }
            }
            let Some((stored, ceiling)) = self.waiting.pop_front() else { return Ok(None) };
            (self.ceiling, self.next_frame) = (ceiling, 0);
            self.journal = self.read(stored)?;
        }
    }

    fn read(&mut self, stored: Stored) -> Result<Journal, Error> {
        Ok(match stored {
            Stored::Sealed(sealed) => (sealed.open(&self.shared.folder)?)
                .map_or_else(Journal::default, |file| file.read(&mut self.log)),
            Stored::Unsealed(file) => file.read(&mut self.log),
            Stored::Uncommitted(journal) => *journal,
        })
    }
}

/// The last `most` readings to arrive from the sensor called `name`, of any gateway, as far as they
/// are among the last `searched` of all sensors. Each is a time, a quantity and a value.
pub(crate) fn recent(
    shared: &Arc<Shared>,
    name: &str,
    (most, mut searched): (usize, usize),
) -> Result<Vec<(Time, String, f64)>, Error> {
    let (mut recall, mut found) = (Recall::new(shared, Time::MIN), Vec::new());
    while searched > 0
        && found.len() < most
        && let Some((stored, ceiling)) = recall.waiting.pop_back()
    {
        let journal = recall.read(stored)?;
        let Names { sensors, quantities } = &journal.names;
        let arrivals = journal.frames.iter().rev().flat_map(|frame| {
            let arrivals = journal.arrivals(&frame.piece).into_iter().rev();
            arrivals.filter(move |it| it.reading.time <= ceiling.min(frame.ceiling))
        });
        let readings = arrivals.take(searched).inspect(|_| searched -= 1).map(|it| it.reading);
        let own = readings.filter(|it| sensors[it.sensor.index()].description.name == name);
        let named = own.map(|it| (it.time, quantities[it.quantity.index()].clone(), it.value));
        found.extend(named.take(most - found.len()));
    }
    found.sort_by_key(|&(time, ..)| time);
    Ok(found)
}

/// The latest arrival that the archive holds.
pub(crate) fn latest(shared: &Shared) -> Option<Time> {
    let snapshot = shared.snapshot();
    let clocks = (snapshot.sealed.iter().map(|it| it.clock))
        .chain(snapshot.unsealed.iter().map(|it| it.clock))
        .chain(snapshot.pending.iter().map(|batch| Clock::of(batch)));
    Some(clocks.fold(Clock::default(), Clock::then).latest).filter(|&latest| latest > Time::MIN)
}

fn enter(
    NamedSensor { description, entry, .. }: &NamedSensor,
    directory: &mut Directory,
    entries: &mut HashMap<SensorId, String>,
) -> Option<SensorId> {
    let is_new = directory.find_sensor(&description.name).is_none();
    let sensor = directory.add_sensor(&description.name).ok()?;
    if is_new {
        directory.describe(sensor, description.position, description.tags.clone());
    }
    entries.extend(entry.clone().map(|entry| (sensor, entry)));
    Some(sensor)
}
