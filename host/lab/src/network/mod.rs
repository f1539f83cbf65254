//! Counts the traffic that subscriptions to real readings cause in a tree of gateways: under the
//! real protocol, and under models of other schemes.

mod answer;
mod baselines;
mod protocol;
mod stations;
mod tree;
mod workload;

use isotherm_core::DirectoryError;
use isotherm_core::overlay::Cover;
use serde::Serialize;
pub use stations::Stations;

use self::baselines::Baselines;
use self::workload::Workload;
use crate::chart::{Chart, Panel};
use isotherm_csv::FileError;

/// What to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// How many gateways: one for each station, and the rest at random.
    pub nodes: usize,
    /// With the same seed, fewer subscriptions are the first of more.
    pub subscriptions: usize,
    /// Decides the layout and the subscriptions.
    pub seed: u64,
    /// The cover check of the scheme `isotherm`.
    pub cover: Cover,
}

/// Why a simulation cannot run.
#[derive(Debug, thiserror::Error)]
pub enum NetworkError {
    /// The readings cannot be read.
    #[error(transparent)]
    File(#[from] FileError),
    /// A name cannot be used.
    #[error(transparent)]
    Name(#[from] DirectoryError),
    /// There is nothing to join.
    #[error(
        "subscriptions join at least 2 quantities, and the stations have readings of {0}; use a file with more"
    )]
    TooFewQuantities(usize),
    /// They would not fit in memory.
    #[error("the file has more than {0} readings; use a shorter period")]
    TooManyReadings(usize),
    /// No gateway is left to subscribe.
    #[error("the {stations} stations take a gateway each, and subscribers need more; try --nodes {}", stations + workload::SUBSCRIBERS)]
    TooFewNodes {
        /// How many stations take part.
        stations: usize,
    },
}

/// How often something crossed a link under one scheme.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Hops {
    /// Readings.
    pub reading_hops: u64,
    /// Subscriptions, or fragments of them.
    pub subscription_hops: u64,
    /// Results that did not reach a subscriber, for the schemes that were really run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub missed: Option<u64>,
}

/// What a simulation counted.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub struct Report {
    /// How many gateways there were.
    pub nodes: usize,
    /// How many of them had a station.
    pub stations: usize,
    /// How many readings those made.
    pub readings: usize,
    /// How many subscriptions there were.
    pub subscriptions: usize,
    /// How many readings were due at the subscribers, summed over the subscribers.
    pub results: u64,
    /// The real protocol.
    pub isotherm: Hops,
    /// The same, pruning only what a single fragment covers.
    pub pairwise_cover: Hops,
    /// Filters at the source, each reading once a link, and joins at the subscriber.
    pub filtered: Hops,
    /// Filters at the source, a stream for each subscription, and joins at the subscriber.
    pub naive: Hops,
    /// Joins in the network, shared only when identical, each with a stream of its own.
    pub shared_operators: Hops,
    /// What passes some filter goes to the best-placed gateway, which multicasts the results.
    pub central: Hops,
    /// The least that can be sent while gateways learn nothing of readings elsewhere.
    pub one_way_bound: Hops,
    /// Only true results, multicast from their source.
    pub lower_bound: Hops,
}

impl Report {
    /// Each scheme, with its name.
    pub fn schemes(&self) -> [(&'static str, &Hops); 8] {
        [
            ("isotherm", &self.isotherm),
            ("pairwise-cover", &self.pairwise_cover),
            ("filtered", &self.filtered),
            ("naive", &self.naive),
            ("shared-operators", &self.shared_operators),
            ("central", &self.central),
            ("one-way-bound", &self.one_way_bound),
            ("lower-bound", &self.lower_bound),
        ]
    }
}

/// Draws a workload over `stations`, and counts the hops of each scheme.
pub fn simulate(stations: &Stations, settings: &Settings) -> Result<Report, NetworkError> {
    let workload = Workload::draw(stations, settings)?;
    let baselines = Baselines::new(stations, &workload);
    let run = |cover| protocol::run(stations, &workload, &baselines.recipients, cover);
    Ok(Report {
        nodes: settings.nodes,
        stations: stations.sensors.len(),
        readings: stations.readings.len(),
        subscriptions: settings.subscriptions,
        results: baselines
            .recipients
            .iter()
            .map(|recipients| u64::from(recipients.count_ones()))
            .sum(),
        isotherm: run(settings.cover)?,
        pairwise_cover: run(Cover::Pairwise)?,
        filtered: baselines.filtered(),
        naive: baselines.naive(),
        shared_operators: baselines.shared_operators(),
        central: baselines.central(),
        one_way_bound: baselines.one_way_bound(),
        lower_bound: baselines.lower_bound(),
    })
}

/// Each scheme's hops against the number of subscriptions.
pub fn chart(reports: &[Report]) -> Chart {
    let names = Vec::from_iter(reports.iter().take(1).flat_map(Report::schemes).map(|it| it.0));
    let panel = |title: &str, measure: fn(&Hops) -> u64| {
        let line = |scheme: usize| {
            let point =
                |it: &Report| (it.subscriptions as f64, measure(it.schemes()[scheme].1) as f64);
            reports.iter().map(point).filter(|&(_, hops)| hops > 0.0).collect()
        };
        let lines = (0..names.len()).map(line).collect();
        Panel { title: title.to_owned(), across: "subscriptions", is_logarithmic: true, lines }
    };
    let panels = vec![
        panel("Reading hops", |hops| hops.reading_hops),
        panel("Subscription hops", |hops| hops.subscription_hops),
    ];
    Chart { title: "Hops against the number of subscriptions", names, panels }
}
