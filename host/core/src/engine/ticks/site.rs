//! What all of a gateway's queries with ticks share: its peers, the shares that it hosts, and its archive.

use std::collections::BTreeMap;

use jiff::fmt::temporal::DateTimePrinter;

use super::TickSettings;
use super::hosted::Hosted;
use super::membership::{self, Declared};
use super::peers::Peers;
use super::supply::WarmUp;
use super::ticker::Ticker;
use super::wire::{Note, Token};
use crate::engine::clock::Now;
use crate::engine::queries::RunningQuery;
use crate::engine::sensors::Sensors;
use crate::overlay::Overlay;
use crate::{Directory, Execution, Reading, Span, Time};

type Running = BTreeMap<String, RunningQuery>;

pub(in crate::engine) struct Ticks {
    pub(in crate::engine) settings: TickSettings,
    pub(in crate::engine) peers: Peers,
    pub(in crate::engine) hosted: Hosted,
    /// For the next poll.
    pub(in crate::engine) warm_ups: Vec<WarmUp>,
    last_warm_up: u64,
}

/// The queries that have a ticker.
fn ticking(queries: &mut Running) -> impl Iterator<Item = (&str, &mut Ticker, &mut Execution)> {
    queries
        .iter_mut()
        .filter_map(|(name, it)| Some((&**name, it.ticker.as_deref_mut()?, &mut it.execution)))
}

impl Ticks {
    pub(in crate::engine) fn new(settings: TickSettings, hosted: Hosted) -> Self {
        Self { settings, peers: Peers::default(), hosted, warm_ups: Vec::new(), last_warm_up: 0 }
    }

    /// The time up to which this gateway's own readings are taken to be complete.
    pub(in crate::engine) fn own(&self, now: Time) -> Time {
        now - self.settings.grace
    }

    /// An id for a request to the archive, if there is one.
    pub(in crate::engine) fn next_warm_up(&mut self) -> Option<u64> {
        self.last_warm_up += 1;
        self.settings.has_archive.then_some(self.last_warm_up)
    }

    /// See [`Engine::warm`](crate::engine::Engine::warm).
    pub(in crate::engine) fn warm(
        &mut self,
        id: u64,
        readings: Option<&[Reading]>,
        queries: &mut Running,
        directory: &Directory,
    ) -> bool {
        let own = ticking(queries).map(|(_, ticker, execution)| (ticker, execution));
        let hosted = self.hosted.shares.values_mut().map(|it| (&mut it.ticker, &mut it.execution));
        let found = own.chain(hosted).find(|(ticker, _)| ticker.supply.awaited() == Some(id));
        found.map(|(ticker, execution)| ticker.warm(readings, execution, directory)).is_some()
    }

    /// Takes a note from another gateway.
    pub(in crate::engine) fn hear(
        &mut self,
        (from, note): (&str, Note),
        queries: &mut Running,
        (sensors, overlay): (&mut Sensors, &mut Overlay),
        now: Now,
    ) {
        let opened = |token: Token| {
            move |it: &(&str, &mut Ticker, &mut Execution)| it.1.spread.has_opened(from, token)
        };
        // An answer that is lost is asked for again.
        match note {
            Note::Ask(token) => _ = Note::Mark(token, self.own(now.time)).send(overlay, from),
            Note::Mark(token, time) => _ = self.peers.hear(from, Some((token, time)), now),
            Note::Open(open) => {
                let id = self.next_warm_up();
                let ticker =
                    self.hosted.open((from, open), &self.settings, (sensors, overlay), now);
                self.warm_ups
                    .extend(ticker.zip(id).map(|(ticker, id)| ticker.supply.ask_archive(id)));
            }
            Note::Report(report) => match ticking(queries).find(opened(report.token)) {
                Some((_, ticker, execution)) => {
                    ticker.hear((from, report), execution, &mut sensors.directory, now)
                }
                None => _ = Note::Close(report.token).send(overlay, from),
            },
            Note::Refuse(token) => {
                if let Some((name, ticker, execution)) = ticking(queries).find(opened(token)) {
                    ticker.pull(from, (name, execution), &mut self.peers, (sensors, overlay), now);
                    sensors.changed = true;
                }
            }
            Note::Close(token) => self.hosted.close(from, token, overlay),
            Note::Acknowledge(token, key) => {
                if let Some(share) = self.hosted.find(from, token) {
                    share.ticker.acknowledge(&key, &mut share.execution, overlay);
                }
            }
            Note::Forget(token, id) => {
                if let Some((share, sensor)) =
                    self.hosted.find(from, token).zip(sensors.directory.find_sensor(&id))
                {
                    share.ticker.forget(
                        sensor,
                        &mut share.execution,
                        (&sensors.directory, overlay),
                    );
                }
            }
        }
    }

    /// Looks at which gateways each query draws on, and at who should be reporting.
    pub(in crate::engine) fn survey(
        &mut self,
        queries: &mut Running,
        (sensors, overlay): (&mut Sensors, &mut Overlay),
        now: Now,
    ) {
        membership::remember_far_sensors(sensors, overlay);
        if self.settings.is_recording
            || self.hosted.shares.is_empty() && ticking(queries).next().is_none()
        {
            return;
        }
        let declared = Declared::survey(sensors, overlay);
        let hosted =
            self.hosted.shares.values_mut().map(|it| ("", &mut it.ticker, &mut it.execution));
        for (name, ticker, execution) in ticking(queries).chain(hosted) {
            ticker.survey((name, execution), (&mut self.peers, &declared), (sensors, overlay), now);
        }
        self.hosted.due = Time::MIN;
        self.open_shares(queries, (sensors, overlay), now);
    }

    /// Opens each share that should be running and is not.
    pub(in crate::engine) fn open_shares(
        &mut self,
        queries: &mut Running,
        (sensors, overlay): (&Sensors, &mut Overlay),
        now: Now,
    ) {
        let far = sensors.forgotten().filter(|id| overlay.far_owner(id).is_some());
        let forgotten = Vec::from_iter(far.map(str::to_owned));
        let zone =
            DateTimePrinter::new().time_zone_to_string(&self.settings.zone).unwrap_or_default();
        for (name, RunningQuery { query, ticker, execution, .. }) in queries {
            if let Some((ticker, summariser)) = ticker.as_mut().zip(execution.summariser()) {
                ticker.spread.open(
                    (name, query),
                    (&zone, &forgotten),
                    summariser.next_tick(),
                    (&mut self.peers, overlay),
                    now,
                );
            }
        }
    }

    /// Ends a turn: runs the hosted shares, and asks the gateways that are waited for.
    pub(in crate::engine) fn run(
        &mut self,
        directory: &Directory,
        overlay: &mut Overlay,
        now: Now,
    ) {
        let own = self.own(now.time);
        self.hosted.run(own, (directory, overlay), now);
        self.peers.ask(overlay, own, now);
    }

    /// The uptime at which [`Self::run`] next has something to do.
    pub(in crate::engine) fn deadline(&self, now: Now) -> Span {
        let hosted = now.uptime + (self.hosted.due + self.settings.grace - now.time);
        self.peers.deadline().map_or(hosted, |asking| asking.min(hosted))
    }
}
