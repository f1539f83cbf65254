//! Turns batches into a journal's frames. Each sensor is named once a journal.

use std::collections::BTreeMap;
use std::sync::Arc;

use foldhash::HashMap;
use isotherm_core::{Arrival, QuantityId, Reading, SensorId, Time};

use crate::columns::{Integers, Values};
use crate::index::{Period, number};
use crate::pending::Batch;
use crate::record::{Arrivals, NamedSensor, Names, Record};
use crate::{Line, frame, results};

const FRAME_READINGS: usize = 8192;

#[derive(Default)]
pub(crate) struct Encoder {
    names: Names,
    /// Each sensor's latest number.
    numbers: HashMap<String, SensorId>,
}

impl Encoder {
    pub(crate) fn encode(&mut self, batches: &[Arc<Batch>], out: &mut Vec<u8>) {
        let known = self.known();
        let (mut body, mut arrivals) = (Vec::new(), Vec::new());
        let mut lines = BTreeMap::<&str, Vec<&Line>>::new();
        for batch in batches {
            if let Some(now) = batch.stepped_back {
                put_arrivals(&std::mem::take(&mut arrivals), &mut body);
                (0..2).for_each(|_| frame::put(&mut body, &Record::SteppedBack(now)));
            }
            self.renumber(batch, &mut arrivals);
            batch.lines.iter().for_each(|(query, it)| lines.entry(query).or_default().extend(it));
        }
        put_arrivals(&arrivals, &mut body);
        for (query, lines) in lines {
            results::blocks(query, &lines).for_each(|block| frame::put(&mut body, &block));
        }
        let names = self.names_since(known);
        out.extend([&names[..], &body, &names].concat());
    }

    /// Takes back the names given since there were this many, whose commit has failed.
    pub(super) fn forget_since(&mut self, (sensors, quantities): (usize, usize)) {
        self.names.sensors.truncate(sensors);
        self.names.quantities.truncate(quantities);
        self.numbers.retain(|_, number| number.index() < sensors);
    }

    pub(super) fn known(&self) -> (usize, usize) {
        (self.names.sensors.len(), self.names.quantities.len())
    }

    fn renumber(&mut self, batch: &Batch, out: &mut Vec<Arrival>) {
        let sensors = Vec::from_iter(batch.names.sensors.iter().map(|it| self.sensor(it)));
        let quantity = |name: &String| QuantityId(number(&mut self.names.quantities, name));
        let quantities = Vec::from_iter(batch.names.quantities.iter().map(quantity));
        out.extend(batch.arrivals.iter().map(|&Arrival { at, reading }| {
            let sensor = sensors[reading.sensor.index()];
            let quantity = quantities[reading.quantity.index()];
            Arrival { at, reading: Reading { sensor, quantity, ..reading } }
        }));
    }

    fn sensor(&mut self, sensor: &Arc<NamedSensor>) -> SensorId {
        if let Some(&number) = self.numbers.get(&sensor.description.name)
            && let known = &self.names.sensors[number.index()]
            && (&known.description, &known.entry) == (&sensor.description, &sensor.entry)
        {
            return number;
        }
        let number = SensorId(self.names.sensors.len() as u32);
        self.names.sensors.push(sensor.clone());
        self.numbers.insert(sensor.description.name.clone(), number);
        number
    }

    fn names_since(&self, known @ (sensors, quantities): (usize, usize)) -> Vec<u8> {
        let mut bytes = Vec::new();
        if known != self.known() {
            let names = Names {
                sensors: self.names.sensors[sensors..].to_vec(),
                quantities: self.names.quantities[quantities..].to_vec(),
            };
            let (first_sensor, first_quantity) = (sensors as u32, quantities as u32);
            frame::put(&mut bytes, &Record::Names { first_sensor, first_quantity, names });
        }
        bytes
    }
}

fn put_arrivals(arrivals: &[Arrival], out: &mut Vec<u8>) {
    for arrivals in arrivals.chunks(FRAME_READINGS) {
        let column = |of: fn(&Arrival) -> i64| Integers::pack(arrivals.iter().map(of));
        let packed = Arrivals {
            count: arrivals.len() as u32,
            period: Period::of(arrivals.iter().map(|it| it.reading.time)),
            latest: arrivals.iter().map(|it| it.at).max().unwrap_or(Time::MIN),
            sensors: column(|it| it.reading.sensor.0.into()),
            quantities: column(|it| it.reading.quantity.0.into()),
            arrived: column(|it| it.at.micros()),
            lateness: column(|it| it.at.micros().wrapping_sub(it.reading.time.micros())),
            values: Values::pack(&Vec::from_iter(arrivals.iter().map(|it| it.reading.value))),
        };
        frame::put(out, &Record::Arrivals(packed));
    }
}
