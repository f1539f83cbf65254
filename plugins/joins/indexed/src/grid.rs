//! Sorts sensors into cubes half as wide as the radius, so that most cubes near an arrival lie
//! wholly inside its reach or wholly outside, and their readings need no test of distance.

use std::collections::BTreeMap;

use isotherm_sdk::{Point, SensorId};

/// How many cubes make a radius.
const SPLIT: i64 = 2;

/// The smallest box around a cell's sensors.
#[derive(Clone, Copy)]
struct Bounds {
    min: [f64; 3],
    max: [f64; 3],
}

impl Bounds {
    fn include(&mut self, Point(at): Point) {
        for (axis, coordinate) in at.into_iter().enumerate() {
            self.min[axis] = self.min[axis].min(coordinate);
            self.max[axis] = self.max[axis].max(coordinate);
        }
    }

    /// The squares of the distances to its nearest and farthest points.
    fn span(&self, Point(from): Point) -> (f64, f64) {
        // Unlike `f64::max` this need not mind NaN, and is a single instruction.
        let max = |a: f64, b: f64| if a < b { b } else { a };
        (0..3).fold((0.0, 0.0), |(near, far), axis| {
            let (below, above) = (self.min[axis] - from[axis], from[axis] - self.max[axis]);
            let (gap, stretch) = (max(max(below, above), 0.0), max(-below, -above));
            (near + gap * gap, far + stretch * stretch)
        })
    }
}

struct Cell {
    bounds: Bounds,
    /// The cells that may be within a radius of it, itself included.
    around: Vec<u32>,
}

/// Cells without a sensor do not exist.
pub(crate) struct Grid {
    /// None puts every sensor in one cell.
    reach: Option<f64>,
    numbers: BTreeMap<[i64; 3], u32>,
    cells: Vec<Cell>,
    sensors: Vec<(u32, Point)>,
}

impl Grid {
    pub(crate) fn new(reach: Option<f64>) -> Self {
        Self { reach, numbers: BTreeMap::new(), cells: Vec::new(), sensors: Vec::new() }
    }

    pub(crate) fn place(&mut self, sensor: SensorId, at: Point) {
        let side = self.reach.map(|reach| reach / SPLIT as f64);
        let corner = side.map_or([0; 3], |side| at.0.map(|c| (c / side).floor() as i64));
        let cell = self.numbers.get(&corner).copied().unwrap_or_else(|| self.add_cell(corner, at));
        self.cells[cell as usize].bounds.include(at);
        if self.sensors.len() <= sensor.index() {
            self.sensors.resize(sensor.index() + 1, Default::default());
        }
        self.sensors[sensor.index()] = (cell, at);
    }

    fn add_cell(&mut self, corner: [i64; 3], Point(at): Point) -> u32 {
        let cell = self.cells.len() as u32;
        let mut around = vec![cell];
        let [xs, ys, zs] = corner.map(|c| c.saturating_sub(SPLIT)..=c.saturating_add(SPLIT));
        for x in xs {
            let slab = self.numbers.range([x, *ys.start(), i64::MIN]..=[x, *ys.end(), i64::MAX]);
            for (_, &other) in slab.filter(|([.., z], _)| zs.contains(z)) {
                around.push(other);
                self.cells[other as usize].around.push(cell);
            }
        }
        self.cells.push(Cell { bounds: Bounds { min: at, max: at }, around });
        self.numbers.insert(corner, cell);
        cell
    }

    pub(crate) fn cells(&self) -> usize {
        self.cells.len()
    }

    pub(crate) fn locate(&self, sensor: SensorId) -> (usize, Point) {
        let (cell, at) = self.sensors[sensor.index()];
        (cell as usize, at)
    }

    /// The cells within reach of `from`, which lies in `home`. One that is only partly so comes
    /// with the square of the reach, to test its readings against.
    pub(crate) fn within_reach(
        &self,
        home: usize,
        from: Point,
    ) -> impl Iterator<Item = (usize, Option<f64>)> {
        let limit = self.reach.map_or(f64::INFINITY, |reach| reach * reach);
        self.cells[home].around.iter().filter_map(move |&cell| {
            let (near, far) = self.cells[cell as usize].bounds.span(from);
            (near <= limit).then_some((cell as usize, (far > limit).then_some(limit)))
        })
    }
}
