//! The shares of other gateways' queries that run here, on this gateway's own sensors.

use std::collections::BTreeMap;
use std::ops::Range;

use jiff::fmt::temporal::DateTimeParser;

use super::TickSettings;
use super::beginning::Beginning;
use super::ticker::Ticker;
use super::wire::{Note, Open, Report, Token};
use crate::engine::clock::Now;
use crate::engine::sensors::Sensors;
use crate::overlay::{Overlay, SendError};
use crate::query::summary::Sharing;
use crate::query::{Query, parse};
use crate::summary::{Cell, Key, Piece, Saved, Summariser};
use crate::{Arrival, Directory, Execution, Span, Time};

/// The longest that a share goes without a report.
pub(super) const KEEPALIVE: Span = Span::from_secs(30);
/// A report ends with the tick at which it has this many pieces.
const REPORT_PIECES: usize = 2000;
/// The present columns of raised rows are worth a report of their own this often.
const CELLS_EVERY: Span = Span::from_secs(5);

pub(in crate::engine) struct Share {
    pub(in crate::engine) ticker: Ticker,
    pub(in crate::engine) execution: Execution,
    token: Token,
    reports: u64,
    /// What has been reported.
    told: Told,
    /// The uptime at which a report is due, even if it has no news.
    next_report: Span,
    /// A report that could not be sent yet.
    unsent: Option<Note>,
}

#[derive(Default)]
struct Told {
    unjudged: Time,
    is_current: bool,
    saved: Option<Saved>,
    /// How many rows had been judged when `saved` was last compared.
    judged: u64,
    /// An alarm's rows, with the columns of those that are raised.
    cells: BTreeMap<Key, Vec<Cell>>,
    /// The uptime at which those are next compared, if a row has been judged since.
    cells_due: Option<Span>,
}

impl Told {
    fn changed_cells(
        &mut self,
        summariser: &Summariser,
        directory: &Directory,
    ) -> Vec<(Key, Option<Vec<Cell>>)> {
        let rows = summariser.rows(directory).map(|(row, cells)| (row.key, cells.to_vec()));
        let mut before = std::mem::replace(&mut self.cells, rows.collect());
        let new =
            self.cells.iter().filter(|(key, cells)| before.remove(*key).as_ref() != Some(cells));
        let mut changes =
            Vec::from_iter(new.map(|(key, cells)| (key.clone(), Some(cells.clone()))));
        changes.extend(before.into_keys().map(|key| (key, None)));
        changes
    }
}

/// By the gateway that asked, and its name for the query.
pub(in crate::engine) struct Hosted {
    pub(in crate::engine) shares: BTreeMap<(String, String), Share>,
    /// When this gateway was last stopped.
    stopped: Range<Time>,
    /// There is nothing to judge before this.
    pub(in crate::engine) due: Time,
}

impl Hosted {
    pub(in crate::engine) fn new(stopped: Range<Time>) -> Self {
        Self { shares: BTreeMap::new(), stopped, due: Time::MAX }
    }

    /// Takes arrivals of any quantity.
    pub(in crate::engine) fn feed(&mut self, batch: &[Arrival], site: (&Sensors, &Overlay)) {
        for Share { ticker, execution, .. } in
            self.shares.values_mut().filter(|_| !batch.is_empty())
        {
            if ticker.feed(batch, execution, site) {
                self.due = execution.deadline().map_or(self.due, |due| due.min(self.due));
            }
        }
    }

    /// What the overlay and the steering call a share. No query can have this name.
    pub(in crate::engine) fn name((asker, query): &(String, String)) -> String {
        format!("{asker}/{query}")
    }

    /// Starts a share, or says that it cannot.
    pub(in crate::engine) fn open(
        &mut self,
        (asker, Open { token, name, text, zone, from, saved, forgotten }): (&str, Open),
        settings: &TickSettings,
        (sensors, overlay): (&mut Sensors, &mut Overlay),
        now: Now,
    ) -> Option<&mut Ticker> {
        let key = (asker.to_owned(), name);
        self.shares.remove(&key);
        overlay.unsubscribe(&Self::name(&key));
        let can_run = |query: &Query| {
            query
                .summary()
                .is_some_and(|it| it.sharing() != Sharing::None && it.check_live().is_ok())
        };
        let query = parse(&text)
            .ok()
            .filter(|query| can_run(query) && self.shares.len() < settings.max_shares);
        let (Some(query), Ok(zone)) = (query, DateTimeParser::new().parse_time_zone(&zone)) else {
            Note::Refuse(token).send(overlay, asker).ok();
            return None;
        };
        let settings = TickSettings { zone, ..settings.clone() };
        let beginning = Beginning::Share(from, &saved);
        let (ticker, mut execution) =
            Ticker::new(&query, beginning, &settings, (sensors, overlay), now.time);
        if let Some(summariser) = execution.summariser_mut() {
            summariser.give_shares();
            for sensor in forgotten.iter().filter_map(|id| sensors.directory.find_sensor(id)) {
                summariser.forget(sensor, &sensors.directory);
            }
            if from < self.stopped.end && !self.stopped.is_empty() {
                summariser.skip(self.stopped.clone());
            }
        }
        overlay.subscribe(&Self::name(&key), &query, from);
        overlay.pull_only(&Self::name(&key), Some(Default::default()));
        let (told, next_report) = (Told::default(), now.uptime);
        let share = Share { ticker, execution, token, reports: 0, told, next_report, unsent: None };
        (sensors.changed, self.due) = (true, Time::MIN);
        Some(&mut self.shares.entry(key).insert_entry(share).into_mut().ticker)
    }

    /// The share that `asker` opened with `token`.
    pub(in crate::engine) fn find(&mut self, asker: &str, token: Token) -> Option<&mut Share> {
        self.shares
            .iter_mut()
            .find(|(key, share)| key.0 == asker && share.token == token)
            .map(|it| it.1)
    }

    /// Ends the shares that are not to be kept.
    pub(in crate::engine) fn retain(
        &mut self,
        overlay: &mut Overlay,
        mut keep: impl FnMut(&str, &mut Share, &mut Overlay) -> bool,
    ) {
        self.shares.retain(|key, share| {
            let is_kept = keep(&key.0, share, overlay);
            if !is_kept {
                overlay.unsubscribe(&Self::name(key));
            }
            is_kept
        });
    }

    pub(in crate::engine) fn close(&mut self, asker: &str, token: Token, overlay: &mut Overlay) {
        self.retain(overlay, |node, share, _| node != asker || share.token != token);
    }

    /// Judges the ticks up to `until`, and reports. A share ends once its asker has given it up.
    pub(in crate::engine) fn run(
        &mut self,
        until: Time,
        (directory, overlay): (&Directory, &mut Overlay),
        now: Now,
    ) {
        if until < self.due {
            return;
        }
        self.retain(overlay, |asker, share, overlay| {
            let Some(report) = share.unsent.take().or_else(|| share.report(until, directory, now))
            else {
                return true;
            };
            match report.send(overlay, asker) {
                Ok(()) => {}
                Err(SendError::Busy(_)) => share.unsent = Some(report),
                // An asker that has not noticed a short outage will not open the share again.
                Err(SendError::Unreachable(_))
                    if now.uptime < share.next_report + KEEPALIVE + KEEPALIVE =>
                {
                    share.unsent = Some(report);
                }
                Err(error) => {
                    if error == SendError::TooLarge {
                        Note::Refuse(share.token).send(overlay, asker).ok();
                    }
                    return false;
                }
            }
            true
        });
        let running = self.shares.values().filter(|it| it.unsent.is_none() && it.ticker.is_ready());
        let news = running.filter_map(|share| share.execution.summariser()).filter_map(next_news);
        self.due = news.min().unwrap_or(Time::MAX);
    }
}

/// A summary reports every tick, since the asker waits for it.
fn next_news(summariser: &Summariser) -> Option<Time> {
    if summariser.plan().alarm.is_some() {
        summariser.deadline()
    } else {
        Some(summariser.next_tick())
    }
}

impl Share {
    /// Judges the ticks up to `until`, and gives a report if there is news or one is due.
    fn report(&mut self, until: Time, directory: &Directory, now: Now) -> Option<Note> {
        let (summariser, told) = (self.execution.summariser_mut()?, &mut self.told);
        let pieces = judge(summariser, self.ticker.supply.limit(until, now.time), directory);
        let (unjudged, is_alarm) = (summariser.next_tick(), summariser.plan().alarm.is_some());
        let is_current = told.is_current || self.ticker.is_ready() && pieces.len() < REPORT_PIECES;
        let has_judged = std::mem::replace(&mut told.judged, summariser.judged()) != told.judged;
        let saved =
            (is_alarm && has_judged).then(|| summariser.save(directory).without_quiet_sensors());
        let saved = saved.filter(|saved| told.saved.as_ref() != Some(saved));
        let has_news = saved.is_some() || !pieces.is_empty() || is_current != told.is_current;
        if is_alarm && has_judged {
            told.cells_due.get_or_insert(now.uptime + CELLS_EVERY);
        }
        let are_cells_due = told.cells_due.take_if(|due| has_news || *due <= now.uptime).is_some();
        let cells =
            if are_cells_due { told.changed_cells(summariser, directory) } else { Vec::new() };
        let has_news = has_news || !cells.is_empty();
        if !has_news && (is_alarm || unjudged == told.unjudged) && now.uptime < self.next_report {
            return None;
        }
        (told.unjudged, told.is_current) = (unjudged, is_current);
        told.saved = saved.clone().or(told.saved.take());
        let (token, number) = (self.token, self.reports);
        (self.reports, self.next_report) = (number + 1, now.uptime + KEEPALIVE);
        let is_urgent = is_alarm;
        let report =
            Report { token, number, unjudged, is_current, is_urgent, pieces, saved, cells };
        Some(Note::Report(report))
    }
}

/// The pieces of the ticks up to `until`, or of as many as fit a report.
fn judge(summariser: &mut Summariser, until: Time, directory: &Directory) -> Vec<Piece> {
    let mut pieces = Vec::new();
    loop {
        let reached = summariser.deadline().map_or(until, |tick| tick.min(until));
        summariser.advance(reached, directory, &mut |line| pieces.push(line.into()));
        pieces.extend(summariser.shares());
        if reached == until || pieces.len() >= REPORT_PIECES {
            return pieces;
        }
    }
}
