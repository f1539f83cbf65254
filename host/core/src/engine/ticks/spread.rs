//! What one query takes of each other gateway, and so how far its ticks can be judged.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::hosted::KEEPALIVE;
use super::peers::{Peers, RETRY};
use super::wire::{Note, Open, Report, Token};
use crate::engine::clock::Now;
use crate::overlay::{Config, Overlay};
use crate::query::Query;
use crate::query::summary::Sharing;
use crate::summary::{Cell, Key, Piece, RowStatus, Saved, Tally};
use crate::{Directory, Span, Time};

/// While nothing happens to a share, what is stored of it moves on in steps of this.
const STORED_STEP: i64 = 3_600_000_000;

/// What another gateway does for a query.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Work {
    /// It sends its readings.
    Readings,
    /// It sends its part of each aggregate.
    States,
    /// It judges the rows of its own sensors.
    Rows,
}

/// The part of a query that another gateway runs.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Share {
    /// It has reported every tick before this.
    unjudged: Time,
    /// An alarm's rows there, as of then.
    pub(super) saved: Saved,
    /// When those last changed.
    changed: Time,
    /// All of its rows, with the present columns of those that are raised.
    #[serde(skip)]
    cells: BTreeMap<Key, Vec<Cell>>,
    #[serde(skip)]
    opening: Option<Opening>,
}

#[derive(Clone, Debug, PartialEq)]
struct Opening {
    token: Token,
    /// When the host started.
    life: Time,
    reports: u64,
    /// The host has caught up with the present.
    is_current: bool,
    /// The uptime at which it is given up, unless a report comes.
    expiry: Span,
}

/// By gateway: its share, or none if its readings are pulled.
pub(super) type Shares = BTreeMap<String, Option<Share>>;

/// The other gateways that have a query's sensors.
pub struct Spread {
    sharing: Sharing,
    is_alarm: bool,
    /// Whether it is a summary, which waits through an outage.
    is_patient: bool,
    /// Whether it is itself the share of another gateway's query, and so takes nothing of others.
    pub(super) is_share: bool,
    shares: Shares,
    /// Those that were out of reach at the last survey.
    absent: BTreeSet<String>,
}

/// How far a query's ticks can be judged.
#[derive(Clone, Copy)]
pub(super) struct Horizon {
    pub(super) until: Time,
    /// Ticks after this go without some gateway.
    pub(super) complete: Time,
}

impl Share {
    fn new(unjudged: Time, saved: Saved) -> Self {
        Self { unjudged, saved, changed: unjudged, cells: BTreeMap::new(), opening: None }
    }
}

impl Spread {
    pub(super) fn new(query: &Query, shares: Shares, is_share: bool) -> Self {
        let summary = query.summary();
        let is_alarm = summary.is_some_and(|summary| summary.alarm.is_some());
        Self {
            sharing: summary.map_or(Sharing::None, |summary| summary.sharing()),
            is_alarm,
            is_patient: summary.is_some() && !is_alarm,
            is_share,
            absent: shares.keys().cloned().collect(),
            shares,
        }
    }

    /// Each gateway, and what it does.
    pub fn work(&self) -> impl Iterator<Item = (&str, Work)> {
        let shared = if self.sharing == Sharing::Rows { Work::Rows } else { Work::States };
        self.shares
            .iter()
            .map(move |(node, it)| (&**node, it.as_ref().map_or(Work::Readings, |_| shared)))
    }

    /// The gateways whose readings are pulled; none if those of all are, as soon as they appear.
    pub(in crate::engine) fn pulled(&self) -> Option<BTreeSet<String>> {
        let pulled = self.work().filter(|(_, work)| *work == Work::Readings);
        (self.sharing != Sharing::None).then(|| pulled.map(|(node, _)| node.to_owned()).collect())
    }

    /// Whether the query reads the readings of `node` itself.
    pub(super) fn takes_from(&self, node: &str) -> bool {
        self.sharing == Sharing::None || self.shares.get(node).is_some_and(Option::is_none)
    }

    pub(super) fn is_absent(&self, node: &str) -> bool {
        self.absent.contains(node)
    }

    /// Hands an edited alarm's rows to the gateways that will judge them.
    pub(super) fn hand_out(&mut self, saved: &mut Saved, start: Time, overlay: &Overlay) {
        let owners =
            saved.split_off(|id| overlay.far_owner(id).filter(|_| self.sharing == Sharing::Rows));
        self.shares.extend(
            owners.into_iter().map(|(node, it)| (node.to_owned(), Some(Share::new(start, it)))),
        );
    }

    /// Makes `nodes` the gateways, of which a new one is to begin at `from`. Gives the rows that
    /// were judged by those that have gone.
    pub(super) fn set_nodes(
        &mut self,
        nodes: &BTreeSet<String>,
        from: Time,
        (peers, overlay): (&mut Peers, &Overlay),
        now: Now,
    ) -> Saved {
        let mut orphans = Saved::default();
        let gone = self.shares.extract_if(.., |node, _| !nodes.contains(node));
        gone.filter_map(|(_, share)| share).for_each(|share| orphans.absorb(share.saved));
        for node in nodes {
            let share =
                || (self.sharing != Sharing::None).then(|| Share::new(from, Saved::default()));
            self.shares.entry(node.clone()).or_insert_with(share);
        }
        // An alarm's events need not wait for a backlog of readings.
        let is_judging = |node: &str| {
            self.is_alarm && !self.takes_from(node) && overlay.responsive_life_of(node).is_some()
        };
        let absent = nodes.iter().filter(|it| !peers.survey(it, overlay, now) && !is_judging(it));
        self.absent = absent.cloned().collect();
        orphans
    }

    /// Pulls the readings of `node` from now on, and gives the rows that it judged.
    pub(super) fn pull(&mut self, node: &str) -> Option<Saved> {
        self.shares.get_mut(node)?.take().map(|share| share.saved)
    }

    /// Opens each share that is not running, with ticks from no earlier than `from`.
    pub(super) fn open(
        &mut self,
        (name, query): (&str, &Query),
        (zone, forgotten): (&str, &[String]),
        from: Time,
        (peers, overlay): (&mut Peers, &mut Overlay),
        now: Now,
    ) {
        for (node, share) in &mut self.shares {
            let Some(share) = share else { continue };
            let peer = peers.get(node, now);
            peer.is_awaited |= peer.is_able.is_none();
            let life = if self.is_alarm { overlay.responsive_life_of(node) } else { peer.life };
            share.opening.take_if(|it| Some(it.life) != life || it.expiry <= now.uptime);
            let Some(life) = life.filter(|_| share.opening.is_none()) else { continue };
            // One of the two clocks may have stepped back.
            share.unjudged = share.unjudged.min(now.time + overlay.config().max_skew);
            if !self.is_alarm {
                share.unjudged = share.unjudged.max(from);
            }
            let (token, from, saved) = (peers.token(now.time), share.unjudged, share.saved.clone());
            let (name, text, zone) = (name.to_owned(), query.to_string(), zone.to_owned());
            let open = Open { token, name, text, zone, from, saved, forgotten: forgotten.to_vec() };
            // One that is lost is sent again.
            Note::Open(open).send(overlay, node).ok();
            share.opening = Some(Opening {
                token,
                life,
                reports: 0,
                is_current: false,
                expiry: now.uptime + RETRY.scaled(4.0),
            });
        }
    }

    /// Whether `token` is that of the share that `node` runs.
    pub(in crate::engine) fn has_opened(&self, node: &str, token: Token) -> bool {
        let share = self.shares.get(node).and_then(Option::as_ref);
        share.and_then(|share| share.opening.as_ref()).is_some_and(|it| it.token == token)
    }

    /// Gives what is new in a report. After a lost one the share has to be opened again.
    pub(super) fn hear(&mut self, node: &str, report: Report, now: Now) -> Vec<Piece> {
        let Some(Some(share)) = self.shares.get_mut(node) else { return Vec::new() };
        share.opening.take_if(|opening| opening.reports != report.number);
        let Some(opening) = &mut share.opening else { return Vec::new() };
        (opening.reports, opening.expiry) = (report.number + 1, now.uptime + KEEPALIVE.scaled(3.0));
        opening.is_current = report.is_current;
        share.unjudged = share.unjudged.max(report.unjudged);
        if let Some(saved) = report.saved {
            (share.saved, share.changed) = (saved, share.unjudged);
        }
        if report.number == 0 {
            share.cells.clear();
        }
        for (key, cells) in report.cells {
            match cells.filter(|_| share.cells.len() < Directory::MAX_SENSORS) {
                Some(cells) => share.cells.insert(key, cells),
                None => share.cells.remove(&key),
            };
        }
        report.pieces
    }

    /// Tells the gateway that has raised a row that it is acknowledged.
    pub(super) fn acknowledge(&mut self, key: &Key, overlay: &mut Overlay) {
        for (node, share) in &mut self.shares {
            if let Some(share) = share
                && share.saved.acknowledge(key)
            {
                // A share that is opened again starts from what is saved here.
                share.opening.take_if(|opening| {
                    Note::Acknowledge(opening.token, key.clone()).send(overlay, node).is_err()
                });
            }
        }
    }

    /// Tells the gateway that judges the sensor `id` to forget it.
    pub(super) fn forget(&mut self, id: &str, overlay: &mut Overlay) {
        for (node, share) in
            self.shares.iter_mut().filter_map(|(node, it)| Some((node, it.as_mut()?)))
        {
            share.saved.forget(id);
            if let Some(opening) = &share.opening {
                // If this is lost, the share is soon opened again without the sensor.
                Note::Forget(opening.token, id.to_owned()).send(overlay, node).ok();
            }
        }
    }

    /// How far ticks can be judged, if this gateway's own readings are complete up to `own`. Has
    /// the gateways asked that the tick that is `due` waits for.
    pub(super) fn horizon(
        &self,
        (own, due): (Time, Option<Time>),
        (began, is_crowded): (Time, bool),
        (peers, config): (&mut Peers, &Config),
        now: Now,
    ) -> Horizon {
        let (mut until, mut complete) = (own, Time::MAX);
        for (node, share) in &self.shares {
            let peer = peers.get(node, now);
            let delivered = match share {
                None => peer.delivered,
                Some(_) if self.is_alarm => continue,
                Some(share) => share.unjudged - Span::TICK,
            };
            peer.is_awaited |=
                share.is_none() && due.is_some_and(|due| delivered < due && due <= own);
            let (absence, longest) = match self.is_patient {
                // Even a gateway that is in reach may have a clock that is far behind.
                true => (config.history, config.history + config.history + config.max_skew),
                false => (Span::ZERO, config.max_skew),
            };
            let is_given_up = peer.absent_since.is_some_and(|since| now.uptime - since >= absence);
            let overdue = if now.time - began >= longest { now.time - longest } else { Time::MIN };
            if !is_given_up && !is_crowded {
                until = until.min(delivered.max(overdue));
            }
            complete = complete.min(delivered);
        }
        Horizon { until, complete }
    }

    fn saved(&self) -> impl Iterator<Item = (&String, &Share)> {
        self.shares.iter().filter_map(|(node, share)| Some((node, share.as_ref()?)))
    }

    /// Adds the rows that other gateways judge to `tally`. While one is out of reach, their
    /// conditions count as null.
    pub(super) fn count(&self, tally: &mut Tally) {
        for (node, share) in self.saved() {
            let Tally { rows, raised, active, in_doubt } = share.saved.tally();
            let is_absent = self.is_absent(node);
            tally.rows = tally.rows.saturating_add(rows);
            tally.raised += raised;
            tally.active += if is_absent { 0 } else { active };
            let is_known =
                !is_absent && rows > 0 && share.opening.as_ref().is_some_and(|it| it.is_current);
            tally.in_doubt += in_doubt.max(usize::from(!is_known));
        }
    }

    /// Each row that another gateway judges, with its columns as last reported.
    pub(super) fn rows(&self) -> impl Iterator<Item = (RowStatus, &[Cell])> {
        self.saved().flat_map(|(node, Share { saved, cells, .. })| {
            let (listed, is_absent) = (saved.rows(), self.is_absent(node));
            let doubt = is_absent.then(|| format!("gateway `{node}` is out of reach"));
            let is_quiet = |key: &&Key| listed.binary_search_by(|row| row.key.cmp(key)).is_err();
            let quiet = cells.keys().filter(is_quiet).cloned().map(RowStatus::quiet);
            listed.iter().cloned().chain(quiet).map(move |row| {
                let cells = cells.get(&row.key).map_or(&[][..], Vec::as_slice);
                (row.doubted(doubt.as_ref()), cells)
            })
        })
    }

    /// What must outlive a restart. A summary's pieces wait only in memory, so its shares will
    /// begin again at its own next tick.
    pub(super) fn record(&self) -> Shares {
        let stored = |share: &Share| {
            let step = Time::from_micros(
                share.unjudged.micros().div_euclid(STORED_STEP).saturating_mul(STORED_STEP),
            );
            let unjudged = if self.is_alarm { step.max(share.changed) } else { Time::default() };
            Share::new(unjudged, share.saved.clone())
        };
        self.shares.iter().map(|(node, share)| (node.clone(), share.as_ref().map(stored))).collect()
    }
}
