//! One playing of a recording, which answers as a gateway would.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use isotherm_bundles::Listing;
use isotherm_core::engine::{Numbered, Role};
use isotherm_core::{Arrival, Reading, Span, Time};
use isotherm_lab::replay::Replay;
use isotherm_node::api::{
    Alarms, Lines, NodeView, Problem, ProblemKind, QueryView, Request, Sample, Site, Status,
    Stream, Written, write, write_list,
};
use isotherm_node::results::ResultLog;
use isotherm_node::views;

/// How many results are kept for a page that opens late, and in how many bytes.
const MAX_RESULTS: (usize, usize) = (5000, 16 << 20);
/// How many readings are kept, of one sensor and of all.
const MAX_RECENT: usize = 240;
const MAX_RECENT_IN_ALL: usize = 4_000_000;

/// A replay, ready for a [`Player`](super::Player).
pub struct ServedReplay {
    /// What stands in for a gateway's name.
    title: String,
    replay: Replay,
    bundles: Vec<Listing>,
    log: ResultLog,
    /// How many times the recording has been played before.
    epoch: u64,
    /// By sensor. A recording names them all before it is played.
    recent: Vec<VecDeque<Reading>>,
    /// Why it stopped before its end.
    failure: Option<String>,
}

impl ServedReplay {
    /// `bundles` are those that the replay could choose from.
    pub fn new(title: String, replay: Replay, bundles: Vec<Listing>) -> Self {
        let recent = vec![VecDeque::new(); replay.directory().sensors().len()];
        let log = ResultLog::keeping(MAX_RESULTS.0, MAX_RESULTS.1);
        Self { title, replay, bundles, log, epoch: 0, recent, failure: None }
    }

    /// This, in an epoch that tells consumers to forget `before`.
    pub(super) fn after(self, before: &Self) -> Self {
        Self { epoch: before.epoch + 1, ..self }
    }

    pub(super) fn now(&self) -> Time {
        self.replay.engine.now()
    }

    pub(super) fn length(&self) -> Span {
        self.replay.period().map_or(Span::ZERO, |period| *period.end() - *period.start())
    }

    /// From 0 to 1, which it reaches only when there is no more to play.
    pub(super) fn progress(&self) -> f64 {
        match self.replay.period() {
            Some(period) if self.failure.is_none() && self.now() < *period.end() => {
                let played = (self.now() - *period.start()).secs_f64();
                (played / self.length().secs_f64()).max(0.0)
            }
            _ => 1.0,
        }
    }

    /// Plays up to `until`, and says whether `allowed` ran out first.
    pub(super) fn play(&mut self, until: Time, allowed: Duration) -> bool {
        let (began, kept) =
            (Instant::now(), MAX_RECENT.min(MAX_RECENT_IN_ALL / self.recent.len().max(1)));
        let mut has_more = self.failure.is_none();
        self.replay.engine.queries.set_epoch(self.epoch);
        while has_more && began.elapsed() < allowed {
            let results = &mut |result: Numbered<'_>| drop(self.log.add(&result));
            let fed = &mut |arrivals: &[Arrival]| {
                for Arrival { reading, .. } in arrivals {
                    let recent = &mut self.recent[reading.sensor.index()];
                    recent.truncate(kept - 1);
                    recent.push_front(*reading);
                }
            };
            has_more = self.replay.step_showing(until, results, fed).unwrap_or_else(|error| {
                tracing::error!("the replay has stopped: {error}");
                self.failure = Some(format!("the replay has stopped: {error}"));
                false
            });
        }
        self.log.flush();
        has_more
    }

    pub(super) fn open(&mut self, stream: &Stream) -> Result<Lines, Problem> {
        let Stream::Results { name, restate } = stream else { return Err(read_only()) };
        check_name(name)?;
        let first = restate.then(|| ResultLog::restated(&mut self.replay.engine, name));
        self.log.watch(first.unwrap_or_default())
    }

    pub(super) fn answer(&self, request: &Request) -> Written {
        let (engine, directory) = (&self.replay.engine, self.replay.directory());
        match request {
            Request::Status => write(self.status()),
            Request::Sensors | Request::Glance => {
                write_list(views::sensors(engine, &self.title, vec!["file".to_owned()]))
            }
            Request::Recent { sensor } => {
                let recent = self.recent[views::find_sensor(engine, sensor)?.index()].iter().rev();
                write(Vec::from_iter(recent.map(|&Reading { time, quantity, value, .. }| Sample {
                    time,
                    quantity: directory.quantity(quantity).to_owned(),
                    value,
                })))
            }
            Request::Site => {
                let (name, sensors) = (self.title.clone(), self.recent.len());
                let only = NodeView { name: name.clone(), uplink: None, reachable: true, sensors };
                write(Site { node: name, nodes: vec![only], links: Vec::new() })
            }
            Request::Queries => write([self.query()]),
            Request::Explain { name } => check_name(name).and_then(|()| write(self.query())),
            Request::Results { name, after } => {
                check_name(name).and_then(|()| write(views::results(&self.log, *after)))
            }
            Request::Alarms => write(Alarms { now: engine.now(), ..Alarms::default() }),
            Request::Bundles => {
                let in_use = self.replay.running().in_use.iter().flat_map(|it| &it.bundles);
                let uses =
                    Vec::from_iter(in_use.map(|it| (Role::Query(Replay::QUERY.into()), it.digest)));
                write_list(self.bundles.iter().map(|it| views::bundle(it.clone(), &uses, engine)))
            }
            _ => Err(read_only()),
        }
    }

    fn status(&self) -> Status {
        let counts = self.replay.counts();
        let dropped = [("invalid", counts.invalid), ("repeated", counts.repeated)];
        Status {
            node: self.title.clone(),
            dropped: dropped.map(|(cause, count)| (cause.to_owned(), count)).into(),
            problems: Vec::from_iter(self.failure.clone()),
            ..views::status(&self.replay.engine)
        }
    }

    fn query(&self) -> QueryView {
        let mut view =
            views::query((&Replay::QUERY.into(), self.replay.running()), &self.replay.engine);
        view.unknown_reasons.extend(self.failure.clone());
        view
    }
}

fn check_name(name: &str) -> Result<(), Problem> {
    if name == Replay::QUERY {
        return Ok(());
    }
    let problem = Problem::new(ProblemKind::NotFound, format!("there is no query {name:?}"));
    Err(problem.with_help(format!("a replay's query is called `{}`", Replay::QUERY)))
}

fn read_only() -> Problem {
    Problem::new(ProblemKind::Conflict, "this is a replay, which only shows its query's results")
        .with_help("run it again with another --query, --swap or --bundle")
}
