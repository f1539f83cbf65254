//! Changes in the site and in what is asked of a neighbour, told as differences where they can be.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Malformed, Name, check_name, check_node_name, encode, require};
use crate::overlay::advert::Advert;
use crate::overlay::fragment::{Fragment, FragmentId, FragmentTerm};
use crate::query::Query;
use crate::{Directory, Position, SensorId, Span, Time};

/// Changes in what lies behind the sender, and in what it asks for. They apply together, so a
/// fragment is never cancelled before those that it covered are in place.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(in crate::overlay) struct Update {
    /// Whatever is not listed is gone.
    pub(in crate::overlay) whole: bool,
    /// But the advertisements stay as the receiver holds them.
    pub(in crate::overlay) keeps_adverts: bool,
    pub(in crate::overlay) nodes: Vec<(Name, Option<Node>)>,
    pub(in crate::overlay) adverts: Vec<(Claim, Option<Arc<Advert>>)>,
    pub(in crate::overlay) fragments: Vec<(FragmentId, Option<Asked>)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(in crate::overlay) struct Node {
    pub(in crate::overlay) uplink: Option<Name>,
    /// When it started, which tells it from another of the same name.
    pub(in crate::overlay) started: Time,
    /// How often it has changed uplink since, which tells new word of it from old.
    pub(in crate::overlay) moves: u32,
    /// From the sender, with no backlog on the way.
    pub(in crate::overlay) reachable: bool,
    /// Urgent messages get to it, if nothing else does yet.
    pub(in crate::overlay) responsive: bool,
}

/// That a gateway has a sensor.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(in crate::overlay) struct Claim {
    pub(in crate::overlay) sensor: Name,
    pub(in crate::overlay) node: Name,
}

impl Update {
    pub(in crate::overlay) fn is_empty(&self) -> bool {
        !self.whole && self.nodes.is_empty() && self.adverts.is_empty() && self.fragments.is_empty()
    }

    pub(in crate::overlay) fn fragments_added(&self) -> u64 {
        self.fragments.iter().filter(|(_, fragment)| fragment.is_some()).count() as u64
    }

    /// Checks the nodes and adverts; fragments are checked as they are numbered.
    pub(in crate::overlay) fn check(&self) -> Result<(), Malformed> {
        for (name, node) in &self.nodes {
            check_node_name(name)?;
            node.iter().flat_map(|node| &node.uplink).try_for_each(|name| check_node_name(name))?;
        }
        for (claim, advert) in &self.adverts {
            check_name(&claim.sensor)?;
            check_node_name(&claim.node)?;
            let Some(advert) = advert else { continue };
            advert.quantities.iter().try_for_each(|(name, _)| check_name(name))?;
            let coordinates = advert.position.map_or([0.0; 3], |position| match position {
                Position::Plane { x, y, z } => [x, y, z],
                Position::Globe { lat, lon, z } => [lat, lon, z],
            });
            require(coordinates.iter().all(|coordinate| coordinate.is_finite()), "position")?;
        }
        Ok(())
    }

    fn digest_of_adverts(&self) -> u64 {
        digest(&Vec::from_iter(self.adverts.iter().filter(|(_, advert)| advert.is_some())))
    }

    /// Leaves out of a whole update what its receiver is `holding` already.
    pub(in crate::overlay) fn shorten(&mut self, holding: &Holding) {
        if holding.adverts == self.digest_of_adverts() {
            (self.keeps_adverts, self.adverts) = (true, Vec::new());
        }
        for asked in self.fragments.iter_mut().filter_map(|(_, asked)| asked.as_mut()) {
            if let Some(&base) = holding.fragments.get(&digest(asked)) {
                *asked = Asked::Like { base, terms: Vec::new() };
            }
        }
    }
}

fn digest(value: &impl Serialize) -> u64 {
    static CRC: crc::Crc<u64> = crc::Crc::<u64>::new(&crc::CRC_64_XZ);
    CRC.checksum(&encode(value, Vec::new()))
}

/// What a gateway still has of its neighbour's updates when a session begins, as digests.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct Holding {
    adverts: u64,
    fragments: BTreeMap<u64, FragmentId>,
}

impl Holding {
    /// `heard` is a whole update.
    pub(in crate::overlay) fn of(heard: &Update) -> Self {
        let fragments = heard.fragments.iter();
        let fragments = fragments.filter_map(|(id, asked)| Some((digest(asked.as_ref()?), *id)));
        Self { adverts: heard.digest_of_adverts(), fragments: fragments.collect() }
    }
}

/// A fragment in an update.
#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) enum Asked {
    Whole(NamedFragment),
    /// As the one that the receiver had before this update, but for the sensors of its first terms.
    Like {
        base: FragmentId,
        terms: Vec<SensorChanges>,
    },
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct SensorChanges {
    added: Vec<String>,
    removed: Vec<String>,
}

fn names(sensors: impl Iterator<Item = SensorId>, directory: &Directory) -> Vec<String> {
    let mut names = Vec::from_iter(sensors.map(|sensor| directory.name(sensor).to_owned()));
    names.sort_unstable();
    names
}

fn numbers(names: &[String], directory: &mut Directory) -> Result<Vec<SensorId>, Malformed> {
    let sensors = names.iter().map(|name| directory.add_sensor(name));
    Ok(ascending(sensors.collect::<Result<_, _>>()?))
}

fn ascending(mut sensors: Vec<SensorId>) -> Vec<SensorId> {
    sensors.sort_unstable();
    sensors.dedup();
    sensors
}

fn without<'a>(all: &'a [SensorId], these: &'a [SensorId]) -> impl Iterator<Item = SensorId> + 'a {
    all.iter().copied().filter(|sensor| these.binary_search(sensor).is_err())
}

impl Asked {
    /// `fragment` as a difference from `old`, if they differ only in fewer sensors than it has.
    pub(in crate::overlay) fn like(
        fragment: &Fragment,
        (base, old): (FragmentId, &Fragment),
        directory: &Directory,
    ) -> Option<Self> {
        let shape =
            |it: &Fragment| it.with(it.terms.iter().map(|it| it.over(Vec::new())).collect());
        if shape(fragment) != shape(old) {
            return None;
        }
        let changes = |(new, old): (&FragmentTerm, &FragmentTerm)| SensorChanges {
            added: names(without(&new.sensors, &old.sensors), directory),
            removed: names(without(&old.sensors, &new.sensors), directory),
        };
        let terms = Vec::from_iter(fragment.terms.iter().zip(&old.terms).map(changes));
        let changed: usize = terms.iter().map(|it| it.added.len() + it.removed.len()).sum();
        (changed < fragment.sensors()).then_some(Self::Like { base, terms })
    }

    /// `held` gives the fragments that the receiver has.
    pub(in crate::overlay) fn numbered<'a>(
        &self,
        held: impl Fn(FragmentId) -> Option<&'a Fragment>,
        directory: &mut Directory,
    ) -> Result<Fragment, Malformed> {
        let (base, terms) = match self {
            Self::Whole(named) => return named.numbered(directory),
            Self::Like { base, terms } => (*base, terms),
        };
        let mut fragment = held(base).ok_or(Malformed::Impossible("difference"))?.clone();
        for (term, SensorChanges { added, removed }) in fragment.terms.iter_mut().zip(terms) {
            let (added, removed) = (numbers(added, directory)?, numbers(removed, directory)?);
            term.sensors = ascending(without(&term.sensors, &removed).chain(added).collect());
        }
        Ok(fragment)
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct NamedFragment {
    pub(super) window: Span,
    pub(super) patience: Span,
    pub(super) terms: Vec<NamedTerm>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct NamedTerm {
    quantity: String,
    values: (f64, f64),
    times: (Time, Time),
    /// In order, so that both ends get the same digest.
    sensors: Vec<String>,
}

impl NamedFragment {
    pub(in crate::overlay) fn new(fragment: &Fragment, directory: &Directory) -> Self {
        let named = |term: &FragmentTerm| NamedTerm {
            quantity: directory.quantity(term.quantity).to_owned(),
            values: term.values.clone().into_inner(),
            times: term.times.clone().into_inner(),
            sensors: names(term.sensors.iter().copied(), directory),
        };
        let Fragment { terms, window, patience } = fragment;
        Self { window: *window, patience: *patience, terms: terms.iter().map(named).collect() }
    }

    fn numbered(&self, directory: &mut Directory) -> Result<Fragment, Malformed> {
        let &Self { window, patience, ref terms } = self;
        require((1..=Query::MAX_TERMS).contains(&terms.len()), "number of terms")?;
        let shortest = if terms.len() == 1 { Span::ZERO } else { Span::TICK };
        require(window >= shortest && patience >= Span::ZERO, "window")?;
        let terms = terms.iter().map(|term| term.numbered(directory));
        Ok(Fragment { terms: terms.collect::<Result<_, _>>()?, window, patience })
    }
}

impl NamedTerm {
    fn numbered(&self, directory: &mut Directory) -> Result<FragmentTerm, Malformed> {
        let (low, high) = self.values;
        require(low.is_finite() && high.is_finite() && low <= high, "range of values")?;
        Ok(FragmentTerm {
            sensors: numbers(&self.sensors, directory)?,
            quantity: directory.add_quantity(&self.quantity)?,
            values: low..=high,
            times: self.times.0..=self.times.1,
        })
    }
}
