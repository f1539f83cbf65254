//! How a sensor is doing, in the words that users see.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::series::Series;
use crate::engine::input::Trouble;
use crate::engine::state::Silence;
use crate::{Directory, QuantityId, Span, Time};

pub(super) const CLOCK_HINT: &str = "check its clock, and its `timezone`";

/// How a sensor, or one of its quantities, is doing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Health {
    /// Its readings are coming.
    Ok,
    /// None has come yet, but it is too early to worry.
    #[default]
    Waiting,
    /// None has come for too long, or its gateway or broker is out of reach.
    Silent,
    /// Its chip, messages or operators give faults in place of readings.
    Unhealthy,
}

/// A sensor's health, and what the user should know of it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Diagnosis {
    /// Of the sensor as a whole. It is `Ok` while any quantity comes, and none gives faults.
    pub health: Health,
    /// What is wrong.
    pub reason: Option<String>,
    /// What to do about that.
    pub hint: Option<String>,
}

/// All that has been heard of one sensor.
#[derive(Debug, Default)]
pub struct SensorHealth {
    /// Its entry's index; none for another gateway's sensor, or one that is gone.
    pub entry: Option<usize>,
    /// One for each quantity that it has given, or should give.
    pub series: Vec<Series>,
    /// Faults that never became readings, by cause.
    pub faults: BTreeMap<String, u64>,
    /// A fault since its last value that speaks against none of its quantities.
    pub(super) trouble: Option<Arc<Trouble>>,
    /// Its last stamp.
    pub(in crate::engine) stamped: Time,
    /// How much longer adaptive sampling may keep it quiet.
    pub(super) allowance: Span,
}

impl SensorHealth {
    /// What has been heard of `quantity`.
    pub fn of(&self, quantity: QuantityId) -> Option<&Series> {
        self.series.iter().find(|series| series.quantity == quantity)
    }

    pub(super) fn count(&mut self, trouble: &Trouble) {
        *self.faults.entry(trouble.cause.clone()).or_default() += 1;
    }

    /// `obstacle` is what keeps anything from coming out of its entry.
    pub(super) fn diagnose(&self, obstacle: Option<Silence>, directory: &Directory) -> Diagnosis {
        let said = |health, reason: &str, hint: Option<&str>| Diagnosis {
            health,
            reason: Some(reason.to_owned()),
            hint: hint.map(str::to_owned),
        };
        if let Some(obstacle) = obstacle {
            let hint = Some("`isotherm status` shows why");
            return said(
                health_of(&Series::default(), Some(obstacle)),
                &obstacle.to_string(),
                hint,
            );
        }
        let mut troubles = self.series.iter().flat_map(|it| &it.trouble).chain(&self.trouble);
        if let Some(trouble) = troubles.next() {
            return said(Health::Unhealthy, &trouble.reason, trouble.hint.as_deref());
        }
        let is_ok = self.series.iter().any(|series| health_of(series, None) == Health::Ok);
        match self.series.iter().find(|series| series.is_quiet) {
            Some(quiet) if is_ok => {
                let quantity = directory.quantity(quiet.quantity);
                let hint = "if it does not measure that, take it out of `fields`";
                said(Health::Ok, &format!("no `{quantity}` has come for too long"), Some(hint))
            }
            Some(_) => {
                let hint =
                    "check its power, its topic and the broker's ACL, or raise `silent_after`";
                said(Health::Silent, "no reading has come for too long", Some(hint))
            }
            None if self.series.iter().any(|series| series.late_since.is_some()) => {
                said(Health::Ok, "its latest reading had expired on arrival", Some(CLOCK_HINT))
            }
            None if is_ok => Diagnosis { health: Health::Ok, ..Diagnosis::default() },
            None => Diagnosis::default(),
        }
    }
}

pub(super) fn health_of(series: &Series, obstacle: Option<Silence>) -> Health {
    match obstacle {
        Some(Silence::OperatorDown) => Health::Unhealthy,
        Some(_) => Health::Silent,
        None if series.trouble.is_some() => Health::Unhealthy,
        None if series.is_quiet => Health::Silent,
        None if series.is_heard => Health::Ok,
        None => Health::Waiting,
    }
}
