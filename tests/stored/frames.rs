//! A conversation over a link, in virtual time. Each end is played the other's recorded frames.

use std::fs;
use std::path::Path;

use isotherm_core::overlay::{Config, Overlay, Urgency};
use isotherm_core::{Directory, Position, Reading, Span, Time, query};

/// A line for each frame: the turn in which it was sent, its sender, and its bytes in hex.
const FILE: &str = "frames.txt";
const TURNS: i64 = 40;
const PARENT: &str = "barn";
const CHILD: &str = "orchard";
const PLACE: Position = Position::Plane { x: 3.0, y: -4.0, z: 1.5 };
const FROST: &str = "SELECT * FROM temperature WHERE value < 2 AND tag.zone = 'low' WINDOW 1 min";

fn time_of(turn: i64) -> Time {
    "2025-01-01T00:00:00Z".parse::<Time>().unwrap() + Span::from_millis(100 * turn)
}

struct End {
    peer: &'static str,
    overlay: Overlay,
    directory: Directory,
    readings: Vec<Reading>,
    messages: Vec<Vec<u8>>,
}

impl End {
    fn new(name: &str) -> Self {
        let mut overlay = Overlay::new(Config::new(name), time_of(0));
        match name {
            PARENT => overlay.subscribe("frost", &query::parse(FROST).unwrap(), time_of(0)),
            _ => overlay.set_uplink(Some(PARENT)),
        }
        let peer = if name == PARENT { CHILD } else { PARENT };
        Self { peer, overlay, directory: Directory::default(), readings: vec![], messages: vec![] }
    }

    /// Takes the frames of the turn before, plays its part, and gives its own frames.
    fn turn(&mut self, turn: i64, frames: &[Vec<u8>]) -> Vec<Vec<u8>> {
        let now = time_of(turn);
        for frame in frames {
            self.overlay.receive(self.peer, frame, &mut self.directory, now);
        }
        match (self.peer, turn) {
            (PARENT, 10) => self.sense(now, 8.0),
            (PARENT, 20) => self.sense(now, -1.25),
            (_, 30) => self.overlay.send(self.peer, self.peer.into(), Urgency::InOrder).unwrap(),
            _ => {}
        }
        let output = self.overlay.poll(&mut self.directory, now);
        if output.past.is_some() {
            self.overlay.end_past();
        }
        self.overlay.save(&self.directory);
        self.overlay.committed();
        self.readings.extend(output.readings);
        self.messages.extend(output.messages.into_iter().map(|message| message.payload));
        output.frames.into_iter().map(|frame| frame.bytes).collect()
    }

    fn sense(&mut self, time: Time, value: f64) {
        let sensor = self.directory.add_sensor("tree").unwrap();
        let quantity = self.directory.add_quantity("temperature").unwrap();
        self.directory.describe(sensor, Some(PLACE), [("zone".into(), "low".into())].into());
        self.overlay.publish(&[Reading { sensor, quantity, time, value }]);
    }

    /// This end, once it has heard all that its peer said in `release`.
    fn hear(mut self, release: &Path) -> Self {
        let recording = fs::read_to_string(release.join(FILE)).unwrap();
        for turn in 0..TURNS {
            let start = format!("{} {} ", turn - 1, self.peer);
            let frames = recording.lines().filter_map(|line| line.strip_prefix(&start));
            self.turn(turn, &Vec::from_iter(frames.map(|frame| hex::decode(frame).unwrap())));
        }
        assert_eq!(self.overlay.problems(), []);
        self
    }
}

pub(super) fn write(release: &Path) {
    let (mut parent, mut child) = (End::new(PARENT), End::new(CHILD));
    let (mut down, mut up, mut recording) = (Vec::new(), Vec::new(), String::new());
    for turn in 0..TURNS {
        (down, up) = (parent.turn(turn, &up), child.turn(turn, &down));
        for (sender, frames) in [(PARENT, &down), (CHILD, &up)] {
            recording
                .extend(frames.iter().map(|it| format!("{turn} {sender} {}\n", hex::encode(it))));
        }
    }
    fs::write(release.join(FILE), recording).unwrap();
}

#[test]
fn an_older_child_is_heard_to_advertise_and_to_send_readings() {
    for release in super::releases() {
        let End { directory, readings, messages, .. } = End::new(PARENT).hear(&release);
        let sensor = directory.find_sensor("tree").unwrap();
        let quantity = directory.find_quantity("temperature").unwrap();
        assert_eq!(directory.positions().of(sensor), Some(PLACE));
        assert_eq!(readings, [Reading { sensor, quantity, time: time_of(20), value: -1.25 }]);
        assert_eq!(messages, [PARENT.as_bytes()]);
    }
}

#[test]
fn an_older_parent_is_heard_to_ask_and_to_acknowledge() {
    for release in super::releases() {
        let End { overlay, messages, .. } = End::new(CHILD).hear(&release);
        let link = overlay.links().remove(0);
        assert!(link.up);
        assert_eq!((link.received.fragments, link.sent.readings, link.spooled_readings), (1, 1, 0));
        assert_eq!(messages, [CHILD.as_bytes()]);
    }
}
