//! The worlds that a field can be set in.

use std::ops::Range;

/// What the hot spots and the thermometers of a field are like. Temperatures are in °C.
#[derive(Debug, PartialEq)]
pub struct World {
    /// The query that finds its hot spots.
    pub query: &'static str,
    /// The temperature outside every hot spot.
    pub(super) background: f64,
    pub(super) temperatures: Range<f64>,
    /// In seconds.
    pub(super) lives: Range<f64>,
    /// How many there are at a time. Together they cover a tenth of the field.
    pub(super) spots: usize,
    /// Standard deviations.
    pub(super) noise: f64,
    pub(super) calibration_error: f64,
    /// The share of the thermometers that die within ten minutes.
    pub(super) dying: f64,
}

impl World {
    /// Spots stand far above the background and apart from each other, and last for minutes.
    pub const EASY: Self = Self {
        query: "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 10 s \
            STRENGTH 3 MIN SENSORS 4 SIMILARITY distance(epsilon = 0.5) STRATEGY indexed",
        background: 20.0,
        temperatures: 32.0..80.0,
        lives: 30.0..180.0,
        spots: 16,
        noise: 0.2,
        calibration_error: 0.1,
        dying: 0.0,
    };

    /// Spots are faint, small and brief, and so alike that only a radius tells them apart.
    pub const HARD: Self = Self {
        query: "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 10 s STRENGTH 3 \
            MIN SENSORS 4 RADIUS 8 m SIMILARITY distance(epsilon = 0.5) STRATEGY indexed",
        background: 29.0,
        temperatures: 30.0..31.0,
        lives: 20.0..50.0,
        spots: 24,
        noise: 0.4,
        calibration_error: 0.2,
        dying: 0.3,
    };
}
