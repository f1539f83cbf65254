//! `isotherm simulate field`: scores a way of finding phenomena against the exact run.

use std::io::{self, Write};

use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::query::{self, JoinQuery, Query};
use isotherm_core::{Directory, Span};
use isotherm_lab::field::{self, Comparison, EntryError, Field, Sampling, World};
use isotherm_lab::replay::ReplayError;
use serde::Serialize;

use crate::failure::{Failure, Outcome};
use crate::format::Format;

/// How often sampling hears what the query has found.
const STEP: Span = Span::from_millis(100);

const LONGEST: Span = Span::from_secs(86_400);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// How many sensors to scatter over the field
    #[arg(long, default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..=50_000))]
    sensors: u32,
    /// Make the hot spots faint, small and brief, the noise large, and some sensors die
    #[arg(long)]
    hard: bool,
    /// The same seed gives the same field and readings
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The join, as a query names it: probe, or 'probe(explore = 0.1)'
    #[arg(long, value_name = "NAME", default_value = "indexed")]
    strategy: String,
    /// The similarity, as a query names it
    #[arg(long, value_name = "NAME", default_value = "distance(epsilon = 0.5)")]
    similarity: String,
    /// Sample adaptively, with at most this share of the readings, and compare with shedding at random
    #[arg(long, value_name = "SHARE", value_parser = share, allow_negative_numbers = true)]
    budget: Option<f64>,
    /// Sample adaptively, with one reading in this time from each idle sensor
    #[arg(long, value_name = "DURATION", value_parser = duration, conflicts_with = "budget")]
    slowest: Option<Span>,
    /// How much time to simulate
    #[arg(long, default_value = "10min", value_parser = duration)]
    duration: Span,
    /// How to print the results
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

fn share(text: &str) -> Result<f64, &'static str> {
    let share = text.parse().ok().filter(|&share| share > 0.0 && share <= 1.0);
    share.ok_or("give a share above 0 and at most 1, such as 0.2")
}

fn duration(text: &str) -> Result<Span, String> {
    match text.parse::<Span>() {
        Ok(span) if span > Span::ZERO && span <= LONGEST => Ok(span),
        Ok(_) => Err(format!("give a duration above 0 and at most {LONGEST}")),
        Err(error) => Err(error.to_string()),
    }
}

#[derive(Serialize)]
struct Report {
    sensors: u32,
    seed: u64,
    similarity: String,
    strategy: String,
    #[serde(flatten)]
    chosen: field::Outcome,
    exact: field::Outcome,
    #[serde(skip_serializing_if = "Option::is_none")]
    random_shedding: Option<field::Outcome>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let report = self.simulate()?;
        let mut out = io::stdout().lock();
        match self.format {
            Format::Table => report.print(&mut out)?,
            Format::Json => writeln!(out, "{}", serde_json::json!(report))?,
        }
        Ok(())
    }

    fn simulate(&self) -> Outcome<Report> {
        let world = if self.hard { &World::HARD } else { &World::EASY };
        let Ok(Query::Join(exact)) = query::parse(world.query) else {
            unreachable!("the field's own query is a phenomenon query");
        };
        let clauses = format!("SIMILARITY {} STRATEGY {}", self.similarity, self.strategy);
        let chosen = exact
            .swapped(&clauses)
            .map_err(|error| Failure::in_query("the query", &clauses, error))?;

        let mut directory = Directory::default();
        let mut field =
            Field::new(world, self.sensors, self.seed, &mut directory).map_err(Failure::other)?;
        let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
        let mut comparison = Comparison::new(Registry::standard(), sandbox, Field::START);
        for (query, sampling) in self.entries(&exact, &chosen) {
            comparison.enter(query, sampling, &directory).map_err(|error| match error {
                EntryError::Query(error) => Failure::in_query("the query", &clauses, error),
                EntryError::Start(error) => ReplayError::from(error).into(),
            })?;
        }

        let (mut now, end) = (Field::START, Field::START + self.duration);
        while now < end {
            now = end.min(now + STEP);
            let fed = comparison.feed(&field.read(now), now - Span::TICK);
            fed.map_err(ReplayError::from)?;
        }
        let outcomes: Vec<_> = comparison.outcomes().collect();
        Ok(Report {
            sensors: self.sensors,
            seed: self.seed,
            similarity: chosen.similarity.to_string(),
            strategy: chosen.strategy.to_string(),
            exact: outcomes[0],
            chosen: outcomes[1],
            random_shedding: outcomes.get(2).copied(),
        })
    }

    /// The truth, the run that was asked for, and under a budget its rival.
    fn entries<'a>(
        &self,
        exact: &'a JoinQuery,
        chosen: &'a JoinQuery,
    ) -> Vec<(&'a JoinQuery, Sampling)> {
        let adaptive = self.budget.map(Sampling::Budget).or(self.slowest.map(Sampling::Slowest));
        let mut entries = vec![(exact, Sampling::All), (chosen, adaptive.unwrap_or(Sampling::All))];
        // Not the field's own seed, or the choice would follow the readings.
        entries.extend(
            self.budget.map(|share| (chosen, Sampling::Random { share, seed: !self.seed })),
        );
        entries
    }
}

impl Report {
    fn print(&self, out: &mut impl Write) -> io::Result<()> {
        let Self { sensors, seed, similarity, strategy, .. } = self;
        writeln!(
            out,
            "{sensors} sensors, seed {seed}, SIMILARITY {similarity} STRATEGY {strategy}"
        )?;
        writeln!(
            out,
            "{} true phenomena lasted two windows or more\n",
            self.exact.score.true_phenomena
        )?;
        let runs = [
            ("this run", Some(self.chosen)),
            ("random shedding", self.random_shedding),
            ("exact", Some(self.exact)),
        ];
        let runs: Vec<_> =
            runs.iter().filter_map(|&(name, run)| Some((name, figures(run?)))).collect();
        let heads: String = runs.iter().map(|(name, _)| format!("{name:>17}")).collect();
        writeln!(out, "{:22}{heads}", "")?;
        for (row, (label, _)) in runs[0].1.iter().enumerate() {
            let cells: String = runs.iter().map(|(_, run)| format!("{:>17}", run[row].1)).collect();
            writeln!(out, "{label:22}{cells}")?;
        }
        Ok(())
    }
}

fn figures(outcome: field::Outcome) -> [(&'static str, String); 9] {
    let percent = |share: Option<f64>| share.map_or("-".into(), |it| format!("{:.1}%", it * 100.0));
    let seconds = |secs: Option<f64>| secs.map_or("-".into(), |secs| format!("{secs:.2} s"));
    let score = outcome.score;
    [
        ("captured", percent(score.captured)),
        ("median delay", seconds(score.delay_s)),
        ("95th percentile delay", seconds(score.delay_p95_s)),
        ("overlap of members", percent(score.overlap)),
        ("false phenomena", score.false_phenomena.to_string()),
        ("probes a reading", format!("{:.1}", outcome.probes_per_reading)),
        ("readings used", percent(Some(outcome.readings_used))),
        ("readings past a limit", outcome.overflow.to_string()),
        ("CPU time", seconds(Some(outcome.cpu_s))),
    ]
}
