//! Link frames, and the messages in them, slipped into a real exchange between gateways.
//!
//! A checksum would turn nearly all damage away at the door, so it is made right again afterwards.

use std::collections::{BTreeMap, VecDeque};

use isotherm_core::overlay::{Config, MAX_FRAME, Overlay, Problem, Urgency};
use isotherm_core::query::parse;
use isotherm_core::{Directory, Position, Reading, Span, Time};

use super::Target;

const START: Time = Time::from_secs(1_761_480_000);
const ROUNDS: i64 = 3;
/// A row of gateways, each the uplink of the next.
const NAMES: [&str; 3] = ["barn", "shed", "pond"];
const QUERY: &str = "SELECT * FROM wind a, wind b WHERE a.value > 1 AND b.x > 0 WINDOW 10 s";

/// The mark and the version, which come before the header.
const PREFIX: usize = 4;
type Batch = Option<(u64, u64)>;
/// The layout of version 1: a header, and perhaps a segment, which ends with its message.
/// Version 2 has more after it.
type Frame = (u64, u64, bool, bool, i64, u64, Batch, Option<u64>, Option<Segment>);
type Segment = (u64, bool, Batch, Vec<u8>);

/// No frame upsets a gateway.
pub(crate) fn frames() -> Target {
    target(|body| Some(body.to_vec()), |_, damaged| damaged.to_vec())
}

/// No message in a sound frame upsets a gateway.
pub(crate) fn messages() -> Target {
    let replace = |body: &[u8], message: &[u8]| {
        let (mut frame, more) = postcard::take_from_bytes::<Frame>(body).unwrap();
        frame.8.get_or_insert_default().3 = message.to_vec();
        [&postcard::to_stdvec(&frame).unwrap(), more].concat()
    };
    let message = |body: &[u8]| postcard::from_bytes::<Frame>(body).unwrap().8.map(|it| it.3);
    target(message, replace)
}

/// An input is the number of a frame in the exchange, and then what is to `replace` its `part`.
fn target(
    part: impl Fn(&[u8]) -> Option<Vec<u8>>,
    replace: impl Fn(&[u8], &[u8]) -> Vec<u8> + 'static,
) -> Target {
    let mut samples = Vec::new();
    exchange(|number, frame| {
        samples.extend(part(body(frame)).map(|part| [vec![number as u8], part].concat()));
    });
    Target::new(samples, "", move |input| {
        let Some((&chosen, damaged)) = input.split_first() else { return false };
        exchange(|number, frame| {
            if number == usize::from(chosen) {
                *frame = [&frame[..PREFIX], &replace(body(frame), damaged)].concat();
                frame
                    .extend(crc::Crc::<u32>::new(&crc::CRC_32_ISCSI).checksum(frame).to_le_bytes());
            }
        })
    })
}

fn body(frame: &[u8]) -> &[u8] {
    &frame[PREFIX..frame.len() - size_of::<u32>()]
}

/// Lets the gateways meet, ask, answer and write, with `tamper` on the wire. Says whether they
/// found all of it well-formed.
fn exchange(mut tamper: impl FnMut(usize, &mut Vec<u8>)) -> bool {
    let mut gateways = [0, 1, 2].map(Gateway::new);
    let mut sent = 0;
    for now in (0..ROUNDS).map(|round| START + Span::from_secs(2 * round)) {
        let mut wire = VecDeque::new();
        for gateway in &mut gateways {
            gateway.act(now);
            wire.extend(gateway.poll(now));
        }
        while let Some((from, to, mut frame)) = wire.pop_front() {
            tamper(sent, &mut frame);
            sent += 1;
            assert!(sent < 2000, "the gateways answer each other without end");
            let gateway = gateways.iter_mut().find(|gateway| gateway.name == to).unwrap();
            gateway.overlay.receive(from, &frame, &mut gateway.directory, now);
            wire.extend(gateway.poll(now));
        }
    }
    gateways.iter_mut().for_each(Gateway::assert_usable);
    gateways.iter().all(|gateway| gateway.overlay.counters().malformed == 0)
}

struct Gateway {
    name: &'static str,
    overlay: Overlay,
    directory: Directory,
}

impl Gateway {
    fn new(index: usize) -> Self {
        let (name, mut directory) = (NAMES[index], Directory::default());
        let sensor = directory.add_sensor(name).unwrap();
        let position = Position::Plane { x: index as f64, y: 0.0, z: 0.0 };
        directory.describe(sensor, Some(position), [("zone".into(), name.into())].into());
        // So one link has each version.
        let version = if index == 0 { 1 } else { 2 };
        let mut overlay = Overlay::new(Config { version, ..Config::new(name) }, START);
        overlay.set_uplink(NAMES[..index].last().copied());
        overlay.subscribe("gust", &parse(QUERY).unwrap(), START);
        Self { name, overlay, directory }
    }

    fn act(&mut self, time: Time) {
        let sensor = self.directory.add_sensor(self.name).unwrap();
        let quantity = self.directory.add_quantity("wind").unwrap();
        self.overlay.publish(&[Reading { sensor, quantity, time, value: 2.5 }]);
        // This is refused until they have met.
        self.overlay.send("pond", b"hello".to_vec(), Urgency::Urgent).ok();
    }

    /// Its frames, each with its sender and its receiver.
    fn poll(&mut self, now: Time) -> Vec<(&'static str, String, Vec<u8>)> {
        let output = self.overlay.poll(&mut self.directory, now);
        let latest = now + Config::new(self.name).max_skew;
        assert!(output.readings.iter().all(|it| it.value.is_finite() && it.time <= latest));
        assert!(output.frames.iter().all(|frame| frame.bytes.len() <= MAX_FRAME));
        output.frames.into_iter().map(|frame| (self.name, frame.to, frame.bytes)).collect()
    }

    /// Whatever it has heard, it can tell of it, store it, and start again from that.
    fn assert_usable(&mut self) {
        let Self { name, overlay, directory } = self;
        let views = (overlay.nodes(), overlay.links(), overlay.placement("gust", directory));
        serde_json::to_string(&(views, overlay.outages("gust", directory))).unwrap();
        assert!(overlay.problems().iter().all(|problem| !problem.to_string().is_empty()));

        let records = overlay.save(directory).into_iter().map(|it| (it.key, it.value));
        let stored = BTreeMap::from_iter(records).into_iter();
        let stored = stored.filter_map(|(key, value)| Some((key, value?)));
        let (mut directory, later) = (Directory::default(), START + Span::from_secs(60));
        let mut restored = Overlay::restore(Config::new(*name), stored, &mut directory, later);
        restored.poll(&mut directory, later);
        assert!(!restored.problems().iter().any(|it| matches!(it, Problem::Record { .. })));
    }
}
