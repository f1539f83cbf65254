//! `isotherm simulate network`: counts the traffic that subscriptions cause in a tree of gateways.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::value_parser;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator};
use isotherm_core::overlay::Cover;
use isotherm_lab::network::{self, NetworkError, Report, Settings, Stations};

use crate::commands::replay::reading::{self, ReadingFlags};
use crate::failure::{Failure, Outcome};
use crate::format::Format;

/// How many numbers of subscriptions a chart compares.
const CHART_POINTS: usize = 5;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV file with at least two quantities, which may be gzipped, or - for standard input
    readings: PathBuf,
    /// A CSV file of positions; without it, stations are scattered at random and chosen by id
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// How many gateways: one for each station, and the rest at random positions
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = value_parser!(u32).range(2..=1000))]
    nodes: u32,
    /// How many subscriptions, spread over ten of the gateways
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = value_parser!(u32).range(1..=100_000))]
    subscriptions: u32,
    /// Decides the layout and the subscriptions
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// Check joint cover by random points alone, aiming for this chance of missing a gap
    #[arg(long, value_name = "CHANCE", value_parser = chance)]
    cover_error: Option<f64>,
    /// Also run fewer subscriptions, and draw the hops against their number in this SVG file
    #[arg(long, value_name = "FILE")]
    chart: Option<PathBuf>,
    /// How to print the counts
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    reading: ReadingFlags,
}

fn chance(text: &str) -> Result<f64, &'static str> {
    let chance = text.parse().ok().filter(|&chance| 0.0 < chance && chance < 1.0);
    chance.ok_or("write a number between 0 and 1, such as 0.001")
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let stations = self.stations()?;
        let settings = Settings {
            nodes: self.nodes as usize,
            subscriptions: self.subscriptions as usize,
            seed: self.seed,
            cover: self.cover_error.map_or(Cover::Verified, |error| Cover::Probabilistic { error }),
        };
        let report = network::simulate(&stations, &settings)?;
        let mut out = io::stdout().lock();
        match self.format {
            Format::Table => write_table(&mut out, &report)?,
            Format::Json => {
                writeln!(out, "{}", serde_json::to_string_pretty(&report).map_err(Failure::other)?)?
            }
        }
        self.chart.map_or(Ok(()), |path| write_chart(&path, &stations, settings, report))
    }

    fn stations(&self) -> Outcome<Stations> {
        let (readings, options) =
            (std::slice::from_ref(&self.readings), self.reading.options(Vec::new()));
        let (mut recording, directory) = reading::read(readings, self.sensors.as_deref(), options)?;
        let stations = Stations::read(&mut recording, directory)?;
        for notice in recording.notices() {
            eprintln!("{notice}");
        }
        if stations.unplaced() > 0 {
            eprintln!("stations left out for having no position: {}", stations.unplaced());
        } else if !stations.are_placed() {
            eprintln!(
                "no station has a position, so they are scattered at random and chosen by id"
            );
        }
        Ok(stations)
    }
}

fn write_table(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let Report { nodes, stations, readings, subscriptions, results, .. } = report;
    writeln!(
        out,
        "{nodes} gateways, {stations} stations, {readings} readings, {subscriptions} subscriptions, {results} results\n"
    )?;
    writeln!(out, "scheme            reading hops  isotherm's share  subscription hops  missed")?;
    for (name, hops) in report.schemes() {
        let share = match hops.reading_hops {
            0 => "-".to_owned(),
            theirs => format!("{:.2}", report.isotherm.reading_hops as f64 / theirs as f64),
        };
        let missed = hops.missed.map_or("-".to_owned(), |missed| missed.to_string());
        writeln!(
            out,
            "{name:<16}  {:>12}  {share:>16}  {:>17}  {missed:>6}",
            hops.reading_hops, hops.subscription_hops
        )?;
    }
    Ok(())
}

fn write_chart(path: &Path, stations: &Stations, settings: Settings, full: Report) -> Outcome {
    let progress = ProgressBar::new(CHART_POINTS as u64 - 1).with_finish(ProgressFinish::AndClear);
    let mut reports = Vec::new();
    for point in (1..CHART_POINTS).progress_with(progress) {
        let subscriptions = (settings.subscriptions * point).div_ceil(CHART_POINTS);
        reports.push(network::simulate(stations, &Settings { subscriptions, ..settings })?);
    }
    reports.push(full);
    reports.dedup();
    std::fs::write(path, network::chart(&reports).to_string())
        .map_err(|error| Failure::other(format!("cannot write {}: {error}", path.display())))
}

impl From<NetworkError> for Failure {
    fn from(error: NetworkError) -> Self {
        match error {
            NetworkError::File(error) => error.into(),
            error => Self::input(error),
        }
    }
}
