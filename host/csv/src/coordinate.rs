//! Reads latitudes and longitudes, as decimals or as degrees, minutes and seconds.

use crate::number::{narrowed, with_leading_sign};

/// Latitude or longitude.
pub(crate) struct Axis {
    pub(crate) name: &'static str,
    pub(crate) example: &'static str,
    /// The letters of its positive and negative halves.
    letters: [char; 2],
    range: std::ops::RangeInclusive<f64>,
}

pub(crate) const LATITUDE: Axis = Axis {
    name: "latitude",
    example: "48.855 or 48°51'18\"N",
    letters: ['N', 'S'],
    range: -90.0..=90.0,
};
/// Weather models count longitude from 0 to 360.
pub(crate) const LONGITUDE: Axis = Axis {
    name: "longitude",
    example: "-3.003 or 3°00'12\"W",
    letters: ['E', 'W'],
    range: -180.0..=360.0,
};

impl Axis {
    /// The angle in degrees. No angle reaches 1000, so a comma can only be a decimal mark.
    pub(crate) fn read(&self, cell: &str) -> Option<f64> {
        let text = with_leading_sign(&narrowed(cell.trim())).replace(',', ".");
        let decimal = text.parse().ok();
        let degrees =
            decimal.or_else(|| self.sexagesimal(&text)).filter(|d| self.range.contains(d))?;
        Some(if degrees > 180.0 { degrees - 360.0 } else { degrees })
    }

    fn sexagesimal(&self, text: &str) -> Option<f64> {
        let without = |letter| text.strip_prefix(letter).or(text.strip_suffix(letter));
        let (sign, text) = match (without(self.letters[0]), without(self.letters[1])) {
            (Some(rest), None) => (1.0, rest),
            (None, Some(rest)) => (-1.0, rest),
            _ => text
                .strip_prefix('-')
                .map_or((1.0, text.trim_start_matches('+')), |rest| (-1.0, rest)),
        };
        let is_mark = |c: char| c.is_whitespace() || "°º˚:'′’´\"″”".contains(c);
        let parts = text.split(is_mark).filter(|part| !part.is_empty());
        let unsigned = |part: &str| {
            part.parse().ok().filter(|_| part.starts_with(|c: char| c.is_ascii_digit()))
        };
        let parts: Vec<f64> = parts.map(unsigned).collect::<Option<_>>()?;
        let (_, leading) = parts.split_last()?;
        let well_formed = parts.len() <= 3
            && leading.iter().all(|part| part.fract() == 0.0)
            && parts[1..].iter().all(|&part| part <= 60.0);
        let degrees =
            parts.iter().zip([1.0, 60.0, 3600.0]).map(|(part, per_degree)| part / per_degree);
        well_formed.then(|| sign * degrees.sum::<f64>())
    }
}
