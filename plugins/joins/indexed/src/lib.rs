//! The exact join: a grid over space, and in each cell the live readings.
//!
//! An arrival looks only at the cells that its radius touches. Without a radius there is one cell.
//! Where every pair is wanted, a cell's readings lie on one [`Shelf`], in order of key. Under a
//! quota each sensor has a [`Track`], of which a search reads only the end.

mod grid;
mod shelf;
mod sieve;
mod track;

use std::time::Duration;

use isotherm_sdk::join::{Arrival, Found, Join, ReadingId, Setting};
use isotherm_sdk::{Error, Parameters, Pass, Point, SensorId, Time};

use crate::grid::{Grid, Share, Surroundings};
use crate::shelf::{Entry, Shelf};
use crate::sieve::Sieve;
use crate::track::Track;

/// A search looks at every track of a cell, so its further sensors use the shelf.
const MAX_TRACKS: usize = 1024;

/// The exact join.
pub struct Indexed {
    grid: Grid,
    /// For each cell of the grid.
    cells: Vec<Cell>,
    sieve: Sieve,
    quota: Option<usize>,
    window: Duration,
    next_sweep: Time,
}

#[derive(Default)]
struct Cell {
    shelf: Shelf,
    /// In order of sensor.
    tracks: Vec<Track>,
}

impl Join for Indexed {
    fn start(_: &Parameters, setting: Setting) -> Result<Self, Error> {
        // A hair too long, so that rounding loses no pair.
        let reach = setting.radius.map_or(f64::INFINITY, |radius| radius * (1.0 + 1e-9) + 1e-6);
        Ok(Self {
            grid: Grid::new(reach),
            cells: Vec::new(),
            sieve: Sieve::new(),
            quota: None,
            window: setting.window,
            next_sweep: Time(i64::MIN),
        })
    }

    fn set_quota(&mut self, count: usize) {
        self.quota = Some(count);
    }

    fn place(&mut self, sensor: SensorId, at: Option<Point>) {
        self.grid.place(sensor, at.unwrap_or_default());
        self.cells.resize_with(self.grid.cells(), Cell::default);
    }

    fn arrive(&mut self, arrival: Arrival, _: Pass, found: &mut Found) {
        if arrival.now >= self.next_sweep {
            self.sweep(arrival.now);
        }
        let (home, here) = self.grid.locate(arrival.sensor);
        let Self { grid, cells, sieve, quota, .. } = self;
        let Surroundings { inside, edge } = grid.surroundings(home);
        let (wanted, out) = ((&arrival, quota.unwrap_or_default()), &mut found.partners);
        for &cell in inside {
            cells[cell].gather(wanted, |_| true, sieve, out);
        }
        for &cell in edge {
            match grid.share(here, cell) {
                Share::All => cells[cell].gather(wanted, |_| true, sieve, out),
                Share::Part => cells[cell].gather(wanted, |it| grid.reaches(here, it), sieve, out),
                Share::None => continue,
            }
            found.probes += 1;
        }
        found.probes += inside.len() as u64;
        sieve.empty_into(out);
        cells[home].insert(&arrival, if quota.is_some() { MAX_TRACKS } else { 0 });
    }
}

impl Indexed {
    /// Shelves and tracks tidy themselves as they fill. This catches those that get no readings.
    fn sweep(&mut self, now: Time) {
        for Cell { shelf, tracks } in &mut self.cells {
            shelf.tidy(now);
            tracks.retain_mut(|track| track.tidy(now));
        }
        self.next_sweep = now + self.window;
    }
}

impl Cell {
    #[inline(always)]
    fn gather(
        &self,
        wanted @ (arrival, _): (&Arrival, usize),
        is_near: impl Fn(SensorId) -> bool + Copy,
        sieve: &mut Sieve,
        partners: &mut Vec<ReadingId>,
    ) {
        let &Arrival { sensor, now, key, .. } = arrival;
        let fits = move |it: &Entry| (it.expiry > now) & (it.sensor != sensor) & is_near(it.sensor);
        self.shelf.gather(key, fits, sieve, partners);
        for track in &self.tracks {
            if track.may_match(arrival) && is_near(track.sensor) {
                track.gather(wanted, sieve, partners);
            }
        }
    }

    fn insert(&mut self, arrival: &Arrival, max_tracks: usize) {
        let &Arrival { id, sensor, now, expiry, key } = arrival;
        match self.tracks.binary_search_by_key(&sensor, |track| track.sensor) {
            Ok(place) => self.tracks[place].insert(arrival),
            Err(place) if self.tracks.len() < max_tracks => {
                // Most cells have one sensor.
                self.tracks.reserve_exact(1);
                self.tracks.insert(place, Track::new(sensor));
                self.tracks[place].insert(arrival);
            }
            Err(_) => self.shelf.insert(Entry { key: key.key, expiry, sensor, id }, now),
        }
    }
}

isotherm_sdk::export_join!(Indexed);

#[cfg(test)]
mod tests;
