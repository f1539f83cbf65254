//! Turns what changes in the state into rows for the user and notes for the join.

use std::collections::BTreeMap;

use super::extremes::LifeExtremes;
use super::observer::Observer;
use super::succession::Fate;
use super::tracker::Tracker;
use super::window::{Entry, Window};
use crate::row::{Centre, Change, Event, Figures, Pair, Row, Sign, Sink};
use crate::service::Note;
use crate::{Directory, Position, QuantityId, Reading, SensorId, Time};

/// What outlives every strategy of a query.
pub(super) struct Record {
    /// Known from the first reading on.
    pub(super) quantity: QuantityId,
    pub(super) tracker: Option<Tracker>,
    pub(super) extremes: LifeExtremes,
    /// Waiting for the join's next batch; none unless it wants them.
    pub(super) notes: Option<Vec<Note>>,
    pub(super) edges_formed: u64,
    pub(super) phenomena_found: u64,
}

impl Record {
    pub(super) fn reporter<'a>(
        &'a mut self,
        directory: &'a Directory,
        sink: Sink<'a>,
    ) -> Reporter<'a> {
        Reporter { record: self, directory, sink }
    }
}

pub(super) struct Reporter<'a> {
    pub(super) record: &'a mut Record,
    directory: &'a Directory,
    sink: Sink<'a>,
}

impl Observer for Reporter<'_> {
    fn pair(&mut self, time: Time, sign: Sign, a: &Entry, b: &Entry) {
        let by_name = || self.directory.name(a.sensor).cmp(self.directory.name(b.sensor));
        let later_first =
            if a.time.cmp(&b.time).then_with(by_name).is_gt() { [a, b] } else { [b, a] };
        let quantity = self.record.quantity;
        let [i, j] = later_first.map(|&Entry { sensor, time, value, .. }| Reading {
            sensor,
            quantity,
            time,
            value,
        });
        (self.sink)(Row::Pair(Pair { time, sign, i, j }));
    }

    fn edge(&mut self, sign: Sign, a: SensorId, b: SensorId) {
        let Some(tracker) = &mut self.record.tracker else { return };
        let note = match sign {
            Sign::Plus => {
                tracker.add_edge(a, b);
                self.record.edges_formed += 1;
                Note::EdgeFormed(a, b)
            }
            Sign::Minus => {
                tracker.remove_edge(a, b);
                Note::EdgeEnded(a, b)
            }
        };
        if let Some(notes) = &mut self.record.notes {
            notes.push(note);
        }
    }

    fn close(&mut self, instant: Time, window: &Window) {
        let Some(tracker) = &mut self.record.tracker else { return };
        let fates = tracker.evaluate(self.directory);
        let lives = &mut self.record.extremes;
        lives.catch_up((window, instant), |sensor| tracker.phenomenon_of(sensor), self.directory);
        if let Some(notes) = &mut self.record.notes {
            note_moves(&fates, notes);
        }
        for Fate { id, event, before, after, related } in fates {
            self.record.phenomena_found += u64::from(before.is_empty());
            let joined = newcomers(&before, &after, self.directory);
            window.live(&joined, instant).for_each(|entry| lives.add(id, entry, self.directory));
            let extremes = match after.is_empty() {
                true => lives.by_id.remove(&id),
                false => lives.by_id.get(&id).copied(),
            };
            let change = describe(id, event, after, instant, window, self.directory);
            (self.sink)(Row::Phenomenon(Change { related, extremes, ..change }));
        }
    }
}

/// Those of `after` that are not in `before`. Both are sorted by name.
fn newcomers(before: &[SensorId], after: &[SensorId], directory: &Directory) -> Vec<SensorId> {
    let mut before = before.iter().peekable();
    let is_new = |sensor: &SensorId| {
        let is_gone =
            |old: &&SensorId| *old != sensor && directory.name(**old) < directory.name(*sensor);
        while before.next_if(is_gone).is_some() {}
        before.next_if(|old| *old == sensor).is_none()
    };
    after.iter().copied().filter(is_new).collect()
}

/// Notes each sensor that is in another phenomenon than before, or in none.
fn note_moves(fates: &[Fate], notes: &mut Vec<Note>) {
    let mut was_in: BTreeMap<SensorId, u64> =
        fates.iter().flat_map(|fate| fate.before.iter().map(|&member| (member, fate.id))).collect();
    for fate in fates {
        let moved = fate.after.iter().filter(|member| was_in.remove(member) != Some(fate.id));
        notes.extend(moved.map(|&member| Note::Joined(member, fate.id)));
    }
    notes.extend(was_in.into_keys().map(Note::Left));
}

/// A phenomenon's line, with the figures of its members at `time`.
pub(super) fn describe(
    id: u64,
    event: Event,
    members: Vec<SensorId>,
    time: Time,
    window: &Window,
    directory: &Directory,
) -> Change {
    let figures = figures(window.live(&members, time).map(|entry| entry.value));
    let centre = centre(members.iter().filter_map(|&member| directory.positions().of(member)));
    Change { time, event, id, members, related: Vec::new(), figures, centre, extremes: None }
}

fn figures(values: impl Iterator<Item = f64>) -> Option<Figures> {
    let start = (0.0, 0.0, f64::INFINITY, f64::NEG_INFINITY);
    let (count, sum, min, max) = values.fold(start, |(count, sum, min, max), value| {
        (count + 1.0, sum + value, value.min(min), value.max(max))
    });
    // Rounding could otherwise put the mean of equal values a hair outside them.
    (count > 0.0).then(|| Figures { mean: f64::clamp(sum / count, min, max), min, max })
}

/// Should members mix metres and degrees, the centre is of those in metres.
fn centre(positions: impl Iterator<Item = Position>) -> Option<Centre> {
    let (mut plane, mut globe) = ([0.0; 3], [0.0; 3]);
    for position in positions {
        let (sums, a, b) = match position {
            Position::Plane { x, y, .. } => (&mut plane, x, y),
            Position::Globe { lat, lon, .. } => (&mut globe, lat, lon),
        };
        *sums = [sums[0] + a, sums[1] + b, sums[2] + 1.0];
    }
    let mean = |[a, b, count]: [f64; 3]| (count > 0.0).then(|| (a / count, b / count));
    let in_metres = mean(plane).map(|(x, y)| Centre::Plane { x, y });
    in_metres.or(mean(globe).map(|(lat, lon)| Centre::Globe { lat, lon }))
}
