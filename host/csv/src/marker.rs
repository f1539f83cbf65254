//! Values such as -999, which loggers write where they have no reading.

use crate::number::Value;

/// The usual ones, with either sign.
const MARKERS: [f64; 16] = [
    99.0, 99.9, 99.99, 127.0, 888.88, 999.0, 999.9, 999.99, 6999.0, 7999.0, 9999.0, 9999.9,
    32767.0, 32768.0, 65535.0, 99999.0,
];

/// The values that the user says are no readings.
pub(crate) struct Markers<'a> {
    words: &'a [String],
    numbers: Vec<f64>,
    pub(crate) met: bool,
}

impl<'a> Markers<'a> {
    pub(crate) fn new(words: &'a [String]) -> Self {
        let numbers = words.iter().filter_map(|word| word.trim().parse().ok()).collect();
        Self { words, numbers, met: false }
    }

    /// What `cell` holds, given that it was read as `found`.
    #[inline]
    pub(crate) fn screen(&mut self, cell: &str, found: Value) -> Value {
        let is_marker = match found {
            _ if self.words.is_empty() => false,
            Value::Number(number, _) => self.numbers.contains(&number),
            _ => self.words.iter().any(|word| word.trim().eq_ignore_ascii_case(cell)),
        };
        self.met |= is_marker;
        if is_marker { Value::Missing } else { found }
    }
}

/// Looks out for markers in one column.
#[derive(Clone, Default)]
pub(crate) struct Outliers {
    /// The least and the greatest of 0 and the values that are no markers.
    range: (f64, f64),
    /// The markers that lay outside that range, and how often each came.
    markers: Vec<(f64, u64)>,
}

impl Outliers {
    #[inline]
    pub(crate) fn add(&mut self, value: f64) {
        if value < self.range.0 || value > self.range.1 {
            self.add_extreme(value);
        }
    }

    #[cold]
    fn add_extreme(&mut self, value: f64) {
        if !MARKERS.contains(&value.abs()) {
            self.range = (self.range.0.min(value), self.range.1.max(value));
        } else if let Some((_, count)) = self.markers.iter_mut().find(|it| it.0 == value) {
            *count += 1;
        } else {
            self.markers.push((value, 1));
        }
    }

    /// The markers that keep turning up, far from all the other values.
    pub(crate) fn suspects(&self) -> impl Iterator<Item = (f64, u64)> {
        let (least, greatest) = self.range;
        self.markers.iter().copied().filter(move |&(value, count)| {
            // Humidity does stay at 99.9, and pressure at 999.
            let is_far = value < 1.5 * least
                || value > (1.5 * greatest).max(if greatest > 0.0 { 200.0 } else { 1100.0 });
            is_far && (count > 1 || value <= -999.0)
        })
    }
}
