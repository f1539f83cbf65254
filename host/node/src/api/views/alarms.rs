//! What is raised or silenced, and what people have done about it.

use std::collections::BTreeMap;

use isotherm_core::Time;
use isotherm_core::engine::State;
use isotherm_core::summary::Key;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

/// All that may want someone's attention.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Alarms {
    /// Each query that has a state.
    pub alarms: Vec<AlarmView>,
    /// Those in force.
    pub silences: Vec<Silence>,
    /// The gateway's clock.
    pub now: Time,
}

/// A query that has a state.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct AlarmView {
    /// The query's name.
    pub name: String,
    /// Its state.
    pub state: State,
    /// When it entered that.
    pub since: Time,
    /// The names of its rows' keys.
    pub keys: Vec<String>,
    /// How many rows are raised.
    pub count: usize,
    /// The first thousand of them. A query of an older form has one, without a key, until it is clear.
    pub raised: Vec<RaisedView>,
    /// The sensors that it does not hear, if that leaves it in doubt.
    pub silent_sensors: Vec<String>,
    /// Likewise the gateways.
    pub silent_gateways: Vec<String>,
}

/// A row that is raised.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct RaisedView {
    /// A value for each of the alarm's keys.
    pub key: Vec<Option<String>>,
    /// When it was raised.
    pub since: Time,
    /// Its present values.
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    pub values: Map<String, Value>,
    /// The tags that its sensors have in common.
    pub tags: BTreeMap<String, String>,
    /// Whether someone has acknowledged it.
    pub acknowledged: bool,
    /// Whether a silence mutes it.
    pub silenced: bool,
    /// Why it is in doubt, if it is.
    pub doubt: Option<String>,
}

/// A time for which webhooks keep quiet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Silence {
    /// The query that it mutes; none for all.
    pub name: Option<String>,
    /// The sensors that it is about; none for all.
    #[serde(rename = "where")]
    pub condition: Option<String>,
    /// When it was set.
    pub since: Time,
    /// When it ends.
    pub until: Time,
    /// Why it was set.
    pub note: Option<String>,
}

/// Something that a person did, as the archive keeps it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// When.
    pub time: Time,
    /// What.
    #[serde(flatten)]
    pub deed: Deed,
    /// Why.
    pub note: Option<String>,
}

/// What can be done about an alarm.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "lowercase")]
#[expect(missing_docs, reason = "the fields are those of the requests")]
pub enum Deed {
    /// Rows were acknowledged.
    Ack { name: String, rows: Vec<Key> },
    /// A silence was set.
    Silence {
        name: Option<String>,
        #[serde(rename = "where")]
        condition: Option<String>,
        until: Time,
    },
    /// Silences were ended.
    Unsilence {
        name: Option<String>,
        #[serde(rename = "where")]
        condition: Option<String>,
    },
}
