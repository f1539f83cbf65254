//! Merges what a gateway's queries and links ask of each sensor into one pace.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::{HashMap, HashSet};

use super::{Lease, LeaseError, Pace, ScanNote, slot};
use crate::{Directory, SensorId, Time};

/// Someone who reads sensors at this gateway.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reader {
    /// One of its own queries, by name.
    Query(String),
    /// Everyone behind the link to the gateway of this name.
    Link(String),
}

#[derive(Debug, Default)]
struct Demand {
    /// Wanted at their ordinary pace, unless `asks` says otherwise.
    reads: HashSet<SensorId>,
    asks: HashMap<SensorId, Pace>,
    /// When a link's `asks` lapse.
    lapses: Option<Time>,
}

impl Demand {
    fn on(&self, sensor: SensorId) -> Option<Pace> {
        let ordinary = || self.reads.contains(&sensor).then_some(Pace::Ordinary);
        self.asks.get(&sensor).copied().or_else(ordinary)
    }
}

/// The lease last sent on a link.
#[derive(Debug)]
struct Sent {
    lease: Lease,
    renew_at: Time,
}

/// Every demand on every sensor that a gateway knows, its own or not.
///
/// A sensor goes at the fastest pace that any reader wants, and at its ordinary pace if it has no
/// reader.
#[derive(Debug, Default)]
pub struct Demands {
    readers: BTreeMap<Reader, Demand>,
    paces: Vec<Pace>,
    changed: BTreeSet<SensorId>,
    sent: BTreeMap<String, Sent>,
}

impl Demands {
    /// Sets which sensors `reader` reads. Call it for every query, adaptive or not, and for every
    /// link with the sensors of the fragments that came over it.
    pub fn read(&mut self, reader: &Reader, sensors: impl IntoIterator<Item = SensorId>) {
        let demand = self.readers.entry(reader.clone()).or_default();
        let before = std::mem::replace(&mut demand.reads, sensors.into_iter().collect());
        let touched: Vec<_> = before.symmetric_difference(&demand.reads).copied().collect();
        self.merge(touched);
    }

    /// Takes the scan notes of an adaptive query.
    pub fn note(&mut self, reader: &Reader, notes: &[ScanNote]) {
        let demand = self.readers.entry(reader.clone()).or_default();
        demand.asks.extend(notes.iter().map(|note| (note.sensor, note.pace)));
        self.merge(notes.iter().map(|note| note.sensor));
    }

    /// Takes a lease that came over `link`. It binds only sensors that the link reads by now.
    pub fn accept(
        &mut self,
        link: &str,
        lease: &Lease,
        now: Time,
        directory: &Directory,
    ) -> Result<(), LeaseError> {
        lease.check()?;
        let demand = self.readers.entry(Reader::Link(link.to_owned())).or_default();
        let mut asks: HashMap<_, _> = demand.reads.iter().map(|&read| (read, lease.rest)).collect();
        for (name, pace) in &lease.named {
            if let Some(ask) = directory.find_sensor(name).and_then(|known| asks.get_mut(&known)) {
                *ask = *pace;
            }
        }
        let before = std::mem::replace(&mut demand.asks, asks);
        demand.lapses = Some(now + Lease::TERM);
        let touched: Vec<_> = before.into_keys().chain(demand.reads.iter().copied()).collect();
        self.merge(touched);
        Ok(())
    }

    /// Forgets a query or a link, with all that it asked.
    pub fn remove(&mut self, reader: &Reader) {
        if let Reader::Link(link) = reader {
            self.sent.remove(link);
        }
        let Demand { reads, asks, .. } = self.readers.remove(reader).unwrap_or_default();
        self.merge(reads.into_iter().chain(asks.into_keys()));
    }

    fn merge(&mut self, sensors: impl IntoIterator<Item = SensorId>) {
        for sensor in sensors {
            let wanted = self.readers.values().filter_map(|demand| demand.on(sensor)).max();
            let pace = wanted.unwrap_or_default();
            if std::mem::replace(slot(&mut self.paces, sensor), pace) != pace {
                self.changed.insert(sensor);
            }
        }
    }

    /// The pace of `sensor`.
    pub fn pace(&self, sensor: SensorId) -> Pace {
        self.paces.get(sensor.index()).copied().unwrap_or_default()
    }

    /// Ends the leases that have lapsed, and gives the paces set since the last call.
    pub fn changes(&mut self, now: Time) -> Vec<(SensorId, Pace)> {
        let mut freed = Vec::new();
        for demand in self.readers.values_mut() {
            // A lease that ends too far ahead dates from before the clock stepped back.
            let over = |lapses: &mut Time| *lapses <= now || *lapses > now + Lease::TERM;
            if demand.lapses.take_if(over).is_some() {
                freed.extend(std::mem::take(&mut demand.asks).into_keys());
            }
        }
        self.merge(freed);
        let changed = std::mem::take(&mut self.changed);
        changed.into_iter().map(|sensor| (sensor, self.pace(sensor))).collect()
    }

    /// The lease to send on `link` now, if it has changed or is due for renewal. `behind` are the
    /// sensors advertised over that link. The work is in proportion to their number.
    pub fn lease(
        &mut self,
        link: &str,
        behind: impl IntoIterator<Item = SensorId>,
        now: Time,
        directory: &Directory,
    ) -> Option<Lease> {
        let recipient = Reader::Link(link.to_owned());
        let others = || self.readers.iter().filter(|(reader, _)| **reader != recipient);
        let wanted = |sensor| {
            let pace = others().filter_map(|(_, demand)| demand.on(sensor)).max()?;
            Some((directory.name(sensor), pace))
        };
        let lease = Lease::new(behind.into_iter().filter_map(wanted).collect());
        if lease.is_blank() {
            return self.sent.remove(link).map(|_| lease);
        }
        let renew_at = now + Lease::RENEWAL;
        let holds = |sent: &Sent| now < sent.renew_at && sent.renew_at <= renew_at;
        if self.sent.get(link).is_some_and(|sent| sent.lease == lease && holds(sent)) {
            return None;
        }
        self.sent.insert(link.to_owned(), Sent { lease: lease.clone(), renew_at });
        Some(lease)
    }

    /// When a lease next lapses or is due for renewal.
    pub fn deadline(&self) -> Option<Time> {
        let lapses = self.readers.values().filter_map(|demand| demand.lapses);
        lapses.chain(self.sent.values().map(|sent| sent.renew_at)).min()
    }
}
