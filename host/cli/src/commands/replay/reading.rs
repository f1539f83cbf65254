//! The flags that say how to read a file of readings.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use isotherm_core::Directory;
use isotherm_csv::{FileError, NamedColumn, Options, Problem, Recording};
use isotherm_node::manifest::Zone;

use super::progress::Progress;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the files")]
pub(crate) struct ReadingFlags {
    /// What was measured, in a file with a column per sensor or one column of values
    #[arg(long, value_name = "NAME")]
    quantity: Option<String>,
    /// The sensor of one logger's file [default: the file's name, without endings]
    #[arg(long, value_name = "NAME")]
    sensor: Option<String>,
    /// Read only the columns named so, as in 'Temp=temperature' or '#3=porch:temperature'
    #[arg(long = "column", value_name = "HEADER=[SENSOR:]QUANTITY")]
    columns: Vec<NamedColumn>,
    /// The header of the time column, or its place, as '#2'
    #[arg(long, value_name = "HEADER")]
    time_column: Option<String>,
    /// The header of the sensor column, or its place, as '#1'
    #[arg(long, value_name = "HEADER")]
    sensor_column: Option<String>,
    /// The line that the header is on, or 0 if there is none
    #[arg(long, value_name = "N")]
    header: Option<u64>,
    /// Values that are no readings, as in --missing=-999,ERR
    #[arg(long, value_name = "VALUE", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// The zone of times that name none, as Europe/Paris or +01:00 [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// How to read times such as 03/04/2025, if the file does not settle it
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimeFormat>,
    /// How to read numbers such as 1,234, if the file does not settle it
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum TimeFormat {
    /// 31/01/2025
    Dmy,
    /// 01/31/2025
    Mdy,
    /// 25/01/31 or 20250131
    Ymd,
    /// Seconds since 1970
    Unix,
    /// A spreadsheet's days
    Excel,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

impl ReadingFlags {
    /// `keep` names the quantities that are wanted.
    pub(crate) fn options(&self, keep: Vec<String>) -> Options {
        Options {
            quantity: self.quantity.clone(),
            sensor: self.sensor.clone(),
            columns: self.columns.clone(),
            header: self.header,
            missing: self.missing.clone(),
            sensors_file: None,
            time_column: self.time_column.clone(),
            sensor_column: self.sensor_column.clone(),
            timezone: self.timezone.clone().map(|Zone(zone)| zone),
            time_format: self.time_format.map(|format| match format {
                TimeFormat::Dmy => isotherm_csv::TimeFormat::DayFirst,
                TimeFormat::Mdy => isotherm_csv::TimeFormat::MonthFirst,
                TimeFormat::Ymd => isotherm_csv::TimeFormat::YearFirst,
                TimeFormat::Unix => isotherm_csv::TimeFormat::Unix,
                TimeFormat::Excel => isotherm_csv::TimeFormat::Excel,
            }),
            decimal: self.decimal.map(|decimal| match decimal {
                Decimal::Point => isotherm_csv::Decimal::Point,
                Decimal::Comma => isotherm_csv::Decimal::Comma,
            }),
            keep,
        }
    }
}

/// Reads the `sensors` file and then the files and folders of `readings`, and says on standard
/// error how they were understood.
pub(crate) fn read(
    readings: &[PathBuf],
    sensors: Option<&Path>,
    options: Options,
) -> Outcome<(Recording, Directory)> {
    let (recording, directory) = read_quietly(readings, sensors, options)?;
    io::stderr().write_all(recording.account().as_bytes()).ok();
    Ok((recording, directory))
}

pub(super) fn read_quietly(
    readings: &[PathBuf],
    sensors: Option<&Path>,
    options: Options,
) -> Outcome<(Recording, Directory)> {
    let options = Options { sensors_file: sensors.map(Path::to_owned), ..options };
    let (mut directory, mut progress) = (Directory::default(), Progress::new());
    if let Some(sensors) = sensors {
        isotherm_csv::read_sensors(sensors, &options, &mut directory)?;
    }
    let report = &mut |share| progress.show("reading", share);
    let recording = Recording::read_all(readings, &options, &mut directory, report)?;
    Ok((recording, directory))
}

impl From<FileError> for Failure {
    fn from(error: FileError) -> Self {
        match error.problem {
            Problem::Temporary(_) => Self::other(error),
            Problem::Read(_) | Problem::Content { .. } => Self::input(error),
        }
    }
}
