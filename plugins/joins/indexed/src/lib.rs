//! The exact join: a grid over space, and in each cell the live readings in order of key.
//!
//! An arrival looks only at the cells that its radius touches, and there only at the keys in its
//! range. Without a radius there is one cell.

mod grid;
mod shelf;

use isotherm_sdk::join::{Arrival, Found, Join, Setting};
use isotherm_sdk::{Error, Parameters, Pass, Point, SensorId, Time};

use crate::grid::Grid;
use crate::shelf::{Entry, Shelf};

/// The exact join.
pub struct Indexed {
    grid: Grid,
    /// One for each cell of the grid.
    shelves: Vec<Shelf>,
    /// The square of the radius, a hair too long so that rounding loses no pair.
    reach_squared: Option<f64>,
    window: std::time::Duration,
    next_sweep: Time,
}

impl Join for Indexed {
    fn start(_: &Parameters, setting: Setting) -> Result<Self, Error> {
        let reach = setting.radius.map(|radius| radius * (1.0 + 1e-9) + 1e-6);
        Ok(Self {
            grid: Grid::new(reach),
            shelves: Vec::new(),
            reach_squared: reach.map(|reach| reach * reach),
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
        for &cell in self.grid.around(home) {
            let shelf = &self.shelves[cell as usize];
            let fits = |other: &Entry| (other.expiry > now) & (other.sensor != sensor);
            match self.reach_squared {
                None => shelf.collect(key, fits, &mut found.partners),
                Some(reach) => {
                    let near = |other: &Entry| here.distance_squared(other.at) <= reach;
                    shelf.collect(key, |other| fits(other) & near(other), &mut found.partners);
                }
            }
            found.probes += 1;
        }
        self.shelves[home as usize]
            .insert(Entry { key: key.key, expiry, at: here, sensor, id }, now);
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
