//! Readings as columns of small, repetitive numbers, which deflate well.

use serde::{Deserialize, Serialize};

use super::{Malformed, require};
use crate::{Directory, Reading, Time};

const SCALES: [f64; 7] = [1.0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6];

/// Whether readings may have been sent before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::overlay) enum Pass {
    /// They are on their way for the first time.
    First,
    /// They come from running a fragment over retained readings.
    Rerun,
}

/// Readings, with all the names that they need, so that they can outlast a session in the spool.
///
/// A *series* is those of one sensor and quantity. The first five columns have an entry for each.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct Batch {
    pub(in crate::overlay) pass: Pass,
    sensors: Vec<String>,
    quantities: Vec<String>,
    counts: Vec<usize>,
    /// How many decimals make its values whole numbers, if few do.
    decimals: Vec<Option<u8>>,
    /// Microseconds from the first reading of the series before.
    starts: Vec<i64>,
    /// For each later reading, how much longer its gap is than the gap before.
    gaps: Vec<i64>,
    /// The values that have decimals, as whole numbers, each less the one before.
    steps: Vec<i64>,
    others: Vec<f64>,
}

fn whole(value: f64, scale: f64) -> Option<i64> {
    let whole = (value * scale).round() as i64;
    ((whole as f64 / scale).to_bits() == value.to_bits()).then_some(whole)
}

/// Gives each number less the one before.
#[derive(Default)]
struct Differences(i64);

impl Differences {
    fn take(&mut self, number: i64) -> i64 {
        number.wrapping_sub(std::mem::replace(&mut self.0, number))
    }

    fn undo(&mut self, difference: i64) -> i64 {
        self.0 = self.0.wrapping_add(difference);
        self.0
    }
}

impl Batch {
    pub(in crate::overlay) const MAX_READINGS: usize = 1024;

    pub(in crate::overlay) fn new(readings: &[Reading], pass: Pass, directory: &Directory) -> Self {
        let (sensors, quantities, counts, decimals, starts, gaps, steps, others) =
            Default::default();
        let mut batch =
            Self { pass, sensors, quantities, counts, decimals, starts, gaps, steps, others };
        let mut readings = readings.to_vec();
        readings.sort_by_key(|it| (it.quantity, it.sensor, it.time));
        let [mut starts, mut gaps, mut steps] = <[Differences; 3]>::default();
        for series in readings.chunk_by(|a, b| (a.quantity, a.sensor) == (b.quantity, b.sensor)) {
            batch.sensors.push(directory.name(series[0].sensor).to_owned());
            batch.quantities.push(directory.quantity(series[0].quantity).to_owned());
            batch.counts.push(series.len());
            batch.starts.push(starts.take(series[0].time.micros()));
            let mut times = Differences(series[0].time.micros());
            batch.gaps.extend(series[1..].iter().map(|it| gaps.take(times.take(it.time.micros()))));

            let values = || series.iter().map(|reading| reading.value);
            let scaled = |scale| values().map(|it| whole(it, scale)).collect::<Option<Vec<_>>>();
            let found = (0..).zip(SCALES).find_map(|(count, scale)| Some((count, scaled(scale)?)));
            batch.decimals.push(found.as_ref().map(|&(count, _)| count));
            match found {
                Some((_, wholes)) => batch.steps.extend(wholes.iter().map(|&it| steps.take(it))),
                None => batch.others.extend(values()),
            }
        }
        batch
    }

    /// In order of time.
    pub(in crate::overlay) fn numbered(
        &self,
        directory: &mut Directory,
    ) -> Result<Vec<Reading>, Malformed> {
        let count = self.counts.iter().fold(0_usize, |sum, &count| sum.saturating_add(count));
        let lengths =
            [self.sensors.len(), self.quantities.len(), self.decimals.len(), self.starts.len()];
        require(count <= Self::MAX_READINGS && !self.counts.contains(&0), "batch")?;
        require(lengths == [self.counts.len(); 4], "batch")?;
        let rows = self.rows().ok_or(Malformed::Impossible("reading"))?;

        let mut sources = Vec::with_capacity(self.counts.len());
        for (sensor, quantity) in self.sensors.iter().zip(&self.quantities) {
            sources.push((directory.add_sensor(sensor)?, directory.add_quantity(quantity)?));
        }
        let reading = |(series, time, value): (usize, Time, f64)| {
            let (sensor, quantity) = sources[series];
            Reading { sensor, quantity, time, value }
        };
        Ok(rows.into_iter().map(reading).collect())
    }

    /// Each reading's series, time and value; none if a column is short, or a value is no number.
    fn rows(&self) -> Option<Vec<(usize, Time, f64)>> {
        let [mut starts, mut gaps, mut steps] = <[Differences; 3]>::default();
        let (mut next_gap, mut next_step) = (self.gaps.iter(), self.steps.iter());
        let (mut others, mut rows) = (self.others.iter().copied(), Vec::new());
        for (series, &count) in self.counts.iter().enumerate() {
            let mut times = Differences(starts.undo(self.starts[series]));
            for index in 0..count {
                let gap = if index == 0 { 0 } else { gaps.undo(*next_gap.next()?) };
                let value = match self.decimals[series] {
                    Some(it) => {
                        steps.undo(*next_step.next()?) as f64 / SCALES.get(usize::from(it))?
                    }
                    None => others.next().filter(|value| value.is_finite())?,
                };
                rows.push((series, Time::from_micros(times.undo(gap)), value));
            }
        }
        rows.sort_by_key(|&(_, time, _)| time);
        Some(rows)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_readings_come_back_bit_for_bit() {
        let (mut rng, mut directory) = (fastrand::Rng::with_seed(1), Directory::default());
        for _ in 0..200 {
            let odd =
                [-0.0, f64::MAX, f64::MIN_POSITIVE, 1e18, -9.3e18, 0.1 + 0.2, 21.3_f32.into()];
            let mut readings = Vec::from_iter((0..rng.usize(..60)).map(|_| Reading {
                sensor: directory.add_sensor(&format!("s{}", rng.u8(..9))).unwrap(),
                quantity: directory.add_quantity(["t", "h"][rng.usize(..2)]).unwrap(),
                time: Time::from_micros(if rng.bool() { rng.i64(..) } else { rng.i64(0..1 << 40) }),
                value: match rng.usize(..60) {
                    index @ ..7 => odd[index],
                    _ => f64::from(rng.i32(-9999..9999)) / SCALES[rng.usize(..4)],
                },
            }));
            let back = Batch::new(&readings, Pass::First, &directory).numbered(&mut directory);
            readings.sort_by_key(|reading| reading.time);
            assert_eq!(format!("{:?}", back.unwrap()), format!("{readings:?}"));
        }
    }
}
