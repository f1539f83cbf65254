//! The exact join: a grid over space, and in each cell the live readings in order of key.
//!
//! An arrival looks only at the cells that its radius touches, and there only at the keys in its
//! range. Without a radius there is one cell.

mod grid;
mod shelf;
mod sieve;

use std::time::Duration;

use isotherm_sdk::join::{Arrival, Found, Join, Setting};
use isotherm_sdk::{Error, Parameters, Pass, Point, SensorId, Time};

use crate::grid::Grid;
use crate::shelf::{Entry, Shelf};
use crate::sieve::Sieve;

/// The exact join.
pub struct Indexed {
    grid: Grid,
    /// One for each cell of the grid.
    shelves: Vec<Shelf>,
    sieve: Sieve,
    window: Duration,
    next_sweep: Time,
}

impl Join for Indexed {
    fn start(_: &Parameters, setting: Setting) -> Result<Self, Error> {
        // A hair too long, so that rounding loses no pair.
        let reach = setting.radius.map(|radius| radius * (1.0 + 1e-9) + 1e-6);
        Ok(Self {
            grid: Grid::new(reach),
            shelves: Vec::new(),
            sieve: Sieve::new(),
            window: setting.window,
            next_sweep: Time(i64::MIN),
        })
    }

    fn place(&mut self, sensor: SensorId, at: Option<Point>) {
        self.grid.place(sensor, at.unwrap_or_default());
        self.shelves.resize_with(self.grid.cells(), Shelf::default);
    }

    fn arrive(&mut self, arrival: Arrival, _: Pass, found: &mut Found) {
        let Arrival { id, sensor, now, expiry, key } = arrival;
        if now >= self.next_sweep {
            self.sweep(now);
        }
        let (home, here) = self.grid.locate(sensor);
        let fits = move |it: &Entry| (it.expiry > now) & (it.sensor != sensor);
        let in_range = move |it: &Entry| (key.low <= it.key) & (it.key <= key.high);
        for (cell, limit) in self.grid.within_reach(home, here) {
            let (shelf, sieve, out) = (&self.shelves[cell], &mut self.sieve, &mut found.partners);
            match (limit, shelf.few()) {
                (None, Some(all)) => sieve.sift(all, move |it| fits(it) & in_range(it), out),
                (None, None) => shelf.search(key, |page| sieve.sift_many(page, fits, out)),
                (Some(limit), _) => {
                    let near = move |it: &Entry| here.distance_squared(it.at) <= limit;
                    shelf.search(key, |page| {
                        sieve.sift_many(page, move |it| fits(it) & near(it), out)
                    });
                }
            }
            found.probes += 1;
        }
        self.sieve.empty_into(&mut found.partners);
        self.shelves[home].insert(Entry { key: key.key, expiry, at: here, sensor, id }, now);
    }
}

impl Indexed {
    /// Shelves tidy themselves as they fill. This catches those that no longer get readings.
    fn sweep(&mut self, now: Time) {
        self.shelves.iter_mut().for_each(|shelf| shelf.tidy(now));
        self.next_sweep = now + self.window;
    }
}

isotherm_sdk::export_join!(Indexed);

#[cfg(test)]
mod tests;
