//! Updates and readings as release 0.1.0 sends and stores them.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::update::NamedTerm;
use super::{Asked, Claim, Malformed, Message, Name, NamedFragment, Node, Pass, require};
use crate::overlay::Pace;
use crate::overlay::advert::Advert;
use crate::overlay::fragment::{Fragment, FragmentId};
use crate::{Directory, Reading, Span, Time};

/// It knows no other.
pub(in crate::overlay) const PACE: Pace = Pace { heartbeat: Span::from_secs(5), batch: Span::ZERO };
/// Half of its usual skew.
const MAX_PATIENCE: Span = Span::from_millis(2500);

/// `message` in the old form, if it has another.
pub(super) fn downgrade(message: Message) -> Option<Message> {
    match message {
        Message::Update(update) => Some(Message::FirstUpdate(update.into())),
        Message::Readings(batch) => {
            let mut names = Directory::default();
            let readings = batch.numbered(&mut names).ok()?;
            Some(Message::FirstReadings(Batch::new(&readings, batch.pass, &names)))
        }
        _ => None,
    }
}

/// Its uplink, when it started, how often it has moved, and whether it is reachable.
type OldNode = (Option<Name>, Time, u32, bool);
/// Its window and its terms.
type OldFragment = (Span, Vec<NamedTerm>);

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct Update {
    whole: bool,
    nodes: Vec<(Name, Option<OldNode>)>,
    adverts: Vec<(Claim, Option<Arc<Advert>>)>,
    fragments: Vec<(FragmentId, Option<OldFragment>)>,
}

/// It must not refer to what the receiver holds.
impl From<super::Update> for Update {
    fn from(super::Update { whole, nodes, adverts, fragments, .. }: super::Update) -> Self {
        let node = |it: Node| (it.uplink, it.started, it.moves, it.reachable);
        let fragment = |asked| match asked {
            Asked::Whole(NamedFragment { window, terms, .. }) => Some((window, terms)),
            Asked::Like { .. } => None,
        };
        Self {
            whole,
            nodes: nodes.into_iter().map(|(name, it)| (name, it.map(node))).collect(),
            adverts,
            fragments: fragments.into_iter().map(|(id, it)| (id, it.and_then(fragment))).collect(),
        }
    }
}

impl From<Update> for super::Update {
    fn from(Update { whole, nodes, adverts, fragments }: Update) -> Self {
        let node = |(uplink, started, moves, reachable)| Node {
            uplink,
            started,
            moves,
            reachable,
            responsive: reachable,
        };
        let fragment = |(window, terms): OldFragment| {
            let patience = match window {
                Span::ZERO => Fragment::PATIENT,
                _ => Fragment::patience_for(window).min(MAX_PATIENCE),
            };
            Asked::Whole(NamedFragment { window, patience, terms })
        };
        Self {
            whole,
            keeps_adverts: false,
            nodes: nodes.into_iter().map(|(name, it)| (name, it.map(node))).collect(),
            adverts,
            fragments: fragments.into_iter().map(|(id, it)| (id, it.map(fragment))).collect(),
        }
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub(in crate::overlay) struct Batch {
    pub(in crate::overlay) pass: Pass,
    /// Sensors and quantities.
    sources: Vec<(String, String)>,
    /// An index into `sources`, microseconds since the previous reading, and the value.
    readings: Vec<(usize, i64, f64)>,
}

impl Batch {
    fn new(readings: &[Reading], pass: Pass, directory: &Directory) -> Self {
        let mut batch = Self { pass, sources: Vec::new(), readings: Vec::new() };
        let mut indices = HashMap::default();
        let mut previous = 0;
        for &Reading { sensor, quantity, time, value } in readings {
            let source = *indices.entry((sensor, quantity)).or_insert_with(|| {
                let (sensor, quantity) = (directory.name(sensor), directory.quantity(quantity));
                batch.sources.push((sensor.to_owned(), quantity.to_owned()));
                batch.sources.len() - 1
            });
            batch.readings.push((source, time.micros().wrapping_sub(previous), value));
            previous = time.micros();
        }
        batch
    }

    pub(in crate::overlay) fn numbered(
        &self,
        directory: &mut Directory,
    ) -> Result<Vec<Reading>, Malformed> {
        let sound = |&(source, _, value): &(usize, i64, f64)| {
            source < self.sources.len() && value.is_finite()
        };
        require(self.readings.iter().all(sound), "reading")?;
        let longest = self.sources.len().max(self.readings.len());
        require(longest <= super::Batch::MAX_READINGS, "batch")?;
        let mut sources = Vec::with_capacity(self.sources.len());
        for (sensor, quantity) in &self.sources {
            sources.push((directory.add_sensor(sensor)?, directory.add_quantity(quantity)?));
        }
        let mut micros = 0_i64;
        let readings = self.readings.iter().map(|&(source, step, value)| {
            micros = micros.wrapping_add(step);
            let (sensor, quantity) = sources[source];
            Reading { sensor, quantity, time: Time::from_micros(micros), value }
        });
        Ok(readings.collect())
    }
}
