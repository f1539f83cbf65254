//! The `sensors` list.

use std::collections::BTreeMap;
use std::sync::Arc;

use isotherm_core::query::Call;
use isotherm_core::{Position, Span};
use isotherm_hardware::modbus::Device;
use isotherm_hardware::{GpioWiring, I2cWiring, W1Wiring, Wiring};
use serde::Deserialize;

use super::call::{self, Arguments, WrittenCall};
use super::feed::{WrittenFeed, check_label};
use super::modbus::WrittenDevice;
use super::positions::Coordinates;
use super::shape::{Entries, OneOrMany, Parsed};
use super::{Feed, KeyPath, Mistake, Placed};

const SHORTEST_PERIOD: Span = Span::from_millis(1);
const USUAL_PERIOD: Span = Span::from_secs(1);
/// Battery sensors commonly report at least once an hour.
const MQTT_SILENCE: Span = Span::from_secs(3600 + 600);
const SHORTEST_DRIVER_SILENCE: Span = Span::from_secs(10);

/// One item of `sensors`.
#[derive(Clone, Debug, PartialEq)]
pub struct SensorEntry {
    /// Unique among the entries. It is the sensor's id, unless a driver or a feed makes others.
    pub id: String,
    /// From `at`, or else from the `positions` file.
    pub at: Option<Position>,
    /// From `tags` and the `positions` file.
    pub tags: BTreeMap<String, String>,
    /// Where its readings come from.
    pub source: Source,
    /// What its readings pass through, in order.
    pub operators: Box<[Call]>,
    /// The longest that adaptive sampling may leave it unread.
    pub slowest: Span,
    /// How long without a reading makes it silent, beyond any wait that adaptive sampling adds.
    /// A held value counts as a reading.
    pub silent_after: Span,
    /// How long without a reading makes the gateway forget a sensor that only messages have named.
    pub forget_after: Option<Span>,
}

/// Where a sensor's readings come from.
#[derive(Clone, Debug, PartialEq)]
pub enum Source {
    /// A chip on this machine.
    Driver(Driven),
    /// A device that is asked for its registers.
    Modbus(Polled),
    /// Messages.
    Mqtt {
        /// At least one.
        feeds: Arc<[Feed]>,
        /// Whether the last value is repeated.
        hold: Option<Hold>,
    },
}

/// A chip and its driver.
#[derive(Clone, Debug, PartialEq)]
pub struct Driven {
    /// The driver bundle, with its parameters.
    pub driver: Call,
    /// The device that it is lent.
    pub wiring: Wiring,
    /// The ordinary sampling period.
    pub every: Span,
    /// The shortest period that adaptive sampling may set; at most `every`.
    pub fastest: Span,
}

/// A Modbus device.
#[derive(Clone, Debug, PartialEq)]
pub struct Polled {
    /// What to read, and from where.
    pub device: Device,
    /// The ordinary sampling period.
    pub every: Span,
    /// The shortest period that adaptive sampling may set; at most `every`.
    pub fastest: Span,
}

/// Repeats the last value of a sensor that reports only on change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {for: 1h, every: 30s}")]
pub struct Hold {
    /// How long after a message its value is still believed.
    #[serde(rename = "for")]
    pub duration: Span,
    /// How often it is repeated.
    pub every: Span,
}

#[derive(Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a sensor: a map with `id`, and `driver`, `mqtt` or `modbus`"
)]
pub(super) struct WrittenSensor {
    id: String,
    at: Option<Coordinates>,
    #[serde(default)]
    tags: Entries<String>,
    driver: Option<WrittenCall>,
    parameters: Option<Arguments>,
    i2c: Option<I2cWiring>,
    gpio: Option<GpioWiring>,
    w1: Option<Parsed<W1Wiring>>,
    every: Option<Span>,
    fastest: Option<Span>,
    slowest: Option<Span>,
    silent_after: Option<Span>,
    forget_after: Option<Span>,
    mqtt: Option<OneOrMany<WrittenFeed>>,
    modbus: Option<WrittenDevice>,
    hold: Option<Hold>,
    #[serde(default)]
    operators: Vec<WrittenCall>,
}

/// Checks each entry, and that no two share an id or a device.
pub(super) fn check_all(
    written: Vec<WrittenSensor>,
    positions: &BTreeMap<String, Placed>,
) -> Result<Vec<SensorEntry>, Mistake> {
    let mut ids = std::collections::BTreeSet::new();
    let mut wired: Vec<(String, Wiring)> = Vec::new();
    let mut entries = Vec::new();
    for (index, sensor) in written.into_iter().enumerate() {
        let path = KeyPath::from("sensors").item(index);
        let entry = sensor.check(positions, &path)?;
        if !ids.insert(entry.id.clone()) {
            let fix = "rename one, or give one sensor several topics as a list under `mqtt`";
            return Err(path
                .key("id")
                .mistake(format!("`{}` is already a sensor; {fix}", entry.id)));
        }
        if let Source::Driver(Driven { wiring, .. }) = &entry.source {
            if let Some((other, _)) = wired.iter().find(|(_, other)| other.clashes_with(wiring)) {
                return Err(clash(wiring, other, &path));
            }
            wired.push((entry.id.clone(), wiring.clone()));
        }
        entries.push(entry);
    }
    Ok(entries)
}

fn check_forgetting(
    forget_after: Option<Span>,
    silent_after: Span,
    source: &Source,
    path: &KeyPath,
) -> Result<(), Mistake> {
    let has_ids =
        matches!(source, Source::Mqtt { feeds, .. } if feeds.iter().any(|it| it.id.is_some()));
    match forget_after {
        Some(_) if !has_ids => Err(path.mistake(
            "only sensors that `mqtt.id` takes from messages can be forgotten; leave this out",
        )),
        Some(span) if span < silent_after => Err(path.mistake(format!(
            "a sensor is forgotten only once it is silent; make this {silent_after} or more, or \
             lower `silent_after`"
        ))),
        _ => Ok(()),
    }
}

fn clash(wiring: &Wiring, other: &str, path: &KeyPath) -> Mistake {
    let (key, thing, fix) = match wiring {
        Wiring::I2c(_) => ("i2c", "address", "strap one chip to another address, or use a `mux`"),
        Wiring::Gpio(_) => ("gpio", "pin", "move one to a free pin"),
        _ => ("w1", "device", "`isotherm sensor scan` lists each device's id"),
    };
    path.key(key).mistake(format!("the sensor `{other}` already uses this {thing}; {fix}"))
}

impl WrittenSensor {
    fn check(
        mut self,
        positions: &BTreeMap<String, Placed>,
        path: &KeyPath,
    ) -> Result<SensorEntry, Mistake> {
        check_label(&self.id, "a sensor's id", &path.key("id"))?;
        let periods = [
            (path.key("every"), self.every),
            (path.key("fastest"), self.fastest),
            (path.key("slowest"), self.slowest),
            (path.key("silent_after"), self.silent_after),
            (path.key("hold").key("every"), self.hold.map(|hold| hold.every)),
        ];
        periods.iter().try_for_each(|(path, period)| check_period(*period, path))?;

        let source = match (self.driver.take(), self.mqtt.take(), self.modbus.take()) {
            (Some(driver), None, None) => Source::Driver(self.driven(driver, path)?),
            (None, Some(feeds), None) => self.fed(feeds, path)?,
            (None, None, Some(device)) => Source::Modbus(self.polled(device, path)?),
            _ => {
                let fix = "give it `driver` for a chip, `mqtt` for messages, or `modbus`";
                return Err(path.key("id").mistake(format!("a sensor has one source; {fix}")));
            }
        };
        let (slowest, silent_after) = self.patience(&source, path)?;
        let forget_after = self.forget_after;
        check_forgetting(forget_after, silent_after, &source, &path.key("forget_after"))?;
        let operator = |(written, n)| call::check(written, None, &path.key("operators").item(n));
        let operators =
            self.operators.into_iter().zip(0..).map(operator).collect::<Result<_, _>>()?;

        let at = self.at.map(|at| at.check(&path.key("at"))).transpose()?;
        let own = Placed { at, tags: self.tags.0.into_iter().collect() };
        let Placed { at, tags } = own.or(positions.get(&self.id).unwrap_or(&Placed::default()));
        Ok(SensorEntry {
            id: self.id,
            at,
            tags,
            source,
            operators,
            slowest,
            silent_after,
            forget_after,
        })
    }

    fn driven(&mut self, driver: WrittenCall, path: &KeyPath) -> Result<Driven, Mistake> {
        let (every, fastest) = self.periods(path)?;
        let wiring = match (self.i2c, self.gpio, self.w1.take()) {
            (Some(i2c), None, None) => Wiring::I2c(i2c),
            (None, Some(gpio), None) => Wiring::Gpio(gpio),
            (None, None, Some(Parsed(w1))) => Wiring::W1(w1),
            (None, None, None) => Wiring::None,
            _ => {
                let said = "a driver is lent one device; keep one of `i2c`, `gpio` and `w1`";
                return Err(path.key("driver").mistake(said));
            }
        };
        let driver = call::check(driver, self.parameters.take(), &path.key("driver"))?;
        Ok(Driven { driver, wiring, every, fastest })
    }

    fn polled(&self, device: WrittenDevice, path: &KeyPath) -> Result<Polled, Mistake> {
        self.refuse_wiring(path)?;
        let (every, fastest) = self.periods(path)?;
        Ok(Polled { device: device.check(&path.key("modbus"))?, every, fastest })
    }

    /// `every` and `fastest`, of a sensor that is sampled.
    fn periods(&self, path: &KeyPath) -> Result<(Span, Span), Mistake> {
        let why = "is for MQTT sensors; remove it, since this one is read `every` period";
        path.refuse_keys(&[("hold", self.hold.is_some())], why)?;
        let every = self.every.unwrap_or(USUAL_PERIOD);
        let fastest = self.fastest.unwrap_or(every);
        if fastest > every {
            let said = format!("`fastest` is slower than `every`; make it {every} or less");
            return Err(path.key("fastest").mistake(said));
        }
        Ok((every, fastest))
    }

    fn refuse_wiring(&self, path: &KeyPath) -> Result<(), Mistake> {
        let keys = [
            ("parameters", self.parameters.is_some()),
            ("i2c", self.i2c.is_some()),
            ("gpio", self.gpio.is_some()),
            ("w1", self.w1.is_some()),
        ];
        path.refuse_keys(&keys, "is for sensors with a `driver`; remove it")
    }

    fn fed(&self, feeds: OneOrMany<WrittenFeed>, path: &KeyPath) -> Result<Source, Mistake> {
        self.refuse_wiring(path)?;
        let keys = [("every", self.every.is_some()), ("fastest", self.fastest.is_some())];
        path.refuse_keys(&keys, "is for sensors with a `driver` or `modbus`; remove it")?;
        if self.hold.is_some_and(|hold| hold.every > hold.duration) {
            let said = "this would never repeat a value; make `every` shorter than `for`";
            return Err(path.key("hold").mistake(said));
        }
        let path = path.key("mqtt");
        let feeds = match feeds {
            OneOrMany::One(feed) => Arc::from([feed.check(&path)?]),
            OneOrMany::Many(feeds) if feeds.is_empty() => {
                return Err(path.mistake("this list is empty; add a topic"));
            }
            OneOrMany::Many(feeds) => {
                let checked = feeds.into_iter().zip(0..).map(|(feed, n)| feed.check(&path.item(n)));
                checked.collect::<Result<_, _>>()?
            }
        };
        Ok(Source::Mqtt { feeds, hold: self.hold })
    }

    /// `slowest` and `silent_after`, whose defaults follow the sensor's period.
    fn patience(&self, source: &Source, path: &KeyPath) -> Result<(Span, Span), Mistake> {
        let period = match source {
            Source::Driver(Driven { every, .. }) | Source::Modbus(Polled { every, .. }) => {
                Some(*every)
            }
            Source::Mqtt { hold, .. } => hold.map(|hold| hold.every),
        };
        let slowest = self.slowest.unwrap_or(period.unwrap_or(USUAL_PERIOD).scaled(10.0));
        let usual_silence = match period {
            Some(period) => period.scaled(3.0).max(SHORTEST_DRIVER_SILENCE),
            None => MQTT_SILENCE,
        };
        let silent_after = self.silent_after.unwrap_or(usual_silence);
        match period {
            Some(period) if slowest < period => Err(path
                .key("slowest")
                .mistake(format!("`slowest` is faster than `every`; make it {period} or more"))),
            Some(period) if silent_after <= period => Err(path.key("silent_after").mistake(
                format!("the sensor would be silent between readings; make this over {period}"),
            )),
            _ => Ok((slowest, silent_after)),
        }
    }
}

pub(super) fn check_period(period: Option<Span>, path: &KeyPath) -> Result<(), Mistake> {
    match period {
        Some(period) if period < SHORTEST_PERIOD => {
            Err(path.mistake(format!("this is too short; make it at least {SHORTEST_PERIOD}")))
        }
        _ => Ok(()),
    }
}

impl SensorEntry {
    /// Each of its decoders, with the index of its topic.
    pub(crate) fn decoders(&self) -> impl Iterator<Item = (usize, &Call)> {
        let feeds = if let Source::Mqtt { feeds, .. } = &self.source { &feeds[..] } else { &[] };
        feeds.iter().enumerate().filter_map(|(index, feed)| Some((index, feed.decoder.as_ref()?)))
    }
}
