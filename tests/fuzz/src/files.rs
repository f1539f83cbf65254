//! CSV files of readings and of sensors.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use isotherm_core::{Directory, Position, Time};
use isotherm_csv::{FileError, Options, Problem, ReadingsWriter, Recording, read_sensors};
use tempfile::NamedTempFile;

use super::{Target, texts};

const CSV: &str = r#""" "a,b" ="007" '= NA NaN null time date timestamp sensor station id quantity value x y z lat
    lon (°F) (km) sep=; T Z UTC +23:59 AM PM Jan 13 31 24:00 N S E W 1,234 1.234,5"#;

type Row = (Time, String, String, f64);

/// Readings come in order and survive being recorded or are refused in place.
pub(crate) fn readings() -> Target {
    let samples = texts(&[
        "time,sensor,quantity,value\n2025-01-14T05:12:00Z,a,temperature,1.5\n\
         2025-01-14T05:11:00.25+01:00,\"b, \"\"c\"\"\",wind,-3e1\n2025-01-14,007,wind,NA\n",
        "\u{feff}Date;Station;Temperature (°C);rh\r\n13.01.2025 05:12;Küche;21,5;48\r\n\
         14.01.2025 05:13;Hof;-1,25;\r\n",
        "timestamp\tdevice\tco2\n1736831520\ta\t612\n1736831521.5\tb\t613\n",
        "date,time,id,level\n1/13/2025,5:12 PM,a,\"1,234.5\"\n1/14/2025,12:00 AM,a,7\n",
    ]);
    table(samples, Options::default())
}

/// So do readings with a column for each sensor.
pub(crate) fn columns() -> Target {
    let samples = texts(&[
        "time,a,b,007\n2025-10-26 01:30,1,2,\n2025-10-26 03:30,4,NaN,6.5\n",
        "datetime;Küche;Hof\n1736831520000;21,5;3\n1736831521000;21,75;-3\n",
    ]);
    let timezone = jiff::tz::TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").ok();
    let options = Options { quantity: Some("temperature".into()), timezone, ..Options::default() };
    table(samples, options)
}

/// Sensors have possible positions or are refused in place.
pub(crate) fn sensors() -> Target {
    let samples = texts(&[
        "id,x,y,z,cable\n001,0,0,1,west\n002,0.5,-2,3,\"a, b\"\n003,,,,east\n",
        "Station;Latitude;Longitude;Name\r\n66062;-33,86;151,2;Küche\r\n9021;-31,9;115,97;Hof\r\n",
        "sensor,x (km),y (km)\na,1,2\nb,1.5,2e1\n",
    ]);
    let file = NamedTempFile::new().unwrap();
    Target::new(samples, CSV, move |input| {
        fs::write(&file, input).unwrap();
        let mut directory = Directory::default();
        let sensors = read_sensors(file.path(), &Options::default(), &mut directory);
        let Ok(sensors) = sensors.inspect_err(|it| assert_placed(it, input)) else { return false };
        assert_eq!(BTreeSet::from_iter(&sensors).len(), sensors.len());
        for position in sensors.iter().filter_map(|&sensor| directory.positions().of(sensor)) {
            assert!(position.point().iter().all(|metres| metres.is_finite()), "{position:?}");
            assert!(!matches!(position, Position::Globe { lat, .. } if lat.abs() > 90.0));
        }
        true
    })
}

fn table(samples: Vec<Vec<u8>>, options: Options) -> Target {
    let file = NamedTempFile::new().unwrap();
    Target::new(samples, CSV, move |input| {
        fs::write(&file, input).unwrap();
        let rows = read(file.path(), &options);
        let Ok(rows) = rows.inspect_err(|error| assert_placed(error, input)) else { return false };
        if !rows.is_empty() {
            let mut writer = ReadingsWriter::new(fs::File::create(&file).unwrap()).unwrap();
            for (time, sensor, quantity, value) in &rows {
                writer.write(*time, sensor, quantity, *value).unwrap();
            }
            assert_eq!(read(file.path(), &Options::default()).unwrap(), rows);
        }
        true
    })
}

/// A file's readings, sorted by identity.
fn read(path: &Path, options: &Options) -> Result<Vec<Row>, FileError> {
    let mut directory = Directory::default();
    let mut recording = Recording::read(path, options, &mut directory)?;
    let mut rows: Vec<Row> = Vec::new();
    while let Some(batch) = recording.next_batch()? {
        rows.extend(batch.iter().map(|it| {
            let (sensor, quantity) = (directory.name(it.sensor), directory.quantity(it.quantity));
            (it.time, sensor.to_owned(), quantity.to_owned(), it.value)
        }));
    }
    assert!(rows.is_sorted_by_key(|(time, ..)| time));
    assert!(rows.iter().all(|(.., value)| value.is_finite()));
    assert_eq!(recording.counts().used, rows.len() as u64);

    let identity = |(time, sensor, quantity, _): &Row| (*time, sensor.clone(), quantity.clone());
    rows.sort_by_cached_key(identity);
    assert!(rows.array_windows().all(|[a, b]| identity(a) != identity(b)), "a repeat got through");
    Ok(rows)
}

/// The line that an error names must be one of the file's.
fn assert_placed(error: &FileError, input: &[u8]) {
    let is_gzipped = input.starts_with(b"\x1f\x8b");
    if let Problem::Content { line: Some(line), .. } = error.problem
        && !is_gzipped
    {
        let lines = input.split(|byte| b"\r\n".contains(byte)).count() as u64;
        assert!((1..=lines).contains(&line), "{error}");
    }
}
