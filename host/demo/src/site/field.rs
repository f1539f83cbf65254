//! The demo's hall: where its thermometers are, and the hot spots that cross it.

use std::f64::consts::TAU;
use std::time::Instant;

use serde::Serialize;

use crate::playback::{Playback, PlaybackChange, Show};

pub(super) const COLUMNS: usize = 21;
pub(super) const ROWS: usize = 12;
const PITCH_M: f64 = 2.0;
/// Above this a place counts as hot, in °C.
pub(super) const HOT: f64 = 30.0;
const AMBIENT: f64 = 20.0;
const NOISE: f64 = 0.3;
/// A spot takes this long to warm up, and as long to cool down.
const RAMP_S: f64 = 6.0;

/// One spot after another, each swinging east and west, and north and south.
struct Course {
    centre: [f64; 2],
    reach: [f64; 2],
    swing_s: [f64; 2],
    /// How far into its first life it is when the demo starts.
    head_start_s: f64,
    life_s: f64,
    /// At its centre, above the ambient temperature.
    excess: f64,
    /// The distance at which its excess has fallen by a factor of e.
    width_m: f64,
}

/// The swings share no period, so the spots meet and part in ever new places.
const COURSES: [Course; 3] = [
    Course {
        centre: [16.0, 14.0],
        reach: [11.0, 4.0],
        swing_s: [97.0, 61.0],
        head_start_s: 48.0,
        life_s: 113.0,
        excess: 24.0,
        width_m: 4.6,
    },
    Course {
        centre: [25.0, 8.0],
        reach: [11.0, -4.0],
        swing_s: [83.0, 47.0],
        head_start_s: 14.0,
        life_s: 79.0,
        excess: 21.0,
        width_m: 4.4,
    },
    Course {
        centre: [20.0, 11.0],
        reach: [-16.0, 7.0],
        swing_s: [131.0, 71.0],
        head_start_s: 41.0,
        life_s: 47.0,
        excess: 19.0,
        width_m: 4.2,
    },
];

/// A hot spot at one instant.
#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Spot {
    /// Stays with it for life.
    pub(super) id: u64,
    x: f64,
    y: f64,
    /// Of the disc in which it is hot; 0 while it is only warm.
    pub(super) radius: f64,
    #[serde(skip)]
    excess: f64,
    #[serde(skip)]
    width_m: f64,
}

impl Spot {
    fn distance(&self, [x, y]: [f64; 2]) -> f64 {
        (x - self.x).hypot(y - self.y)
    }

    pub(super) fn covers(&self, place: [f64; 2]) -> bool {
        self.distance(place) < self.radius
    }

    fn excess_at(&self, place: [f64; 2]) -> f64 {
        self.excess * (-(self.distance(place) / self.width_m).powi(2)).exp()
    }
}

impl Course {
    fn spot(&self, number: usize, now_s: f64) -> Spot {
        let time = now_s + self.head_start_s;
        let (lives, age) = ((time / self.life_s) as usize, time % self.life_s);
        let excess = self.excess * (age.min(self.life_s - age) / RAMP_S).min(1.0);
        let along = |axis: usize| {
            self.centre[axis] + self.reach[axis] * (TAU * time / self.swing_s[axis]).sin()
        };
        Spot {
            id: (lives * COURSES.len() + number) as u64,
            x: along(0),
            y: along(1),
            radius: self.width_m * (excess / (HOT - AMBIENT)).ln().max(0.0).sqrt(),
            excess,
            width_m: self.width_m,
        }
    }
}

/// The position of the thermometer in a column and row, in metres.
pub(super) fn place(column: usize, row: usize) -> [f64; 2] {
    [column, row].map(|index| index as f64 * PITCH_M)
}

/// The hall, on a clock that can be slowed and paused. The gateways keep to the real one.
pub(super) struct Field {
    playback: Playback,
    /// The field's time, in seconds, when the playback last changed.
    changed: (Instant, f64),
    noise: fastrand::Rng,
}

impl Field {
    pub(super) fn new() -> Self {
        let speeds = vec![0.1, 0.25, 0.5, 1.0, 2.0];
        Self {
            playback: Playback {
                of: Show::Demo,
                playing: true,
                speed: 1.0,
                speeds,
                progress: None,
            },
            changed: (Instant::now(), 0.0),
            noise: fastrand::Rng::with_seed(1),
        }
    }

    pub(super) fn playback(&self) -> &Playback {
        &self.playback
    }

    pub(super) fn steer(&mut self, change: PlaybackChange) -> &Playback {
        self.changed = (Instant::now(), self.now_s());
        self.playback.apply(change);
        &self.playback
    }

    fn now_s(&self) -> f64 {
        let (when, then_s) = self.changed;
        then_s + when.elapsed().as_secs_f64() * self.playback.rate()
    }

    pub(super) fn spots(&self) -> impl Iterator<Item = Spot> + use<> {
        spots_at(self.now_s())
    }

    /// What a thermometer at `place` would measure, in °C.
    pub(super) fn measure(&mut self, place: [f64; 2]) -> f64 {
        temperature(place, self.now_s()) + NOISE * (self.noise.f64() - 0.5)
    }
}

/// The temperature `age_s` before the start, in tenths of a degree. The spots were slower then, so
/// that readings which are minutes apart show them moving.
pub(super) fn earlier(place: [f64; 2], age_s: f64) -> f64 {
    const SLOWER: f64 = 400.0;
    (10.0 * temperature(place, (86_400.0 - age_s) / SLOWER)).round() / 10.0
}

fn spots_at(now_s: f64) -> impl Iterator<Item = Spot> {
    COURSES.iter().enumerate().map(move |(number, course)| course.spot(number, now_s))
}

/// Where spots overlap the hotter counts, so that each one's disc is the whole truth about it.
fn temperature(place: [f64; 2], now_s: f64) -> f64 {
    AMBIENT + spots_at(now_s).map(|spot| spot.excess_at(place)).fold(0.0, f64::max)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_hot_exactly_when_a_true_spot_covers_it() {
        let mut hot_places = 0;
        for now_s in (0..300).map(f64::from) {
            for place in (0..COLUMNS * ROWS).map(|index| place(index / ROWS, index % ROWS)) {
                let is_hot = temperature(place, now_s) > HOT;
                assert_eq!(is_hot, spots_at(now_s).any(|spot| spot.covers(place)));
                hot_places += usize::from(is_hot);
            }
        }
        assert!(hot_places > 300 * 10);
    }
}
