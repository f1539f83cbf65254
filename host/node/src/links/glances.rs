//! What other gateways say of their own sensors. They are asked only while somebody is looking.

use std::collections::HashMap;
use std::io::Read;
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::read::{DeflateDecoder, DeflateEncoder};
use isotherm_core::engine::Engine;

use super::scans::{SCANS_SINCE, Word};
use crate::api::{Health, SensorView};

/// The pause after an answer is at least this, and long enough to keep to the rate.
const SHORTEST_PAUSE: Duration = Duration::from_secs(1);
const BYTES_A_SECOND: u32 = 1000;
/// How long a gateway has to answer before it is asked again, and its last answer is doubted.
const PATIENCE: Duration = Duration::from_secs(30);
const MAX_JSON: u64 = 32 << 20;

/// By gateway.
#[derive(Default)]
pub(crate) struct Glances {
    next: HashMap<String, Instant>,
    seen: HashMap<String, Glance>,
}

/// One gateway's answer.
pub(crate) struct Glance {
    sensors: HashMap<String, SensorView>,
    at: Instant,
    pause: Duration,
}

impl Glance {
    pub(crate) fn pack(sensors: &[SensorView]) -> Option<Word> {
        let (json, mut packed) = (serde_json::to_vec(sensors).ok()?, Vec::new());
        DeflateEncoder::new(&json[..], Compression::default()).read_to_end(&mut packed).ok()?;
        Some(Word::Seen(packed))
    }

    pub(crate) fn unpack(packed: &[u8]) -> Option<Self> {
        let mut json = Vec::new();
        DeflateDecoder::new(packed).take(MAX_JSON).read_to_end(&mut json).ok()?;
        let sensors: Vec<SensorView> = serde_json::from_slice(&json).ok()?;
        Some(Self {
            sensors: sensors.into_iter().map(|it| (it.id.clone(), it)).collect(),
            at: Instant::now(),
            pause: SHORTEST_PAUSE.max(Duration::from_secs(packed.len() as u64) / BYTES_A_SECOND),
        })
    }
}

impl Glances {
    /// Asks each gateway whose turn it is.
    pub(crate) fn ask(&mut self, engine: &mut Engine, now: Instant) {
        let nodes = engine.overlay.nodes();
        let is_known = |name: &String| nodes.iter().any(|it| it.name == *name);
        self.seen.retain(|name, _| is_known(name));
        self.next.retain(|name, next| {
            *next > now && nodes.iter().any(|it| it.reachable && it.name == *name)
        });
        for node in nodes.into_iter().filter(|it| it.reachable && it.sensors > 0) {
            if node.name == engine.overlay.config().node || self.next.contains_key(&node.name) {
                continue;
            }
            engine.ask_protocol(&node.name);
            if engine.protocol(&node.name) >= Some(SCANS_SINCE)
                && Word::Look.send(&node.name, Default::default(), engine).is_ok()
            {
                self.next.insert(node.name, now + PATIENCE);
            }
        }
    }

    pub(crate) fn take(&mut self, node: String, glance: Glance) {
        if let Some(next) = self.next.get_mut(&node) {
            *next = glance.at + glance.pause;
            self.seen.insert(node, glance);
        }
    }

    /// Adds to a far sensor what its own gateway has said of it.
    pub(crate) fn complete(&self, sensor: &mut SensorView, is_reachable: bool, now: Instant) {
        let Some(glance) = self.seen.get(&sensor.node) else { return };
        let Some(seen) = glance.sensors.get(&sensor.id) else { return };
        let age = now.saturating_duration_since(glance.at);
        // Adverts come unasked, so they are the first to tell of a silence.
        let is_current = is_reachable && age < glance.pause + PATIENCE;
        if is_current && (sensor.health == Health::Ok) == (seen.health == Health::Ok) {
            sensor.health = seen.health;
            (sensor.reason, sensor.hint) = (seen.reason.clone(), seen.hint.clone());
        }
        (sensor.faults, sensor.period_s) = (seen.faults.clone(), seen.period_s);
        for (quantity, mut latest) in seen.values.clone() {
            latest.age_s += age.as_secs_f64();
            latest.health = latest.health.max(Some(sensor.health));
            let known = sensor.values.entry(quantity).or_insert(latest);
            if known.time < latest.time {
                *known = latest;
            }
        }
    }
}
