//! Sorts sensors into cubes half as wide as the radius, so that most cubes near an arrival lie
//! wholly inside its reach or wholly outside, and their readings need no test of distance.

use std::cell::OnceCell;
use std::collections::BTreeMap;

use isotherm_sdk::{Point, SensorId};

/// How many cubes make a radius.
const SPLIT: i64 = 2;

/// The smallest box around some sensors.
#[derive(Clone, Copy)]
struct Bounds {
    min: [f64; 3],
    max: [f64; 3],
}

impl Bounds {
    fn of(Point(at): Point) -> Self {
        Self { min: at, max: at }
    }

    /// Grows to hold a point, and says whether it had to.
    fn include(&mut self, Point(at): Point) -> bool {
        let before = (self.min, self.max);
        for (axis, coordinate) in at.into_iter().enumerate() {
            self.min[axis] = self.min[axis].min(coordinate);
            self.max[axis] = self.max[axis].max(coordinate);
        }
        before != (self.min, self.max)
    }

    /// The squares of the least and the greatest distance from a point of one box to the other's.
    fn span(&self, other: &Self) -> (f64, f64) {
        // In the sandbox, a choice between two floats costs a branch.
        let positive_part = |x: f64| (x + x.abs()) / 2.0;
        let max = |a: f64, b: f64| a + positive_part(b - a);
        (0..3).fold((0.0, 0.0), |(near, far), axis| {
            let gap = positive_part(self.min[axis] - other.max[axis])
                + positive_part(other.min[axis] - self.max[axis]);
            let stretch = max(self.max[axis] - other.min[axis], other.max[axis] - self.min[axis]);
            (near + gap * gap, far + stretch * stretch)
        })
    }
}

/// The cells around one, itself included.
#[derive(Default)]
pub(crate) struct Surroundings {
    /// Within reach of every sensor in it, whole.
    pub(crate) inside: Vec<usize>,
    /// Within reach in part, or of some.
    pub(crate) edge: Vec<usize>,
}

struct Cell {
    corner: [i64; 3],
    bounds: Bounds,
    /// Forgotten when a cell nearby changes.
    surroundings: OnceCell<Surroundings>,
}

/// How much of a cell is within reach of a point.
pub(crate) enum Share {
    None,
    Part,
    All,
}

/// Cells without a sensor do not exist.
pub(crate) struct Grid {
    /// Infinite without a radius, which puts every sensor in one cell.
    reach: f64,
    numbers: BTreeMap<[i64; 3], usize>,
    cells: Vec<Cell>,
    /// By sensor, its place in `sensors`. In a large field, few are ever placed.
    places: Vec<u32>,
    sensors: Vec<(usize, Point)>,
}

impl Grid {
    pub(crate) fn new(reach: f64) -> Self {
        Self {
            reach,
            numbers: BTreeMap::new(),
            cells: Vec::new(),
            places: Vec::new(),
            sensors: Vec::new(),
        }
    }

    pub(crate) fn place(&mut self, sensor: SensorId, at: Point) {
        let corner = at.0.map(|c| (c / self.reach * SPLIT as f64).floor() as i64);
        let cell = *self.numbers.entry(corner).or_insert(self.cells.len());
        let is_new = cell == self.cells.len();
        if is_new {
            self.cells.push(Cell { corner, bounds: Bounds::of(at), surroundings: OnceCell::new() });
        }
        if is_new || self.cells[cell].bounds.include(at) {
            for other in around(&self.numbers, corner) {
                self.cells[other].surroundings.take();
            }
        }
        self.places.resize(self.places.len().max(sensor.index() + 1), 0);
        self.places[sensor.index()] = self.sensors.len() as u32;
        self.sensors.push((cell, at));
    }

    pub(crate) fn cells(&self) -> usize {
        self.cells.len()
    }

    pub(crate) fn locate(&self, sensor: SensorId) -> (usize, Point) {
        self.sensors[self.places[sensor.index()] as usize]
    }

    pub(crate) fn surroundings(&self, home: usize) -> &Surroundings {
        let Cell { corner, bounds, surroundings } = &self.cells[home];
        surroundings.get_or_init(|| {
            let mut found = Surroundings::default();
            for cell in around(&self.numbers, *corner) {
                match self.share_from(bounds, cell) {
                    Share::All => found.inside.push(cell),
                    Share::Part => found.edge.push(cell),
                    Share::None => {}
                }
            }
            found
        })
    }

    pub(crate) fn share(&self, from: Point, cell: usize) -> Share {
        self.share_from(&Bounds::of(from), cell)
    }

    pub(crate) fn reaches(&self, from: Point, sensor: SensorId) -> bool {
        from.distance_squared(self.locate(sensor).1) <= self.reach * self.reach
    }

    fn share_from(&self, from: &Bounds, cell: usize) -> Share {
        match self.cells[cell].bounds.span(from) {
            (near, _) if near > self.reach * self.reach => Share::None,
            (_, far) if far > self.reach * self.reach => Share::Part,
            _ => Share::All,
        }
    }
}

/// The cells that may be within a radius of the one at `corner`.
fn around(numbers: &BTreeMap<[i64; 3], usize>, corner: [i64; 3]) -> impl Iterator<Item = usize> {
    let [xs, ys, zs] = corner.map(|c| c.saturating_sub(SPLIT)..=c.saturating_add(SPLIT));
    xs.flat_map(move |x| numbers.range([x, *ys.start(), i64::MIN]..=[x, *ys.end(), i64::MAX]))
        .filter(move |([.., z], _)| zs.contains(z))
        .map(|(_, &cell)| cell)
}
