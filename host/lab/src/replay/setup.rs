//! A query and its swaps, bound to bundles before any file is read.

use isotherm_bundles::{Binding, Kind, Registry, Sandbox, StartError};
use isotherm_core::Time;
use isotherm_core::engine::Successor;
use isotherm_core::query::{JoinQuery, Query, QueryError};

use isotherm_csv::Options;
use jiff::tz::TimeZone;

/// What a replay will run.
pub struct Setup {
    pub(super) query: Query,
    /// None for a subscription, which uses no bundles.
    pub(super) bound: Option<Bound>,
    /// In order of time, one to an instant.
    pub(super) swaps: Vec<Swap>,
    /// Of a summary or an alarm that names none.
    pub(super) zone: TimeZone,
}

/// A join query with its bundles.
pub(crate) struct Bound {
    query: JoinQuery,
    similarity: Binding,
    join: Binding,
}

pub(super) struct Swap {
    pub(super) at: Time,
    pub(super) to: Bound,
}

/// A mistake in one swap.
#[derive(Debug, thiserror::Error)]
#[error("{}", error.message)]
pub struct SwapError {
    /// The swap as it was given.
    pub text: String,
    /// Its place is in `text`.
    pub error: QueryError,
}

impl Bound {
    pub(crate) fn new(query: JoinQuery, registry: &Registry) -> Result<Self, QueryError> {
        let similarity = registry.bind(&query.similarity, Kind::Similarity)?;
        let join = registry.bind(&query.strategy, Kind::Join)?;
        Ok(Self { query, similarity, join })
    }

    pub(crate) fn start(&self, sandbox: &Sandbox) -> Result<Successor, StartError> {
        sandbox.successor(&self.similarity, &self.join, &self.query)
    }
}

impl Setup {
    /// Finds the bundles that `query` names.
    pub fn new(query: Query, registry: &Registry) -> Result<Self, QueryError> {
        let bound = query.join().map(|join| Bound::new(join.clone(), registry)).transpose()?;
        Ok(Self { query, bound, swaps: Vec::new(), zone: TimeZone::UTC })
    }

    /// Sets the swaps, each written `TIME CLAUSES`, in any order. Each changes what the one before
    /// it in time left. Times are read as `options` has them read in a file, and its zone is the query's too.
    pub fn with_swaps(
        mut self,
        texts: &[String],
        options: &Options,
        registry: &Registry,
    ) -> Result<Self, SwapError> {
        self.zone = options.timezone.clone().unwrap_or(TimeZone::UTC);
        let mut timed = Vec::new();
        for text in texts {
            let split = clauses_start(text);
            let Some(at) = isotherm_csv::read_time(&text[..split], options) else {
                let error = QueryError::new(
                    "a swap starts with its time",
                    0..text[..split].trim_end().len(),
                );
                let help = "write it like '2025-01-31T14:30:00Z SIMILARITY distance(epsilon = 1)'";
                return Err(SwapError { text: text.clone(), error: error.with_help(help) });
            };
            timed.push((at, text, split));
        }
        timed.sort_by_key(|&(at, ..)| at);
        self.swaps.clear();
        for (at, text, split) in timed {
            self.add_swap(at, &text[split..], registry).map_err(|mut error| {
                error.place = split + error.place.start..split + error.place.end;
                SwapError { text: text.clone(), error }
            })?;
        }
        Ok(self)
    }

    fn add_swap(&mut self, at: Time, clauses: &str, registry: &Registry) -> Result<(), QueryError> {
        let before = self.swaps.last().map(|swap| &swap.to).or(self.bound.as_ref());
        let before = before.ok_or_else(|| {
            QueryError::new(
                if self.query.summary().is_some() {
                    "a summary or an alarm has no similarity or strategy to swap"
                } else {
                    "a subscription has no similarity or strategy to swap"
                },
                0..clauses.len(),
            )
            .with_help("leave out --swap")
        })?;
        let to = Bound::new(before.query.swapped(clauses)?, registry)?;
        self.swaps.pop_if(|swap| swap.at == at);
        self.swaps.push(Swap { at, to });
        Ok(())
    }

    /// The query, before any swap.
    pub fn query(&self) -> &Query {
        &self.query
    }

    /// The quantities that the query reads, for [`Options::keep`].
    pub fn quantities(&self) -> Vec<String> {
        self.query.sources().into_iter().map(|term| term.quantity).collect()
    }
}

/// A time may hold a space, so the clauses begin at the first word that starts as they do.
fn clauses_start(text: &str) -> usize {
    let upper = format!(" {}", text.to_ascii_uppercase());
    let keyword = [" SIM", " STR"].iter().filter_map(|start| upper.find(start)).min();
    keyword.or(text.find(' ')).unwrap_or(text.len())
}
