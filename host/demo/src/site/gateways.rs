//! The demo's three gateways: their manifests, and the simulated chips that those name.

use std::ops::Range;
use std::sync::Arc;

use isotherm_core::{Span, Time};
use isotherm_hardware::simulation::Simulation;
use isotherm_hardware::{I2cWiring, Mux, Wiring};
use serde_json::{Value, json};

use super::field::{self, HOT, ROWS};
use super::{Demo, SharedField, lock};
use isotherm_node::api::{Problem, ProblemKind};
use isotherm_node::manifest::Manifest;
use isotherm_node::{Node, Options};

/// The name of the subscription that joins readings from both ends of the hall.
const SUBSCRIPTION: &str = "both-ends";
pub(super) const WINDOW_S: i64 = 3;
pub(super) const MIN_SENSORS: usize = 4;
/// The columns and rows of the few sensors that the subscription reads.
const VENTS: [(Range<usize>, Range<usize>); 2] = [(3..5, 6..8), (16..18, 3..5)];
const ALARM: &str = "SELECT max(temperature) AS hottest FROM sensors WHERE tag.vent IS NOT NULL\n\
    GROUP BY tag.vent WINDOW 10 s\nALARM WHEN hottest > 32 FOR 2 s UNTIL hottest < 28";
/// It reads few sensors, since those that it reads cannot be slowed.
const SUMMARY: &str = "SELECT min(temperature) AS low, avg(temperature) AS mean, \
    max(temperature) AS high\nFROM sensors WHERE tag.vent IS NOT NULL GROUP BY tag.vent EVERY 10 s";
const PAST_EVERY_S: i64 = 600;
const ADDRESSES_PER_CHANNEL: u8 = 4;
const CHANNELS_PER_MUX: u8 = 8;
const FIRST_MUX: u8 = 0x70;

/// A gateway, and its strip of the hall.
pub(super) struct Gateway {
    name: &'static str,
    columns: Range<usize>,
    driver: &'static str,
    first_address: u8,
}

pub(super) const ROOT: Gateway =
    Gateway { name: Demo::ROOT, columns: 7..14, driver: "mcp9808", first_address: 0x18 };
pub(super) const CHILDREN: [Gateway; 2] = [
    Gateway { name: Demo::OUTPOST, columns: 0..7, driver: "tmp102", first_address: 0x48 },
    Gateway { name: "east", columns: 14..21, driver: "tmp102", first_address: 0x48 },
];

/// As `C07`: a letter for the column, and a number for the row.
pub(super) fn sensor_id(column: usize, row: usize) -> String {
    format!("{}{:02}", char::from(b'A' + column as u8), row + 1)
}

impl Gateway {
    /// Writes its manifest in the options' `base`, and runs it. The root has no `broker`, and runs its own.
    pub(super) fn start(
        &self,
        options: Options,
        broker: Option<&str>,
        field: &SharedField,
    ) -> Result<Node, Problem> {
        let simulation = Simulation::new();
        let sensors = (0..).zip(self.grid()).map(|(number, (column, row))| {
            let (wiring, place) = (self.wiring(number), field::place(column, row));
            let field = Arc::clone(field);
            let measure = move |_| lock(&field).measure(place);
            simulation.attach(&Wiring::I2c(wiring), self.driver, measure).map_err(failed)?;
            Ok(self.sensor(column, row, wiring))
        });
        let manifest = self.manifest(broker, sensors.collect::<Result<_, Problem>>()?);
        let path = options.base.join(format!("{}.yaml", self.name));
        std::fs::write(&path, serde_yaml::to_string(&manifest).map_err(failed)?)
            .map_err(|error| failed(format!("cannot write {}: {error}", path.display())))?;
        let options = Options { buses: simulation.buses(), ..options };
        Node::start(Manifest::load(&path)?, options)
    }

    /// Its sensors' readings of the day before `now`, as lines to import.
    pub(super) fn past(&self, now: Time) -> String {
        let ages = (1..=86_400 / PAST_EVERY_S).rev().map(|step| step * PAST_EVERY_S);
        let lines = ages.flat_map(|age_s| {
            self.grid().map(move |(column, row)| {
                let line = json!({
                    "time": now - Span::from_secs(age_s),
                    "sensor": sensor_id(column, row),
                    "quantity": "temperature",
                    "value": field::earlier(field::place(column, row), age_s as f64),
                });
                format!("{line}\n")
            })
        });
        lines.collect()
    }

    fn grid(&self) -> impl Iterator<Item = (usize, usize)> {
        self.columns.clone().flat_map(|column| (0..ROWS).map(move |row| (column, row)))
    }

    fn wiring(&self, number: u8) -> I2cWiring {
        let channel = number / ADDRESSES_PER_CHANNEL;
        let mux = Mux {
            address: FIRST_MUX + channel / CHANNELS_PER_MUX,
            channel: channel % CHANNELS_PER_MUX,
        };
        let address = self.first_address + number % ADDRESSES_PER_CHANNEL;
        I2cWiring { bus: 1, address, mux: Some(mux) }
    }

    fn sensor(&self, column: usize, row: usize, wiring: I2cWiring) -> Value {
        let [x, y] = field::place(column, row);
        let is_vent =
            VENTS.iter().any(|(across, up)| across.contains(&column) && up.contains(&row));
        json!({
            "id": sensor_id(column, row),
            "at": {"x": x, "y": y},
            "tags": if is_vent { json!({"vent": self.name}) } else { json!({}) },
            "driver": self.driver,
            "i2c": wiring,
            "every": "1s",
            "fastest": "500ms",
            "slowest": "3s",
        })
    }

    fn manifest(&self, broker: Option<&str>, sensors: Vec<Value>) -> Value {
        let mut manifest = json!({
            "node": self.name,
            "data": self.name,
            "trust": [Demo::PUBLIC_KEY],
            "history": {"age": "2min"},
        });
        if let Some(url) = broker {
            manifest["broker"] = json!(url);
            manifest["uplink"] = json!({"node": ROOT.name});
        } else {
            manifest["broker"] = json!({"listen": "127.0.0.1:0"});
            manifest["queries"] = json!({Demo::QUERY: phenomena(), SUBSCRIPTION: subscription(), "vents": ALARM, "vent-range": SUMMARY});
        }
        manifest["sensors"] = sensors.into();
        manifest
    }
}

fn phenomena() -> String {
    format!(
        "DETECT PHENOMENA IN temperature WHERE value > {HOT}\n\
         WINDOW {WINDOW_S} s STRENGTH 2 MIN SENSORS {MIN_SENSORS} RADIUS 3 m\n\
         SIMILARITY distance(epsilon = 8) SAMPLING ADAPTIVE"
    )
}

fn subscription() -> &'static str {
    "SELECT * FROM temperature w, temperature e\n\
     WHERE w.tag.vent = 'west' AND w.value > 25 AND e.tag.vent = 'east' AND e.value > 25\n\
     WINDOW 30 s"
}

pub(super) fn failed(why: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Failed, format!("the demo cannot start: {why}"))
}
