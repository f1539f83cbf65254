//! The part of a manifest that the engine goes by.

use isotherm_core::engine::{Config, Entry, Placed, TickSettings, Timing};
use isotherm_core::feedback::Periods;
use isotherm_core::overlay;

use super::{Cover, Driven, Manifest, Polled, SensorEntry, Source};

/// The chance of a wrong "covered" that `cover: probabilistic` aims for.
const COVER_ERROR: f64 = 1e-6;

impl From<&Manifest> for Config {
    fn from(manifest: &Manifest) -> Self {
        let overlay = overlay::Config {
            history: manifest.history.age,
            max_spool: manifest.spool.try_into().unwrap_or(usize::MAX),
            max_skew: manifest.skew,
            pace: manifest.uplink.as_ref().map(|uplink| uplink.pace).unwrap_or_default(),
            cover: match manifest.cover {
                Cover::Verified => overlay::Cover::Verified,
                Cover::Probabilistic => overlay::Cover::Probabilistic { error: COVER_ERROR },
            },
            ..overlay::Config::new(&manifest.node)
        };
        Self {
            overlay,
            uplink: manifest.uplink.as_ref().map(|uplink| uplink.node.clone()),
            entries: manifest.sensors.iter().map(entry).collect(),
            positions: manifest.positions.clone(),
            memory: manifest.query_memory.try_into().unwrap_or(usize::MAX),
            ticks: TickSettings {
                has_archive: true,
                ..TickSettings::live(manifest.timezone.0.clone())
            },
        }
    }
}

fn entry(listed: &SensorEntry) -> Entry {
    let slowest = listed.slowest;
    Entry {
        id: listed.id.clone(),
        placed: Placed { at: listed.at, tags: listed.tags.clone() },
        timing: match &listed.source {
            &Source::Driver(Driven { fastest, every, .. })
            | &Source::Modbus(Polled { fastest, every, .. }) => {
                Timing::Polled(Periods { fastest, every, slowest })
            }
            Source::Mqtt { .. } => Timing::Pushed { slowest },
        },
        operators: listed.operators.iter().map(|call| call.name.clone()).collect(),
        silent_after: Some(listed.silent_after),
        forget_after: listed.forget_after,
    }
}
