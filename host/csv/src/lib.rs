//! Reads readings and sensors from CSV files as people really save them, and writes such files.
//!
//! Nothing is guessed silently. What one cell leaves open, such as `03/04/2025` or `1,234`, is
//! settled by the rest of the file or refused, and whatever is left out comes back as a notice.

mod account;
mod calendar;
mod clock;
mod columns;
mod coordinate;
mod dotted;
mod error;
mod evidence;
mod fold;
mod header;
mod kind;
mod layout;
mod logger;
mod marker;
mod merge;
mod names;
mod number;
mod options;
mod paths;
mod readings;
mod recording;
mod search;
mod sensors;
mod sorter;
mod stray;
mod survey;
mod table;
mod tally;
#[cfg(test)]
mod tests;
mod text;
mod time_columns;
mod times;
mod unit;
mod writer;

pub use error::{FileError, Problem};
pub use names::key as header_key;
pub use number::Decimal;
pub use options::{NamedColumn, Options};
pub use recording::{Counts, Recording};
pub use sensors::read_sensors;
pub use times::{TimeFormat, read_time};
pub use writer::{ReadingsWriter, sensors_file, text_cell};
