//! The probability that a reading of one sensor probes another. Rows are short, and the rest is 0.

use isotherm_sdk::SensorId;

use crate::dice::Dice;
use crate::slot;

/// For a sensor that has just matched.
const CERTAIN: f32 = 1.0;
/// For a sensor known only as a partner's partner.
const HEARSAY: f32 = 0.5;
/// What a probe that finds nothing leaves of the probability.
const DECAY: f32 = 0.5;
/// A sensor less likely than this leaves the row.
const LEAST: f32 = 0.1;

/// One entry of a row.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cell {
    pub(crate) target: SensorId,
    pub(crate) probability: f32,
}

#[derive(Default)]
struct Row {
    cells: Vec<Cell>,
    /// The phenomenon that the row's sensor is in.
    phenomenon: Option<u64>,
}

impl Row {
    fn find(&self, target: SensorId) -> Option<usize> {
        self.cells.iter().position(|cell| cell.target == target)
    }

    /// The place of the least likely cell; of several, any.
    fn weakest(&self, dice: &mut Dice) -> usize {
        let (count, first) = (self.cells.len(), dice.below(self.cells.len()));
        let probability = |place: &usize| self.cells[*place].probability;
        let places = (first..count).chain(0..first);
        places.min_by(|a, b| probability(a).total_cmp(&probability(b))).unwrap_or(first)
    }
}

pub(crate) struct Matrix {
    /// The most cells in a row.
    width: usize,
    rows: Vec<Row>,
}

impl Matrix {
    pub(crate) fn new(width: usize) -> Self {
        Self { width: width.max(1), rows: Vec::new() }
    }

    /// Each sensor in the row of `sensor`, with its probability.
    pub(crate) fn draw(&self, sensor: SensorId, dice: &mut Dice) -> impl Iterator<Item = SensorId> {
        let cells = self.rows.get(sensor.index()).into_iter().flat_map(|row| &row.cells);
        cells.filter(|cell| dice.chance(cell.probability)).map(|cell| cell.target)
    }

    pub(crate) fn is_full(&self, sensor: SensorId) -> bool {
        self.rows.get(sensor.index()).is_some_and(|row| row.cells.len() >= self.width)
    }

    /// Two sensors have matched, so each should probe the other, and perhaps the other's partners.
    pub(crate) fn raise(&mut self, a: SensorId, b: SensorId, dice: &mut Dice) {
        slot(&mut self.rows, a.max(b));
        for (sensor, partner) in [(a, b), (b, a)] {
            let row = &mut self.rows[sensor.index()];
            match row.find(partner) {
                Some(place) => row.cells[place].probability = CERTAIN,
                None => self.admit(sensor, partner, dice),
            }
        }
    }

    fn admit(&mut self, sensor: SensorId, partner: SensorId, dice: &mut Dice) {
        let cell = Cell { target: partner, probability: CERTAIN };
        let theirs = self.rows[partner.index()].phenomenon;
        let row = &mut self.rows[sensor.index()];
        if row.cells.len() < self.width {
            row.cells.push(cell);
            return self.introduce(sensor, partner);
        }
        // One more link inside a phenomenon changes nothing, but one to the outside may grow it.
        let inside = theirs.is_some() && theirs == row.phenomenon;
        let weakest = row.weakest(dice);
        if !inside || row.cells[weakest].probability < CERTAIN {
            row.cells[weakest] = cell;
        }
    }

    /// Fills the spare cells of `sensor` with the sure partners of `partner`.
    fn introduce(&mut self, sensor: SensorId, partner: SensorId) {
        let Ok([row, theirs]) = self.rows.get_disjoint_mut([sensor.index(), partner.index()])
        else {
            return;
        };
        for &Cell { target, probability } in &theirs.cells {
            let welcome =
                probability == CERTAIN && target != sensor && row.cells.len() < self.width;
            if welcome && row.find(target).is_none() {
                row.cells.push(Cell { target, probability: HEARSAY });
            }
        }
    }

    /// Makes `sensor` less likely to probe `target`.
    pub(crate) fn decay(&mut self, sensor: SensorId, target: SensorId) {
        let row = slot(&mut self.rows, sensor);
        let Some(place) = row.find(target) else { return };
        row.cells[place].probability *= DECAY;
        if row.cells[place].probability < LEAST {
            row.cells.swap_remove(place);
        }
    }

    pub(crate) fn assign(&mut self, sensor: SensorId, phenomenon: Option<u64>) {
        slot(&mut self.rows, sensor).phenomenon = phenomenon;
    }

    /// Every cell, with the sensor of its row.
    pub(crate) fn cells(&self) -> impl Iterator<Item = (SensorId, Cell)> {
        let rows = (0..).map(SensorId).zip(&self.rows);
        rows.flat_map(|(sensor, row)| row.cells.iter().map(move |&cell| (sensor, cell)))
    }

    /// Adds cells, as far as there is room for them.
    pub(crate) fn fill(&mut self, cells: Vec<(SensorId, Cell)>) {
        for (sensor, cell) in cells {
            let row = slot(&mut self.rows, sensor);
            if row.cells.len() < self.width && row.find(cell.target).is_none() {
                row.cells.push(cell);
            }
        }
    }
}
