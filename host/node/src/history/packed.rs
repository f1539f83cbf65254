//! Readings in a compact form, between a gateway and the command.
//!
//! A stream is a version byte, a head, any number of batches, and an end. Each part is a length
//! and a postcard value.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::ops::RangeInclusive;

use isotherm_core::{Directory, Position, QuantityId, Reading, SensorId, Span, Time};
use serde::{Deserialize, Serialize};

use super::{Batch, Gaps, Readings, broken};
use crate::api::{Problem, ProblemKind};

/// What HTTP calls it.
pub const MEDIA_TYPE: &str = "application/vnd.isotherm.readings";
const VERSION: u8 = 1;
const MAX_PART: u64 = 256 << 20;

#[derive(Serialize, Deserialize)]
struct Head {
    sensors: Vec<(String, Option<Position>, BTreeMap<String, String>)>,
    quantities: Vec<String>,
    period: Option<(Time, Time)>,
}

#[derive(Serialize, Deserialize)]
enum Part {
    /// Each row is a sensor, a quantity, the time since the row before, and a value.
    Batch {
        rows: Vec<(u32, u32, Span, f64)>,
        reached: Time,
    },
    End(Gaps),
}

/// Writes a stream, a batch at a time.
pub struct Packer<W>(W);

impl<W: Write> Packer<W> {
    /// Writes the head.
    pub fn new(
        mut out: W,
        directory: &Directory,
        period: Option<RangeInclusive<Time>>,
    ) -> io::Result<Self> {
        let sensors = directory.sensors().map(|sensor| directory.sensor(sensor));
        let head = Head {
            sensors: sensors.map(|it| (it.name.to_owned(), it.position, it.tags.clone())).collect(),
            quantities: directory.quantities().map(str::to_owned).collect(),
            period: period.map(RangeInclusive::into_inner),
        };
        out.write_all(&[VERSION])?;
        put(&mut out, &head).map(|()| Self(out))
    }

    /// Writes some readings, and flushes.
    pub fn batch(&mut self, readings: &[Reading], reached: Time) -> io::Result<()> {
        let mut clock = Time::default();
        let row = |it: &Reading| {
            let elapsed = it.time - std::mem::replace(&mut clock, it.time);
            (it.sensor.0, it.quantity.0, elapsed, it.value)
        };
        put(&mut self.0, &Part::Batch { rows: readings.iter().map(row).collect(), reached })
    }

    /// Says that nothing was cut off.
    pub fn end(mut self, gaps: Gaps) -> io::Result<W> {
        put(&mut self.0, &Part::End(gaps)).map(|()| self.0)
    }
}

fn put(out: &mut impl Write, part: &impl Serialize) -> io::Result<()> {
    let bytes = postcard::to_stdvec(part).map_err(io::Error::other)?;
    out.write_all(&(bytes.len() as u32).to_le_bytes())?;
    out.write_all(&bytes).and_then(|()| out.flush())
}

/// Writes all of `readings`.
pub(crate) fn write(readings: &mut dyn Readings, out: impl Write) -> Result<(), Problem> {
    let period = readings.period()?;
    let mut packer = Packer::new(out, readings.directory(), period).map_err(broken)?;
    while let Some(Batch { readings, reached }) = readings.next_batch()? {
        packer.batch(&readings, reached).map_err(broken)?;
    }
    packer.end(readings.gaps()).map(drop).map_err(broken)
}

/// Reads a stream. One that has no end is an error.
pub struct Unpacker<R> {
    source: R,
    directory: Directory,
    period: Option<RangeInclusive<Time>>,
    /// Known at the end.
    gaps: Option<Gaps>,
}

impl<R: Read> Unpacker<R> {
    /// Reads the head.
    pub fn new(mut source: R) -> Result<Self, Problem> {
        let mut version = [0];
        source.read_exact(&mut version).map_err(broken)?;
        if version != [VERSION] {
            let message = format!("the readings are packed in format {}", version[0]);
            return Err(Problem::new(ProblemKind::Invalid, message)
                .with_help("use the command of the gateway's own release"));
        }
        let Head { sensors, quantities, period } = take(&mut source)?;
        let mut directory = Directory::default();
        for (name, position, tags) in sensors {
            let sensor = directory.add_sensor(&name).map_err(malformed)?;
            directory.describe(sensor, position, tags);
        }
        quantities
            .iter()
            .try_for_each(|it| directory.add_quantity(it).map(drop))
            .map_err(malformed)?;
        Ok(Self { source, directory, period: period.map(|(first, last)| first..=last), gaps: None })
    }
}

impl<R: Read + Send> Readings for Unpacker<R> {
    fn directory(&self) -> &Directory {
        &self.directory
    }

    fn period(&mut self) -> Result<Option<RangeInclusive<Time>>, Problem> {
        Ok(self.period.clone())
    }

    fn next_batch(&mut self) -> Result<Option<Batch>, Problem> {
        if self.gaps.is_some() {
            return Ok(None);
        }
        let (rows, reached) = match take(&mut self.source)? {
            Part::Batch { rows, reached } => (rows, reached),
            Part::End(gaps) => {
                self.gaps = Some(gaps);
                return Ok(None);
            }
        };
        let known = (self.directory.sensors().len(), self.directory.quantities().len());
        let mut time = Time::default();
        let reading = |(sensor, quantity, elapsed, value)| {
            time = time + elapsed;
            let (sensor, quantity) = (SensorId(sensor), QuantityId(quantity));
            (sensor.index() < known.0 && quantity.index() < known.1).then_some(Reading {
                sensor,
                quantity,
                time,
                value,
            })
        };
        let readings = rows.into_iter().map(reading).collect::<Option<_>>();
        let readings =
            readings.ok_or_else(|| malformed("a reading has a number without a name"))?;
        Ok(Some(Batch { readings, reached }))
    }

    fn gaps(&self) -> Gaps {
        self.gaps.clone().unwrap_or_default()
    }
}

fn take<T: serde::de::DeserializeOwned>(source: &mut impl Read) -> Result<T, Problem> {
    let (mut length, mut bytes) = ([0; 4], Vec::new());
    source.read_exact(&mut length).map_err(broken)?;
    let length = u64::from(u32::from_le_bytes(length));
    source.take(length.min(MAX_PART)).read_to_end(&mut bytes).map_err(broken)?;
    if (bytes.len() as u64) < length {
        return Err(broken("a part is cut short"));
    }
    postcard::from_bytes(&bytes).map_err(malformed)
}

fn malformed(error: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Invalid, format!("these are no packed readings: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn unpack(bytes: &[u8]) -> Result<(Vec<Reading>, Gaps), Problem> {
        let (mut unpacker, mut all) = (Unpacker::new(bytes)?, Vec::new());
        while let Some(batch) = unpacker.next_batch()? {
            all.extend(batch.readings);
        }
        Ok((all, unpacker.gaps()))
    }

    #[test]
    fn a_stream_reads_back_and_one_that_is_cut_anywhere_is_an_error() {
        let mut directory = Directory::default();
        let (sensor, quantity) =
            (directory.add_sensor("a").unwrap(), directory.add_quantity("t").unwrap());
        let readings =
            [-5, 7].map(|it| Reading { sensor, quantity, time: Time::from_secs(it), value: 0.1 });
        let mut packer = Packer::new(Vec::new(), &directory, None).unwrap();
        packer.batch(&readings, Time::MAX).unwrap();
        let bytes = packer.end(vec!["a gap".into()]).unwrap();
        assert_eq!(unpack(&bytes), Ok((readings.to_vec(), vec!["a gap".into()])));
        assert!((0..bytes.len()).all(|length| unpack(&bytes[..length]).is_err()));
    }
}
