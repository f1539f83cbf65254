//! Reads the past: from a running gateway's archive, or from a stopped one's folder.
//!
//! Everything here blocks, and runs on the thread of whoever asks.

mod import;
pub mod packed;
mod readings;
mod said;
mod series;
pub(crate) mod site;
pub mod text;
mod when;

use std::io::Write;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use isotherm_archive::{Import, Reader, Selection};
pub use isotherm_archive::{LineKind, MAX_POINTS};
use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::query::{self, Term, suggest};
use isotherm_core::{Span, Time};
use serde::{Deserialize, Serialize};

pub use self::import::MAX_IMPORT_BYTES;
pub use self::readings::{Batch, Readings};
pub(crate) use self::said::ACTIONS;
pub use self::said::Said;
use self::site::Site;
pub use self::when::Calendar;
use crate::api::{Problem, ProblemKind};
use crate::manifest::Zone;
use crate::runtime::Runtime;
use crate::store::{self, StoreError};

/// Live queries get the processor first.
const NICENESS: i32 = 5;

/// What is missing from an answer that is otherwise whole, each in words for the user.
pub type Gaps = Vec<String>;

/// A gateway's past, for one request.
pub struct History {
    /// The gateway's clock and zone.
    pub calendar: Calendar,
    pub(crate) archive: Reader,
    /// None if the gateway is stopped.
    pub(crate) running: Option<Running>,
}

/// What only a running gateway has.
pub(crate) struct Running {
    pub(crate) import: Import,
    pub(crate) site: Option<Site>,
    pub(crate) skew: Span,
    pub(crate) queries: Vec<String>,
    pub(crate) bundles: (Registry, Sandbox),
    pub(crate) replayer: Option<Arc<dyn Replayer>>,
}

/// Which readings are asked for. This is part of the wire format of scans.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Wanted {
    /// Their own times.
    pub times: Range<Time>,
    /// Only of these sensors, unless there are none.
    pub sensors: Vec<String>,
    /// Only of these quantities, unless there are none.
    pub quantities: Vec<String>,
    /// In place of the quantities: only those that this query can use.
    pub used_by: Option<String>,
}

impl Wanted {
    /// Every reading within `times`.
    pub fn within(times: Range<Time>) -> Self {
        Self { times, sensors: Vec::new(), quantities: Vec::new(), used_by: None }
    }

    fn selection(&self) -> Result<Selection, Problem> {
        let any = |quantity: &String| Term {
            quantity: quantity.clone(),
            alias: None,
            place: 0..0,
            conditions: Vec::new(),
        };
        let terms = match &self.used_by {
            Some(sql) => query::parse(sql).map_err(|it| Problem::in_query(sql, it))?.sources(),
            None => self.quantities.iter().map(any).collect(),
        };
        Ok(Selection { times: self.times.clone(), sensors: self.sensors.clone(), terms })
    }
}

/// Replays queries and prints their rows, which takes crates that build on this one.
pub trait Replayer: std::fmt::Debug + Send + Sync {
    /// Writes what `replay` prints for `sql` on the readings within `times`.
    fn replay(
        &self,
        history: &History,
        sql: &str,
        times: Range<Time>,
        format: text::Format,
        out: &mut dyn Write,
    ) -> Result<Gaps, Problem>;

    /// Writes what `query watch --format csv` prints for these results.
    fn results_as_csv(
        &self,
        results: &mut dyn Iterator<Item = String>,
        out: &mut dyn Write,
    ) -> std::io::Result<()>;
}

impl History {
    /// The past of a running gateway, as of the end of its last turn.
    pub(crate) fn of(
        runtime: &Runtime,
        bundles: (Registry, Sandbox),
        replayer: Option<Arc<dyn Replayer>>,
    ) -> Self {
        let Runtime { engine, manifest, commits, .. } = runtime;
        let queries = engine.queries.iter().map(|(name, _)| name.clone()).collect();
        let (import, skew) = (commits.archive.import(), manifest.skew);
        Self {
            calendar: Calendar { now: engine.now(), zone: manifest.timezone.clone() },
            archive: commits.archive.reader(),
            running: Some(Running {
                import,
                site: Site::of(runtime),
                skew,
                queries,
                bundles,
                replayer,
            }),
        }
    }

    /// Opens the state folder of a gateway that is stopped, and writes nothing.
    pub fn open(folder: &Path) -> Result<Self, Problem> {
        let path = store::archive_folder(folder);
        if !path.exists() {
            let message = format!("{} holds no archive", folder.display());
            return Err(Problem::new(ProblemKind::NotFound, message).with_help(
                "name a gateway's state folder; one of release 0.1.0 gets its archive at the next start",
            ));
        }
        let zone = store::stored_zone(folder).map_or(Ok(Zone::default()), |name| {
            name.parse().map_err(|error| {
                Problem::new(ProblemKind::Failed, format!("the gateway's `timezone`: {error}"))
            })
        })?;
        let calendar = Calendar { now: jiff::Timestamp::now().into(), zone };
        Ok(Self { calendar, archive: Reader::open(&path)?, running: None })
    }

    /// Every reading that is wanted, committed or not: of the whole site, if the gateway is running.
    pub fn readings(&self, wanted: &Wanted) -> Result<Box<dyn Readings>, Problem> {
        let own = Box::new(self.archive.scan(&wanted.selection()?)?);
        match self.running.as_ref().and_then(|running| running.site.as_ref()) {
            Some(site) => site.gather(own, wanted),
            None => Ok(own),
        }
    }

    /// What the query called `name` said within `times`. It may have been removed since.
    pub fn said(
        &self,
        name: &str,
        times: Range<Time>,
        kind: LineKind,
    ) -> Result<Box<dyn Said>, Problem> {
        let live = self.running.as_ref().map_or(&[][..], |running| &running.queries);
        if !live.iter().any(|it| it == name) {
            let stored = self.archive.queries()?;
            let known = Vec::from_iter(stored.iter().chain(live).map(String::as_str));
            if !known.contains(&name) {
                let help = match suggest(name, &known) {
                    Some(nearest) => format!("did you mean `{nearest}`?"),
                    None => "`isotherm query list` shows the queries".to_owned(),
                };
                let message = format!("the archive holds nothing of a query called `{name}`");
                return Err(Problem::new(ProblemKind::NotFound, message).with_help(help));
            }
        }
        Ok(Box::new(said::Stored::new(self.archive.results(name, times), kind)))
    }

    /// What people did about alarms within `times`, as [`Action`](crate::api::Action)s.
    pub fn actions(&self, times: Range<Time>) -> Box<dyn Said> {
        Box::new(said::Stored::new(self.archive.results(ACTIONS, times), LineKind::Action))
    }

    /// The gateway's bundles, if it is running.
    pub fn bundles(&self) -> Option<&(Registry, Sandbox)> {
        self.running.as_ref().map(|running| &running.bundles)
    }
}

impl From<isotherm_archive::Error> for Problem {
    fn from(error: isotherm_archive::Error) -> Self {
        StoreError::from(error).into()
    }
}

/// Runs `work` on a thread that gives way to the engine's.
pub(crate) fn in_background(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> Result<(), Problem> {
    let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
        // On Linux this is the priority of the thread alone.
        rustix::process::setpriority_process(None, NICENESS).ok();
        work();
        crate::allocator::trim();
    });
    thread
        .map(drop)
        .map_err(|error| Problem::new(ProblemKind::Unavailable, format!("no thread: {error}")))
}

/// For an answer that cannot be sent or read.
pub(crate) fn broken(error: impl std::fmt::Display) -> Problem {
    Problem::new(ProblemKind::Unavailable, format!("the stream broke off: {error}"))
}
