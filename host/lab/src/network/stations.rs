//! The stations of a file and their readings, held in memory.

use isotherm_core::{Directory, QuantityId, Reading, SensorId};

use super::NetworkError;
use isotherm_csv::Recording;

/// How many of the file's quantities are used.
const QUANTITIES: usize = 4;
const MAX_READINGS: usize = 20_000_000;

/// The readings of a file's first four quantities, from the stations that take part.
pub struct Stations {
    pub(super) directory: Directory,
    /// Those with readings and a position, or if none has a position all with readings. By id.
    pub(super) sensors: Vec<SensorId>,
    pub(super) quantities: Vec<QuantityId>,
    /// In order of time.
    pub(super) readings: Vec<Reading>,
    /// For each station and quantity, its places in `readings`.
    series: Vec<[Vec<u32>; QUANTITIES]>,
    unplaced: usize,
}

impl Stations {
    /// Takes in all of `recording`, whose sensors are in `directory`.
    pub fn read(recording: &mut Recording, directory: Directory) -> Result<Self, NetworkError> {
        let first = recording.quantities().iter().take(QUANTITIES);
        let mut quantities: Vec<_> =
            first.filter_map(|name| directory.find_quantity(name)).collect();
        let mut readings = Vec::new();
        while let Some(batch) = recording.next_batch()? {
            readings.extend(batch.iter().filter(|reading| quantities.contains(&reading.quantity)));
            if readings.len() > MAX_READINGS {
                return Err(NetworkError::TooManyReadings(MAX_READINGS));
            }
        }
        let mut reporting = vec![false; directory.sensors().len()];
        readings.iter().for_each(|reading: &Reading| reporting[reading.sensor.index()] = true);
        let (placed, unplaced): (Vec<_>, Vec<_>) = (directory.sensors())
            .filter(|sensor| reporting[sensor.index()])
            .partition(|&sensor| directory.positions().of(sensor).is_some());
        let (mut sensors, unplaced) =
            if placed.is_empty() { (unplaced, 0) } else { (placed, unplaced.len()) };
        sensors.sort_by_key(|&sensor| directory.name(sensor));

        let mut station_of = vec![None; reporting.len()];
        sensors
            .iter()
            .enumerate()
            .for_each(|(station, sensor)| station_of[sensor.index()] = Some(station));
        readings.retain(|reading| station_of[reading.sensor.index()].is_some());
        quantities.retain(|&quantity| readings.iter().any(|reading| reading.quantity == quantity));
        if quantities.len() < 2 {
            return Err(NetworkError::TooFewQuantities(quantities.len()));
        }
        let mut series = vec![<[Vec<u32>; QUANTITIES]>::default(); sensors.len()];
        for (index, reading) in (0..).zip(&readings) {
            let quantity = quantities.iter().position(|&quantity| quantity == reading.quantity);
            if let Some((station, quantity)) = station_of[reading.sensor.index()].zip(quantity) {
                series[station][quantity].push(index);
            }
        }
        Ok(Self { directory, sensors, quantities, readings, series, unplaced })
    }

    /// Whether the stations have positions. If not, they are scattered at random and chosen by id.
    pub fn are_placed(&self) -> bool {
        self.sensors.iter().all(|&sensor| self.directory.positions().of(sensor).is_some())
    }

    /// How many stations were left out for having no position, where others have one.
    pub fn unplaced(&self) -> usize {
        self.unplaced
    }

    /// The places in `readings` of what a station measured of one of `quantities`.
    pub(super) fn series(&self, station: usize, quantity: usize) -> &[u32] {
        &self.series[station][quantity]
    }

    /// The station of each reading.
    pub(super) fn sources(&self) -> Vec<usize> {
        let mut sources = vec![0; self.readings.len()];
        for (station, series) in self.series.iter().enumerate() {
            series.iter().flatten().for_each(|&index| sources[index as usize] = station);
        }
        sources
    }

    /// All the values of one of `quantities`, ascending.
    pub(super) fn sorted_values(&self, quantity: usize) -> Vec<f64> {
        let places = self.series.iter().flat_map(|series| &series[quantity]);
        let mut values: Vec<_> = places.map(|&index| self.readings[index as usize].value).collect();
        values.sort_unstable_by(f64::total_cmp);
        values
    }
}
