//! What a gateway keeps across a restart, as records for a store of keys and values.
//!
//! | key | value |
//! |---|---|
//! | `own` | its uplink and its sensors |
//! | `heard/NEIGHBOUR` | the gateways, sensors and fragments that a neighbour told of |
//! | `taken/NEIGHBOUR` | the last batch of readings taken from it |
//! | `spool/NUMBER/NEIGHBOUR` | a batch that it has yet to commit |
//! | `paused` | after a clean stop, the readings that it retained and had given |
//!
//! A fresh reading that a crash loses comes again from its source's history, and one that comes
//! twice is known by its identity. So while a link is healthy, no spool or `taken` is written.

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fragment::Port;
use super::gateway::{Neighbour, Phase};
use super::link::{Progress, StoredBatch};
use super::message::{
    Batch, Malformed, Message, Name, Pass, Update, check_node_name, decode, encode, first_release,
};
use super::{Config, Overlay, Problem};
use crate::{Directory, Reading, Span, Time};

/// The first byte of every value. Format 1 differs only in its updates.
const FORMAT: u8 = 2;
const OWN: &str = "own";
const PAUSED: &str = "paused";
const SPOOL: &str = "spool";
/// A link is not healthy once a batch has waited this long, or the neighbour has been silent.
const HEALTHY_FOR: Span = Span::from_secs(30);

/// A change to make in the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What to set or delete.
    pub key: String,
    /// None to delete it.
    pub value: Option<Vec<u8>>,
}

impl Record {
    /// Whether the record with this key is about readings on their way. An old copy of it would
    /// send them twice.
    pub fn is_in_transit(key: &str) -> bool {
        matches!(key.split('/').next(), Some(SPOOL | PAUSED))
    }

    fn new(key: String, value: Option<&impl Serialize>) -> Self {
        Self { key, value: value.map(|value| encode(value, vec![FORMAT])) }
    }
}

fn read<T: DeserializeOwned>(value: &[u8]) -> Result<T, Malformed> {
    match value {
        [1..=FORMAT, rest @ ..] => decode(rest),
        _ => Err(Malformed::Encoding),
    }
}

fn read_update(value: &[u8]) -> Result<Update, Malformed> {
    match value {
        [1, ..] => read::<first_release::Update>(value).map(Update::from),
        _ => read(value),
    }
}

fn heard_key(neighbour: &str) -> String {
    format!("heard/{neighbour}")
}

fn taken_key(neighbour: &str) -> String {
    format!("taken/{neighbour}")
}

fn spool_key(neighbour: &str, number: u64) -> String {
    format!("{SPOOL}/{number}/{neighbour}")
}

impl Overlay {
    /// A gateway as it was when `records`, in any order, were committed. Remote sensors enter the
    /// directory again. A record that cannot be read is dropped, and is a [`Problem`].
    pub fn restore(
        config: Config,
        records: impl IntoIterator<Item = (String, Vec<u8>)>,
        directory: &mut Directory,
        now: Time,
    ) -> Self {
        let mut overlay = Self::new(config, now);
        let mut spools = BTreeMap::new();
        let (own, others): (Vec<_>, Vec<_>) = records.into_iter().partition(|(key, _)| key == OWN);
        for (key, value) in own.into_iter().chain(others) {
            if overlay.restore_record(&key, &value, &mut spools, directory).is_err() {
                overlay.report(Problem::Record { key: key.clone() });
                overlay.obsolete.push(key);
            }
        }
        for (name, batches) in spools {
            overlay.add_neighbour(&name).link.uncommitted.restore(batches);
        }
        overlay.settle_site(directory);
        overlay
    }

    fn restore_record(
        &mut self,
        key: &str,
        value: &[u8],
        spools: &mut BTreeMap<Name, Vec<StoredBatch>>,
        directory: &mut Directory,
    ) -> Result<(), Malformed> {
        let name = |name: &str| check_node_name(name).map(|()| Name::from(name));
        match key.split_once('/') {
            None if key == OWN => self.restore_own(&read_update(value)?, directory)?,
            None if key == PAUSED => {
                self.paused = Some(read(value)?);
                self.obsolete.push(PAUSED.to_owned());
            }
            Some(("heard", neighbour)) => {
                let update = read_update(value)?;
                let port = self.add_neighbour(&name(neighbour)?).port;
                self.router.hear(port, update, directory)?;
            }
            Some(("taken", neighbour)) => {
                let progress = Progress::restored(read(value)?);
                self.add_neighbour(&name(neighbour)?).link.progress = progress;
            }
            Some((SPOOL, rest)) => {
                let (_, neighbour) = rest.split_once('/').ok_or(Malformed::Encoding)?;
                let batch = read(value)?;
                spools.entry(name(neighbour)?).or_default().push(batch);
            }
            _ => return Err(Malformed::Encoding),
        }
        Ok(())
    }

    fn restore_own(&mut self, own: &Update, directory: &mut Directory) -> Result<(), Malformed> {
        own.check()?;
        self.set_uplink(own.nodes.iter().find_map(|(_, node)| node.as_ref()?.uplink.as_deref()));
        for (claim, advert) in &own.adverts {
            if let Some(advert) = advert {
                self.own.restore(&claim.sensor, advert, directory)?;
            }
        }
        Ok(())
    }

    /// The changes to store, in order, in the same transaction as the readings that were published
    /// and polled so far. If that fails, keep them for the next one.
    pub fn save(&mut self, directory: &Directory) -> Vec<Record> {
        let mut records: Vec<_> =
            self.obsolete.drain(..).map(|key| Record { key, value: None }).collect();
        if std::mem::take(&mut self.own_unsaved) {
            records.push(Record::new(OWN.to_owned(), Some(&self.router.site.heard(Port::LOCAL))));
        }
        let mut neighbours = std::mem::take(&mut self.neighbours);
        for (name, neighbour) in &mut neighbours {
            if std::mem::take(&mut neighbour.unsaved) {
                let heard = self.router.heard(neighbour.port, directory);
                records.push(Record::new(heard_key(name), Some(&heard)));
            }
            let link = &mut neighbour.link;
            let is_idle = self.phase == Phase::Stopped || !link.is_up();
            let taken = link.progress.save(is_idle || link.heard + HEALTHY_FOR <= self.now);
            records.extend(taken.map(|_| Record::new(taken_key(name), Some(&taken))));
            let spooled = self.save_spool(neighbour, is_idle, directory).into_iter();
            records.extend(
                spooled.map(|(it, batch)| Record::new(spool_key(name, it), batch.as_ref())),
            );
        }
        self.neighbours = neighbours;
        if self.phase == Phase::Stopped && self.has_neighbours() {
            records.push(Record::new(PAUSED.to_owned(), Some(&self.pause(directory))));
        }
        records
    }

    /// While a link `is_idle` or behind, readings go on gathering, and are stored as a draft of their
    /// batch. So a backlog is made of full batches, however slowly it has grown.
    fn save_spool(
        &mut self,
        neighbour: &mut Neighbour,
        is_idle: bool,
        directory: &Directory,
    ) -> Vec<(u64, Option<StoredBatch>)> {
        let outbox = self.router.forwarder.outbox(neighbour.port);
        let is_full = outbox.len() >= Batch::MAX_READINGS;
        if is_full || !outbox.rerun.is_empty() || self.phase == Phase::Stopped {
            self.spool(neighbour, directory);
        }
        let gathering =
            self.router.forwarder.waiting(neighbour.port).map_or(&[][..], |it| &it.first);
        let spool = &mut neighbour.link.uncommitted;
        let is_all = is_idle || spool.is_overdue(self.now) || self.are_old(gathering);
        let draft = || Message::Readings(Batch::new(gathering, Pass::First, directory)).encode();
        match is_all {
            true => spool.save(Time::MAX, gathering.len() as u32, draft),
            false => spool.save(self.now, 0, draft),
        }
    }

    /// Whether some of `readings` would soon be beyond the history.
    pub(super) fn are_old(&self, readings: &[Reading]) -> bool {
        self.due_on_disk(readings) <= self.now
    }

    /// From when on a batch of `readings` has to be stored, if it is still in the spool.
    pub(super) fn due_on_disk(&self, readings: &[Reading]) -> Time {
        let half_history = self.config.history.scaled(0.5);
        readings.iter().map(|it| it.time + half_history).fold(self.now + HEALTHY_FOR, Time::min)
    }

    /// Says that the next save is the last of a clean stop, from which the links can go on.
    pub fn end(&mut self) {
        self.phase = Phase::Stopped;
    }

    /// What [`Self::save`] gave is durable, so neighbours may be told to let go of those readings.
    pub fn committed(&mut self) {
        self.neighbours.values_mut().for_each(|neighbour| neighbour.link.commit());
    }

    /// Has all that is stored of a neighbour deleted at the next save.
    pub(super) fn unstore(&mut self, name: &str, neighbour: &mut Neighbour) {
        self.obsolete.extend([heard_key(name), taken_key(name)]);
        self.obsolete
            .extend(neighbour.link.uncommitted.unstore().map(|number| spool_key(name, number)));
    }
}
