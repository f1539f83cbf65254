//! What the user says of a file, where it cannot say it for itself.

use std::path::PathBuf;
use std::str::FromStr;

use crate::number::Decimal;
use crate::times::TimeFormat;

/// The default suits most files. A column is named by its header, or as `#3` by its place.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What was measured, in a file that does not say.
    pub quantity: Option<String>,
    /// The sensor of a file that names none; otherwise the file's name.
    pub sensor: Option<String>,
    /// If there are any, only these columns are read.
    pub columns: Vec<NamedColumn>,
    /// The time column, if its header is not a usual one.
    pub time_column: Option<String>,
    /// The sensor column, if its header is not a usual one.
    pub sensor_column: Option<String>,
    /// The header's line, counted from 1; 0 if there is no header.
    pub header: Option<u64>,
    /// Numbers or words that stand for no reading.
    pub missing: Vec<String>,
    /// The zone of times that name none; otherwise UTC.
    pub timezone: Option<jiff::tz::TimeZone>,
    /// How to read times that the file leaves ambiguous.
    pub time_format: Option<TimeFormat>,
    /// How to read numbers that the file leaves ambiguous.
    pub decimal: Option<Decimal>,
    /// The quantities to keep; all of them if empty. A header that differs from one of these only
    /// in case or by a unit, as `Temperature (°C)` does, takes its spelling.
    pub keep: Vec<String>,
    /// The sensors file, which is passed over in a folder of readings.
    pub sensors_file: Option<PathBuf>,
}

impl Options {
    pub(crate) fn keeps(&self, quantity: &str) -> bool {
        self.keep.is_empty() || self.keep.iter().any(|wanted| wanted == quantity)
    }
}

/// A column and what it holds, written `HEADER=[SENSOR:]QUANTITY`.
#[derive(Clone, Debug)]
pub struct NamedColumn {
    pub(crate) header: String,
    pub(crate) sensor: Option<String>,
    pub(crate) quantity: String,
}

impl FromStr for NamedColumn {
    type Err = &'static str;

    /// A header may hold `=`, and a sensor `:`.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (header, series) = text.rsplit_once('=').unwrap_or_default();
        let (sensor, quantity) = series.rsplit_once(':').unzip();
        let owned = |part: &str| match part.trim() {
            "" => Err("write it like 'Temp=temperature', or '#3=porch:temperature'"),
            part => Ok(part.to_owned()),
        };
        Ok(Self {
            header: owned(header)?,
            sensor: sensor.map(owned).transpose()?,
            quantity: owned(quantity.unwrap_or(series))?,
        })
    }
}

/// The flags that a file may have no use for.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Flag {
    Quantity,
    Sensor,
    SensorColumn,
    Missing,
    Timezone,
    TimeFormat,
    Decimal,
}

impl Flag {
    /// A warning for each flag that is given, and not among the `used`.
    pub(crate) fn idle(options: &Options, used: &[Self]) -> impl Iterator<Item = String> {
        let o = options;
        let flags = [
            (
                Self::Quantity,
                o.quantity.is_some(),
                "quantity",
                "the quantities are named already; to name a column's, pass --column",
            ),
            (Self::Sensor, o.sensor.is_some(), "sensor", "the sensors are named already"),
            (
                Self::SensorColumn,
                o.sensor_column.is_some(),
                "sensor-column",
                "each --column names its sensor",
            ),
            (Self::Missing, !o.missing.is_empty(), "missing", "no such value was met"),
            (Self::Timezone, o.timezone.is_some(), "timezone", "the times have a zone already"),
            (
                Self::TimeFormat,
                o.time_format.is_some(),
                "time-format",
                "the times can be read in one way only",
            ),
            (Self::Decimal, o.decimal.is_some(), "decimal", "no number depends on it"),
        ];
        let idle = flags.into_iter().filter(|(flag, given, ..)| *given && !used.contains(flag));
        idle.map(|(.., name, why)| format!("--{name} has no effect on the readings, as {why}"))
    }
}
