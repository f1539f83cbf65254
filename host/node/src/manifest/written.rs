//! The top level of a manifest as it is written, with its defaults.

use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use isotherm_core::Span;
use isotherm_core::overlay::Pace;
use serde::Deserialize;

use super::broker::{self, IdentityFiles, WrittenBroker};
use super::export::{self, WrittenExport};
use super::query::{self, WrittenQuery};
use super::secret::WrittenSecret;
use super::sensor::{self, WrittenSensor, check_period};
use super::shape::{Entries, Listen, Parsed, Size, TextOr};
use super::{
    Archive, BrokerChoice, Cover, Embedded, History, KeyPath, Manifest, Metrics, Mistake, Secret,
    Text, Uplink, Zone, check_name, positions,
};
use crate::mqtt::topic;

/// The longest `batch` or `heartbeat`.
const SLOWEST_PACE: Span = Span::from_secs(6 * 3600);
const SHORTEST_HEARTBEAT: Span = Span::from_secs(1);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a manifest, which starts like `node: greenhouse`")]
pub(super) struct Written {
    node: String,
    data: Option<PathBuf>,
    http: Option<Parsed<Listen>>,
    token: Option<WrittenSecret>,
    #[serde(default)]
    viewers: Vec<WrittenSecret>,
    https: Option<IdentityFiles>,
    broker: Option<WrittenBroker>,
    uplink: Option<WrittenUplink>,
    #[serde(default)]
    cover: Cover,
    #[serde(default)]
    trust: Vec<PathBuf>,
    #[serde(default)]
    bundles: Vec<PathBuf>,
    commit: Option<Span>,
    #[serde(default)]
    history: WrittenHistory,
    #[serde(default)]
    archive: WrittenArchive,
    #[serde(default)]
    exports: Vec<WrittenExport>,
    timezone: Option<Parsed<Zone>>,
    spool: Option<Parsed<Size>>,
    query_memory: Option<Parsed<Size>>,
    skew: Option<Span>,
    probation: Option<Span>,
    positions: Option<PathBuf>,
    #[serde(default)]
    sensors: Vec<WrittenSensor>,
    #[serde(default)]
    queries: Entries<TextOr<WrittenQuery>>,
    home_assistant: Option<String>,
    #[serde(default)]
    metrics: Metrics,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {node: barn}")]
struct WrittenUplink {
    node: String,
    broker: Option<WrittenBroker>,
    batch: Option<Span>,
    heartbeat: Option<Span>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {age: 1h, bytes: 256MiB}")]
struct WrittenHistory {
    age: Option<Span>,
    bytes: Option<Parsed<Size>>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {bytes: 1GiB, age: 90d}")]
struct WrittenArchive {
    bytes: Option<Parsed<Size>>,
    age: Option<Span>,
}

impl WrittenArchive {
    fn check(self) -> Result<Archive, Mistake> {
        let (path, bytes) =
            (KeyPath::from("archive"), self.bytes.map_or(1 << 30, |Parsed(size)| size.0));
        if bytes < 32 << 10 {
            return Err(path.key("bytes").mistake("the archive needs at least 32KiB"));
        }
        if self.age == Some(Span::ZERO) {
            return Err(path
                .key("age")
                .mistake("this would keep nothing; for no limit, leave `age` out"));
        }
        Ok(Archive { bytes, age: self.age })
    }
}

impl Written {
    pub(super) fn check(self, base: &Path, text: Text) -> Result<Manifest, Mistake> {
        check_name(&self.node).map_err(|error| KeyPath::from("node").mistake(error))?;
        check_period(self.commit, &"commit".into())?;
        let broker = self.broker.map(|broker| broker::check(broker, base, &"broker".into()));
        let positions = self.positions.map(|file| positions::read(base, &file));
        let positions = positions.transpose()?.unwrap_or_default();
        let sensors = sensor::check_all(self.sensors, &positions)?;
        let queries = query::check_all(self.queries, base)?;
        query::check_pins(&queries, &sensors)?;
        let bytes = |size: Option<Parsed<Size>>, usual| size.map_or(usual, |Parsed(size)| size.0);
        let token = self.token.map(|token| token.read_token(base, &"token".into())).transpose()?;
        Ok(Manifest {
            data: resolve(base, &self.data.unwrap_or("state".into())),
            http: self.http.map_or((Ipv4Addr::LOCALHOST, 8080).into(), |Parsed(listen)| listen.0),
            viewers: viewers(self.viewers, token.as_ref(), base)?,
            token,
            https: self.https.map(|files| files.read(base, &"https".into())).transpose()?,
            broker: broker.unwrap_or_else(|| Ok(BrokerChoice::Embedded(Embedded::default())))?,
            uplink: self.uplink.map(|uplink| uplink.check(&self.node, base)).transpose()?,
            cover: self.cover,
            trust: existing(&self.trust, base, "trust")?,
            bundles: existing(&self.bundles, base, "bundles")?,
            commit: self.commit.unwrap_or(Span::from_secs(5)),
            history: History {
                age: self.history.age.unwrap_or(Span::from_secs(3600)),
                bytes: bytes(self.history.bytes, 256 << 20),
            },
            archive: self.archive.check()?,
            exports: export::check_all(self.exports, base)?,
            timezone: self.timezone.map(|Parsed(zone)| zone).unwrap_or_default(),
            spool: bytes(self.spool, 64 << 20),
            query_memory: bytes(self.query_memory, 384 << 20),
            skew: self.skew.unwrap_or(Span::from_secs(5)),
            probation: self.probation.unwrap_or(Span::from_secs(30)),
            home_assistant: discovery_prefix(self.home_assistant.as_deref())?,
            metrics: self.metrics,
            node: self.node,
            positions: positions.into(),
            sensors,
            queries,
            text,
        })
    }
}

impl WrittenUplink {
    fn check(self, own_name: &str, base: &Path) -> Result<Uplink, Mistake> {
        let path = KeyPath::from("uplink");
        check_name(&self.node).map_err(|error| path.key("node").mistake(error))?;
        if self.node == own_name {
            let said = "a node cannot be its own uplink; leave `uplink` out on the root";
            return Err(path.key("node").mistake(said));
        }
        let within = |key: &str, given: Option<Span>, least: Span| match given {
            Some(span) if !(least..=SLOWEST_PACE).contains(&span) => {
                Err(path.key(key).mistake(format!("this must be from {least} to {SLOWEST_PACE}")))
            }
            _ => Ok(given),
        };
        let usual = Pace::default();
        let pace = Pace {
            heartbeat: within("heartbeat", self.heartbeat, SHORTEST_HEARTBEAT)?
                .unwrap_or(usual.heartbeat),
            batch: within("batch", self.batch, Span::ZERO)?.unwrap_or(usual.batch),
        };
        let path = path.key("broker");
        let broker =
            match self.broker.map(|broker| broker::check(broker, base, &path)).transpose()? {
                Some(BrokerChoice::Embedded(_)) => {
                    return Err(path.mistake("an uplink's broker runs elsewhere; give its `url`"));
                }
                Some(BrokerChoice::External(broker)) => Some(broker),
                None => None,
            };
        Ok(Uplink { node: self.node, broker, pace })
    }
}

fn viewers(
    written: Vec<WrittenSecret>,
    token: Option<&Secret>,
    base: &Path,
) -> Result<Vec<Secret>, Mistake> {
    let read = |(index, written): (usize, WrittenSecret)| {
        let path = KeyPath::from("viewers").item(index);
        let viewer = written.read_token(base, &path)?;
        if Some(&viewer) == token {
            return Err(
                path.mistake("this is the `token`, which can change anything; choose another")
            );
        }
        Ok(viewer)
    };
    written.into_iter().enumerate().map(read).collect()
}

/// Joins, and drops the `.` of `./state`.
fn resolve(base: &Path, path: &Path) -> PathBuf {
    base.join(path).components().collect()
}

fn existing(files: &[PathBuf], base: &Path, key: &str) -> Result<Vec<PathBuf>, Mistake> {
    let found = |(index, file): (usize, &PathBuf)| match base.join(file).metadata() {
        Ok(_) => Ok(resolve(base, file)),
        Err(error) => Err(KeyPath::from(key).item(index).unreadable(file, &error)),
    };
    files.iter().enumerate().map(found).collect()
}

fn discovery_prefix(written: Option<&str>) -> Result<Option<String>, Mistake> {
    let path = KeyPath::from("home_assistant");
    match written.map(str::to_ascii_lowercase).as_deref() {
        None | Some("false") => Ok(None),
        Some("true") => Ok(Some("homeassistant".to_owned())),
        Some("yes" | "no" | "on" | "off") => {
            Err(path.mistake("this would be taken for a topic prefix; write `true` or `false`"))
        }
        Some(prefix) => match topic::check(prefix) {
            Ok(()) => Ok(written.map(str::to_owned)),
            Err(error) => Err(path.mistake(error)),
        },
    }
}
