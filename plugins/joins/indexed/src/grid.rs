//! Sorts sensors into cubes as wide as the radius, so that partners are in adjacent cubes.

use std::collections::BTreeMap;

use isotherm_sdk::{Point, SensorId};

pub(crate) struct Grid {
    /// None puts every sensor in one cell.
    side: Option<f64>,
    cells: BTreeMap<[i64; 3], u32>,
    /// For each cell, those that touch it and itself. Cells without a sensor do not exist.
    around: Vec<Vec<u32>>,
    sensors: Vec<(u32, Point)>,
}

impl Grid {
    pub(crate) fn new(side: Option<f64>) -> Self {
        Self { side, cells: BTreeMap::new(), around: Vec::new(), sensors: Vec::new() }
    }

    pub(crate) fn place(&mut self, sensor: SensorId, at: Point) {
        let corner = self.side.map_or([0; 3], |side| at.0.map(|c| (c / side).floor() as i64));
        let cell = self.cells.get(&corner).copied().unwrap_or_else(|| self.add_cell(corner));
        if self.sensors.len() <= sensor.index() {
            self.sensors.resize(sensor.index() + 1, Default::default());
        }
        self.sensors[sensor.index()] = (cell, at);
    }

    fn add_cell(&mut self, corner: [i64; 3]) -> u32 {
        let cell = self.around.len() as u32;
        let mut around = vec![cell];
        let [xs, ys, zs] = corner.map(|c| c.saturating_sub(1)..=c.saturating_add(1));
        for (x, y) in xs.flat_map(|x| ys.clone().map(move |y| (x, y))) {
            for (_, &other) in self.cells.range([x, y, *zs.start()]..=[x, y, *zs.end()]) {
                around.push(other);
                self.around[other as usize].push(cell);
            }
        }
        self.around.push(around);
        self.cells.insert(corner, cell);
        cell
    }

    pub(crate) fn cells(&self) -> usize {
        self.around.len()
    }

    pub(crate) fn locate(&self, sensor: SensorId) -> (u32, Point) {
        self.sensors[sensor.index()]
    }

    pub(crate) fn around(&self, cell: u32) -> &[u32] {
        &self.around[cell as usize]
    }
}
