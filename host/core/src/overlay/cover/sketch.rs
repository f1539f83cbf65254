//! A fragment in brief, so that thousands can be ruled out without following a pointer.

use crate::overlay::fragment::Fragment;

/// How many terms' values a sketch holds.
const TERMS: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(in crate::overlay) struct Sketch {
    /// The first term's sensors, with a bit for each remainder of their numbers.
    sensors: [u64; 4],
    values: [(f64, f64); TERMS],
}

impl Sketch {
    pub(in crate::overlay) fn new(fragment: &Fragment) -> Self {
        let mut sketch = Self { sensors: [0; 4], values: [(f64::MIN, f64::MAX); TERMS] };
        for sensor in fragment.terms.iter().take(1).flat_map(|term| &term.sensors) {
            sketch.sensors[sensor.index() / 64 % 4] |= 1 << (sensor.index() % 64);
        }
        for (values, term) in sketch.values.iter_mut().zip(&fragment.terms) {
            *values = term.values.clone().into_inner();
        }
        sketch
    }

    /// False only if two fragments over the same quantities have no point in common.
    pub(in crate::overlay) fn may_meet(&self, other: &Self) -> bool {
        self.sensors.iter().zip(other.sensors).any(|(ours, theirs)| ours & theirs != 0)
            && self
                .values
                .iter()
                .zip(other.values)
                .all(|(ours, theirs)| ours.0 <= theirs.1 && theirs.0 <= ours.1)
    }
}
