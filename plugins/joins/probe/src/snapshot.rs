//! The matrix as bytes: a version, then each cell as row, column and probability, little-endian.

use isotherm_sdk::{Error, SensorId};

use crate::matrix::Cell;

const VERSION: u8 = 1;

/// More sensors than any host numbers. It keeps a damaged row number from taking all the memory.
const MAX_SENSORS: u32 = 1 << 22;

pub(crate) fn write(cells: impl Iterator<Item = (SensorId, Cell)>) -> Vec<u8> {
    let mut bytes = vec![VERSION];
    for (sensor, Cell { target, probability }) in cells {
        bytes.extend([sensor.0, target.0, probability.to_bits()].map(u32::to_le_bytes).concat());
    }
    bytes
}

pub(crate) fn read(bytes: &[u8]) -> Result<Vec<(SensorId, Cell)>, Error> {
    match bytes {
        [VERSION, body @ ..] => parse(body).ok_or_else(|| "the saved matrix is damaged".into()),
        _ => Err("the matrix was saved by a version that this one cannot read".into()),
    }
}

fn parse(body: &[u8]) -> Option<Vec<(SensorId, Cell)>> {
    let (words, []) = body.as_chunks() else { return None };
    let (cells, []) = words.as_chunks::<3>() else { return None };
    let cell = |words: &[[u8; 4]; 3]| {
        let [row, column, bits] = words.map(u32::from_le_bytes);
        let cell = Cell { target: SensorId(column), probability: f32::from_bits(bits) };
        let placed = row != column && row.max(column) < MAX_SENSORS;
        (placed && (0.0..=1.0).contains(&cell.probability)).then_some((SensorId(row), cell))
    };
    cells.iter().map(cell).collect()
}
