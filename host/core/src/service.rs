//! What the engine asks of running bundles. The types mirror the WIT package, column for column.
//!
//! Implementations only carry calls across the sandbox. Whether an answer makes sense is checked
//! by the caller, which knows the window.

use foldhash::HashMap;

use crate::{Build, Directory, Reading, SensorId, Time};

/// Why a call to a bundle gave no usable answer. Unless that is an
/// [exception](Cause::Exception), the instance must not be called again.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("bundle `{bundle}` {cause}")]
pub struct Fault {
    /// Which build it was.
    pub bundle: Build,
    /// What it did.
    pub cause: Cause,
    /// Its latest log lines, oldest first.
    pub log: Vec<String>,
}

/// The ways in which a bundle misbehaves.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cause {
    /// It panicked, or did something that WASM forbids.
    #[error("trapped: {0}")]
    Trap(String),
    /// It is a script, and threw this. Alone among causes it leaves the instance whole.
    #[error("threw {0}")]
    Exception(String),
    /// A call outlasted its deadline.
    #[error("overran its deadline of {0}")]
    Deadline(crate::Span),
    /// It asked for more memory than its limit, given in bytes.
    #[error("ran out of its {} KiB of memory", .0 / 1024)]
    Memory(u64),
    /// It answered something that cannot be right.
    #[error("returned nonsense: {0}")]
    Nonsense(String),
}

/// Whether readings are being shown for the first time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// They are new.
    Live,
    /// They are the window, replayed to warm a new instance.
    Replay,
}

/// A started instance of a bundle, of any kind.
pub trait Service: Send {
    /// A fault of this instance, with its name and log lines filled in.
    fn fault(&self, cause: Cause) -> Fault;

    /// What it has learned, for the next version of the same bundle.
    fn snapshot(&mut self) -> Result<Vec<u8>, Fault>;

    /// Takes over what an earlier version learned. A snapshot that it declines is no fault.
    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault>;
}

/// Maps readings to keys and ranges.
pub trait Similarity: Service {
    /// Introduces sensors, before their first readings.
    fn place(&mut self, places: &Places) -> Result<(), Fault>;

    /// Gives one row of keys for each reading.
    fn measure(&mut self, readings: &Readings, pass: Pass) -> Result<Keys, Fault>;

    /// Whether candidate pairs must go through [`Self::refine`].
    fn refines(&self) -> bool;

    /// Gives 1 for each row whose two readings are similar, and 0 for the others.
    fn refine(&mut self, left: &Readings, right: &Readings) -> Result<Vec<u8>, Fault>;
}

/// Finds the pairs that arrivals form.
pub trait Join: Service {
    /// Introduces sensors, before their first readings.
    fn place(&mut self, places: &Places) -> Result<(), Fault>;

    /// Queues a batch.
    fn push(&mut self, arrivals: &Arrivals, pass: Pass) -> Result<(), Fault>;

    /// Deals with queued arrivals, at least one, until they have `limit` partners or run out.
    fn pull(&mut self, limit: u32) -> Result<Pairs, Fault>;

    /// Whether [`Self::notify`] is worth calling.
    fn wants_notes(&self) -> bool;

    /// Feeds back what the tracker saw.
    fn notify(&mut self, now: Time, notes: &[Note]) -> Result<(), Fault>;
}

/// Transforms the readings of one manifest entry.
pub trait Operator: Service {
    /// Gives what goes on, and when to be called next even if nothing arrives.
    fn process(&mut self, now: Time, samples: &Samples) -> Result<(Samples, Option<Time>), Fault>;

    /// The most readings to give it at once.
    fn batch(&self) -> usize {
        1024
    }
}

/// Turns MQTT messages into JSON.
pub trait Decoder: Service {
    /// Gives a record or a list of them, or else why it rejects the message.
    fn decode(
        &mut self,
        now: Time,
        topic: &str,
        payload: &[u8],
    ) -> Result<Result<String, String>, Fault>;
}

/// A bundle with its parameters. Two are equal when they run the same code with the same values.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Configured {
    /// The bundle's name, without a version.
    pub name: String,
    /// As `distance@1.0.0(epsilon = 0.5)`.
    pub call: String,
    /// Of the bundle.
    pub digest: crate::Digest,
}

/// A similarity and a join, started for one query.
pub struct Strategies {
    /// Decides which readings are alike.
    pub similarity: Box<dyn Similarity>,
    /// Finds them.
    pub join: Box<dyn Join>,
}

/// Sensors as points in metres; NaN for those without a position.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Places {
    pub sensor: Vec<u32>,
    pub x: Vec<f64>,
    pub y: Vec<f64>,
    pub z: Vec<f64>,
}

/// Readings of one quantity.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Readings {
    pub sensor: Vec<u32>,
    pub time: Vec<i64>,
    pub value: Vec<f64>,
}

/// A key and a range for each reading.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Keys {
    pub key: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

/// Keyed readings, on their way into a join.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Arrivals {
    pub id: Vec<u32>,
    pub sensor: Vec<u32>,
    pub now: Vec<i64>,
    pub expiry: Vec<i64>,
    pub key: Vec<f64>,
    pub low: Vec<f64>,
    pub high: Vec<f64>,
}

/// The partners of some consecutive arrivals.
#[derive(Clone, Debug, Default)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Pairs {
    pub counts: Vec<u32>,
    pub partners: Vec<u32>,
    pub probes: u64,
}

/// Readings whose `sensor` and `quantity` columns index `names`.
#[derive(Clone, Debug, Default, PartialEq)]
#[expect(missing_docs, reason = "documented in the WIT package")]
pub struct Samples {
    pub names: Vec<String>,
    pub sensor: Vec<u32>,
    pub quantity: Vec<u32>,
    pub time: Vec<i64>,
    pub value: Vec<f64>,
}

impl Samples {
    /// These readings, as an operator is given them.
    pub fn of<'a>(readings: impl Iterator<Item = &'a Reading>, directory: &Directory) -> Self {
        let (mut samples, mut numbers) = (Self::default(), HashMap::default());
        let mut number = |name| {
            *numbers.entry(name).or_insert_with(|| {
                samples.names.push(str::to_owned(name));
                samples.names.len() as u32 - 1
            })
        };
        for reading in readings {
            samples.sensor.push(number(directory.name(reading.sensor)));
            samples.quantity.push(number(directory.quantity(reading.quantity)));
            samples.time.push(reading.time.micros());
            samples.value.push(reading.value);
        }
        samples
    }

    /// Turns checked columns back into readings, and gives how many a full directory has refused.
    pub fn append_to(&self, out: &mut Vec<Reading>, directory: &mut Directory) -> u64 {
        let mut lost = 0;
        for (row, &value) in self.value.iter().enumerate() {
            let name = |column: &[u32]| &self.names[column[row] as usize];
            let time = Time::from_micros(self.time[row]);
            match (
                directory.find_sensor(name(&self.sensor)),
                directory.add_quantity(name(&self.quantity)),
            ) {
                (Some(sensor), Ok(quantity)) => out.push(Reading { sensor, quantity, time, value }),
                _ => lost += 1,
            }
        }
        lost
    }
}

/// Feedback from the tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Note {
    /// An edge formed between two sensors.
    EdgeFormed(SensorId, SensorId),
    /// It ended.
    EdgeEnded(SensorId, SensorId),
    /// A sensor is now in the phenomenon with this id.
    Joined(SensorId, u64),
    /// A sensor is no longer in any phenomenon.
    Left(SensorId),
}
