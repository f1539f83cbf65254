//! Reads readings and sensors from CSV files as people really save them, and writes such files.
//!
//! Nothing is guessed silently. What one cell leaves open, such as `03/04/2025` or `1,234`, is
//! settled by the rest of the file or refused, and whatever is left out comes back as a notice.

mod calendar;
mod clock;
mod coordinate;
mod error;
mod evidence;
mod fold;
mod header;
mod layout;
mod merge;
mod number;
mod readings;
mod recording;
mod sensors;
mod sorter;
mod stray;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod times;
mod writer;

pub use error::{FileError, Problem};
pub use header::key as header_key;
pub use number::Decimal;
pub use recording::{Counts, Recording};
pub use sensors::read_sensors;
pub use times::TimeFormat;
pub use times::read_time;
pub use writer::{ReadingsWriter, text_cell};

/// What a file cannot say for itself. The default suits most files.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What was measured, in a file with a column per sensor.
    pub quantity: Option<String>,
    /// The header of the time column, if it is not a usual one.
    pub time_column: Option<String>,
    /// The header of the sensor column, if it is not a usual one.
    pub sensor_column: Option<String>,
    /// The zone of times that name none; otherwise UTC.
    pub timezone: Option<jiff::tz::TimeZone>,
    /// How to read times that the file leaves ambiguous.
    pub time_format: Option<TimeFormat>,
    /// How to read numbers that the file leaves ambiguous.
    pub decimal: Option<Decimal>,
    /// The quantities to keep; all of them if empty. A header that differs from one of these only
    /// in case or by a unit, as `Temperature (°C)` does, takes its spelling.
    pub keep: Vec<String>,
}
