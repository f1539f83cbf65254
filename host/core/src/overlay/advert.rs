//! What a gateway tells the site of one of its sensors.

use std::collections::BTreeMap;
use std::iter;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{Position, Time};

/// Whether one quantity of a sensor is coming. Other gateways cannot tell by themselves, since they
/// get only the readings that they ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// It is.
    Reporting = 1,
    /// None has come yet, but it is too early to worry.
    Unheard = 2,
    /// It should be, and is not.
    Silent = 3,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Written", into = "Written")]
pub(super) struct Advert {
    /// From [`by_name`].
    pub(super) quantities: Box<[(Arc<str>, Flow)]>,
    pub(super) position: Option<Position>,
    pub(super) tags: BTreeMap<String, String>,
    /// When it left. It is advertised only while its readings are retained.
    pub(super) withdrawn: Option<Time>,
}

impl Advert {
    pub(super) fn flow(&self, quantity: &str) -> Option<Flow> {
        let place = self.quantities.binary_search_by_key(&quantity, |(name, _)| name).ok()?;
        Some(self.quantities[place].1)
    }
}

/// In order, and each once. A map of one or two would take ten times the room.
pub(super) fn by_name(flows: impl Iterator<Item = (Arc<str>, Flow)>) -> Box<[(Arc<str>, Flow)]> {
    BTreeMap::from_iter(flows).into_iter().collect()
}

/// An advert on a link and in the store. Release 0.1.0 has one health for a whole sensor, ignores a
/// quantity's repeats, and passes them on. So each quantity is listed as often as its [`Flow`]'s
/// number, and a silent sensor that repeats none is silent in all.
#[derive(Serialize, Deserialize)]
struct Written {
    quantities: Vec<Arc<str>>,
    position: Option<Position>,
    tags: BTreeMap<String, String>,
    health: Health,
}

#[derive(PartialEq, Serialize, Deserialize)]
enum Health {
    Reporting,
    Silent,
    Withdrawn(Time),
}

impl From<Advert> for Written {
    fn from(Advert { quantities, position, tags, withdrawn }: Advert) -> Self {
        let health = match withdrawn {
            Some(time) => Health::Withdrawn(time),
            None if quantities.iter().any(|&(_, flow)| flow == Flow::Silent) => Health::Silent,
            None => Health::Reporting,
        };
        let listed =
            quantities.into_iter().flat_map(|(name, flow)| iter::repeat_n(name, flow as usize));
        Self { quantities: listed.collect(), position, tags, health }
    }
}

impl From<Written> for Advert {
    fn from(Written { quantities, position, tags, health }: Written) -> Self {
        let runs = || quantities.chunk_by(PartialEq::eq);
        let is_all_silent = health == Health::Silent && runs().all(|run| run.len() == 1);
        let flow = |run: &[Arc<str>]| match run.len() {
            1 if !is_all_silent => Flow::Reporting,
            2 => Flow::Unheard,
            _ => Flow::Silent,
        };
        let withdrawn = if let Health::Withdrawn(time) = health { Some(time) } else { None };
        let quantities = by_name(runs().map(|run| (run[0].clone(), flow(run))));
        Self { quantities, position, tags, withdrawn }
    }
}
