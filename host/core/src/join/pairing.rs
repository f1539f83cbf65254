//! Takes a batch through the similarity and the join, and checks all that they answer.

use std::iter;

use serde::{Deserialize, Serialize};

use super::window::{Entry, Id, Key, Window};
use crate::directory::slot;
use crate::service::{Arrivals, Cause, Fault, Pass, Places, Readings, Service, Strategies};
use crate::{Positions, SensorId, Time};

/// The most readings in one call to a bundle.
pub(super) const BATCH: usize = 1024;

/// How many partners to ask a join for at once: few enough to stay in the processor's cache.
const PIECE: u32 = 8192;

/// The work of a query's strategies.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
pub struct Counts {
    /// Readings that reached the join.
    pub keyed: u64,
    /// Lookups, by the join's own count.
    pub probes: u64,
    /// Matching pairs found. A phenomenon query asks only for those that can decide a link.
    pub pairs: u64,
    /// Readings that a full window or list of matches had no room for.
    pub overflow: u64,
}

/// An earlier reading that matches an arrival.
#[derive(Clone, Copy, Debug)]
pub(super) struct Partner {
    pub(super) id: Id,
    pub(super) sensor: SensorId,
    pub(super) time: Time,
}

/// The checked partners of some consecutive entries.
#[derive(Debug, Default)]
pub(super) struct Piece {
    /// Where each entry's partners end.
    ends: Vec<usize>,
    partners: Vec<Partner>,
}

impl Piece {
    pub(super) fn rows(&self) -> impl Iterator<Item = &[Partner]> {
        let starts = iter::once(&0).chain(&self.ends);
        starts.zip(&self.ends).map(|(&start, &end)| &self.partners[start..end])
    }

    /// Keeps the partners for which `keep`, given their row and them, says so.
    fn retain(&mut self, mut keep: impl FnMut(usize, &Partner) -> bool) {
        let (mut start, mut kept) = (0, 0);
        for (row, end) in self.ends.iter_mut().enumerate() {
            for n in start..*end {
                self.partners[kept] = self.partners[n];
                kept += usize::from(keep(row, &self.partners[n]));
            }
            (start, *end) = (*end, kept);
        }
        self.partners.truncate(kept);
    }
}

/// A query's two bundles, and what they have been told.
pub(super) struct Pairing {
    pub(super) strategies: Strategies,
    radius: Option<f64>,
    placed: Vec<bool>,
    /// For each sensor, the last one that it was measured against, and whether that was near.
    near: Vec<Option<(SensorId, bool)>>,
    /// How many pushed arrivals the join has yet to deal with.
    queued: usize,
}

impl Pairing {
    pub(super) fn new(strategies: Strategies, radius: Option<f64>) -> Self {
        Self { strategies, radius, placed: Vec::new(), near: Vec::new(), queued: 0 }
    }

    /// Keys the staged entries, and hands them to the join.
    pub(super) fn submit(
        &mut self,
        window: &mut Window,
        pass: Pass,
        positions: &Positions,
    ) -> Result<(), Fault> {
        let (first, span) = (window.entered(), window.span);
        let staged = window.staged();
        self.place(staged, positions)?;
        self.measure(staged, pass)?;
        let joining = || (first..).zip(&*staged).filter(|(_, entry)| entry.joins());
        let (id, sensor, now, expiry, key, low, high) = joining()
            .map(|(id, &Entry { sensor, at, time, key: Key { key, low, high }, .. })| {
                (id as u32, sensor.0, at.micros(), (time + span).micros(), key, low, high)
            })
            .collect();
        let arrivals = Arrivals { id, sensor, now, expiry, key, low, high };
        self.queued = arrivals.id.len();
        if self.queued > 0 { self.strategies.join.push(&arrivals, pass) } else { Ok(()) }
    }

    fn place(&mut self, entries: &[Entry], positions: &Positions) -> Result<(), Fault> {
        let mut places = Places::default();
        for &Entry { sensor, .. } in entries {
            if !std::mem::replace(slot(&mut self.placed, sensor), true) {
                let [x, y, z] = positions.of(sensor).map_or([f64::NAN; 3], |at| at.point());
                places.sensor.push(sensor.0);
                places.x.push(x);
                places.y.push(y);
                places.z.push(z);
            }
        }
        if places.sensor.is_empty() {
            return Ok(());
        }
        self.near.resize(self.placed.len(), None);
        self.strategies.similarity.place(&places)?;
        self.strategies.join.place(&places)
    }

    /// An entry that already has a key keeps it: the similarity sees it only to learn its history.
    fn measure(&mut self, entries: &mut [Entry], pass: Pass) -> Result<(), Fault> {
        let similarity = &mut *self.strategies.similarity;
        let keys = similarity.measure(&columns(entries.iter()), pass)?;
        if [&keys.key, &keys.low, &keys.high].iter().any(|column| column.len() != entries.len()) {
            let problem = format!("{} keys for {} readings", keys.key.len(), entries.len());
            return Err(nonsense(similarity, problem));
        }
        for (n, entry) in entries.iter_mut().enumerate().filter(|(_, e)| e.key.is_unknown()) {
            let given = Key { key: keys.key[n], low: keys.low[n], high: keys.high[n] };
            entry.key = match given {
                Key { low, high, .. } if low > high => Key::EMPTY,
                Key { key, .. } if key.is_finite() && given.reaches(given) => given,
                Key { key, low, high } => {
                    let problem = format!("the key {key} with the range {low} to {high}");
                    return Err(nonsense(similarity, problem));
                }
            };
        }
        Ok(())
    }

    /// Fills `piece` with the partners of the next staged entries, at least one.
    pub(super) fn pull(
        &mut self,
        window: &mut Window,
        positions: &Positions,
        piece: &mut Piece,
        counts: &mut Counts,
    ) -> Result<(), Fault> {
        let join = &mut *self.strategies.join;
        let pairs = if self.queued > 0 { join.pull(PIECE)? } else { Default::default() };
        let (rows, named) = (pairs.counts.len(), pairs.partners.len());
        if rows > self.queued || (rows == 0 && self.queued > 0) {
            return Err(nonsense(join, format!("{rows} answers for {} arrivals", self.queued)));
        }
        if pairs.counts.iter().map(|&count| u64::from(count)).sum::<u64>() != named as u64 {
            return Err(nonsense(
                join,
                format!("counts that do not add up to its {named} partners"),
            ));
        }
        self.queued -= rows;

        piece.ends.clear();
        piece.partners.clear();
        let (mut lengths, mut rest) = (pairs.counts.iter(), &pairs.partners[..]);
        let (mut id, span) = (window.entered(), window.span);
        while let Some((arrival, base, earlier)) = window.split_at(id) {
            if arrival.joins() {
                let Some(&length) = lengths.next() else { break };
                let (own, later) = rest.split_at(length as usize);
                rest = later;
                check(id, &arrival, arrival.at - span, own, base, earlier, &mut piece.partners)
                    .map_err(|problem| nonsense(join, problem.to_owned()))?;
            }
            piece.ends.push(piece.partners.len());
            id += 1;
        }

        self.drop_far(window, positions, piece);
        self.refine(window, piece)?;
        counts.keyed += rows as u64;
        counts.probes = counts.probes.saturating_add(pairs.probes);
        counts.pairs += piece.partners.len() as u64;
        Ok(())
    }

    fn drop_far(&mut self, window: &mut Window, positions: &Positions, piece: &mut Piece) {
        let Some(radius) = self.radius else { return };
        let staged = window.staged();
        piece.retain(|row, partner| {
            let here = staged[row].sensor;
            match &mut self.near[partner.sensor.index()] {
                &mut Some((last, near)) if last == here => near,
                known => {
                    let both = positions.of(here).zip(positions.of(partner.sensor));
                    let near = both.and_then(|(a, b)| a.distance(b)).is_some_and(|d| d <= radius);
                    known.insert((here, near)).1
                }
            }
        });
    }

    fn refine(&mut self, window: &Window, piece: &mut Piece) -> Result<(), Fault> {
        let similarity = &mut *self.strategies.similarity;
        if !similarity.refines() || piece.partners.is_empty() {
            return Ok(());
        }
        let rows = (window.entered()..).zip(piece.rows());
        let left = columns(rows.flat_map(|(id, row)| iter::repeat_n(&window[id], row.len())));
        let right = columns(piece.partners.iter().map(|partner| &window[partner.id]));
        let verdicts = similarity.refine(&left, &right)?;
        if verdicts.len() != piece.partners.len() {
            let problem = format!("{} verdicts on {} pairs", verdicts.len(), piece.partners.len());
            return Err(nonsense(similarity, problem));
        }
        let mut verdicts = verdicts.into_iter();
        piece.retain(|_, _| verdicts.next() != Some(0));
        Ok(())
    }
}

/// Turns the ids that a join named for `arrival` into partners, unless it invented one.
/// `earlier` begins at `base`, and readings timed up to `expired` are no longer live.
fn check(
    id: Id,
    arrival: &Entry,
    expired: Time,
    named: &[u32],
    base: Id,
    earlier: &mut [Entry],
    partners: &mut Vec<Partner>,
) -> Result<(), &'static str> {
    partners.reserve(named.len());
    for &short_id in named {
        let offset = short_id.wrapping_sub(base as u32);
        let Some(other) = earlier.get_mut(offset as usize).filter(|other| other.time > expired)
        else {
            return Err("a partner that is not an earlier, live reading");
        };
        if other.sensor == arrival.sensor {
            return Err("a pair from a single sensor");
        }
        if !arrival.key.reaches(other.key) {
            return Err("a partner whose key is out of range");
        }
        if std::mem::replace(&mut other.named_by, id) == id {
            return Err("the same pair twice");
        }
        let id = base + Id::from(offset);
        partners.push(Partner { id, sensor: other.sensor, time: other.time });
    }
    Ok(())
}

fn columns<'a>(entries: impl Iterator<Item = &'a Entry>) -> Readings {
    let (sensor, time, value) = entries.map(|e| (e.sensor.0, e.time.micros(), e.value)).collect();
    Readings { sensor, time, value }
}

fn nonsense(service: &dyn Service, problem: String) -> Fault {
    service.fault(Cause::Nonsense(problem))
}
