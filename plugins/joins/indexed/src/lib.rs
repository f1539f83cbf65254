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

use crate::grid::{Grid, Share, Surroundings};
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
        let reach = setting.radius.map_or(f64::INFINITY, |radius| radius * (1.0 + 1e-9) + 1e-6);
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
        let Self { grid, shelves, sieve, .. } = self;
        let Surroundings { inside, edge } = grid.surroundings(home);
        let out = &mut found.partners;
        let fits = move |it: &Entry| (it.expiry > now) & (it.sensor != sensor);
        for &cell in inside {
            shelves[cell].gather(key, fits, sieve, out);
        }
        for &cell in edge {
            let is_near = |it: &Entry| grid.reaches(here, it.sensor);
            match grid.share(here, cell) {
                Share::All => shelves[cell].gather(key, fits, sieve, out),
                Share::Part => shelves[cell].gather(key, |it| fits(it) & is_near(it), sieve, out),
                Share::None => continue,
            }
            found.probes += 1;
        }
        found.probes += inside.len() as u64;
        sieve.empty_into(out);
        shelves[home].insert(Entry { key: key.key, expiry, sensor, id }, now);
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
