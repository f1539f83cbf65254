//! What a gateway keeps across a restart, as records for a store of keys and values.
//!
//! | key | value |
//! |---|---|
//! | `own` | its uplink and its sensors |
//! | `heard/NEIGHBOUR` | the gateways, sensors and fragments that a neighbour told of |
//! | `taken/NEIGHBOUR` | the last batch of readings taken from it |
//! | `spool/NUMBER/NEIGHBOUR` | a batch that it has yet to commit |

use std::collections::BTreeMap;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::fragment::Port;
use super::gateway::Neighbour;
use super::link::{Progress, StoredBatch};
use super::message::{Malformed, Name, Update, check_node_name, decode, encode};
use super::{Config, Overlay, Problem};
use crate::{Directory, Time};

/// The first byte of every value.
const FORMAT: u8 = 1;
const OWN: &str = "own";

/// A change to make in the store.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// What to set or delete.
    pub key: String,
    /// None to delete it.
    pub value: Option<Vec<u8>>,
}

impl Record {
    fn new(key: String, value: Option<&impl Serialize>) -> Self {
        Self { key, value: value.map(|value| encode(value, vec![FORMAT])) }
    }
}

fn read<T: DeserializeOwned>(value: &[u8]) -> Result<T, Malformed> {
    decode(value.strip_prefix(&[FORMAT]).ok_or(Malformed::Encoding)?)
}

fn heard_key(neighbour: &str) -> String {
    format!("heard/{neighbour}")
}

fn taken_key(neighbour: &str) -> String {
    format!("taken/{neighbour}")
}

fn spool_key(neighbour: &str, number: u64) -> String {
    format!("spool/{number}/{neighbour}")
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
            None if key == OWN => self.restore_own(&read(value)?, directory)?,
            Some(("heard", neighbour)) => {
                let update = read(value)?;
                let port = self.add_neighbour(&name(neighbour)?).port;
                self.router.hear(port, update, directory)?;
            }
            Some(("taken", neighbour)) => {
                let progress = Progress::restored(read(value)?);
                self.add_neighbour(&name(neighbour)?).link.progress = progress;
            }
            Some(("spool", rest)) => {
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
            self.spool(neighbour, directory);
            if std::mem::take(&mut neighbour.unsaved) {
                records.push(Record::new(
                    heard_key(name),
                    Some(&self.router.heard(neighbour.port, directory)),
                ));
            }
            let progress = &mut neighbour.link.progress;
            if progress.saved != progress.polled {
                progress.saved = progress.polled;
                records.push(Record::new(taken_key(name), Some(&progress.saved)));
            }
            let spooled = neighbour.link.uncommitted.save();
            records
                .extend(spooled.map(|(number, batch)| Record::new(spool_key(name, number), batch)));
        }
        self.neighbours = neighbours;
        records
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
