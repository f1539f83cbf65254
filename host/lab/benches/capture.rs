//! How much `probe` and the scan capture for what they cost, in an easy world and a hard one.

use std::error::Error;
use std::path::Path;

use isotherm_bundles::{Registry, Sandbox};
use isotherm_core::query::{Query, parse};
use isotherm_core::{Directory, Span};
use isotherm_lab::chart::{Chart, Panel};
use isotherm_lab::field::{Comparison, Field, Outcome, Sampling, World};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SENSORS: u32 = 1000;
const SEEDS: std::ops::RangeInclusive<u64> = 101..=105;
const STEP: Span = Span::from_millis(100);
const STEPS: u32 = 6000;
/// From the cheapest up. The fourth has the defaults, and the last is exact.
const PROBES: [(u32, f64); 6] = [(1, 0.01), (2, 0.01), (4, 0.02), (16, 0.05), (16, 0.3), (16, 1.0)];
const BUDGETS: [f64; 7] = [0.05, 0.1, 0.15, 0.2, 0.3, 0.5, 0.8];

/// The exact run, each setting of `probe`, each budget for the scan, and each for random shedding.
fn outcomes(world: &'static World, seed: u64, sandbox: &Sandbox) -> Result<Vec<Outcome>> {
    let Query::Join(exact) = parse(world.query)? else { return Err("not a join".into()) };
    let mut directory = Directory::default();
    let mut field = Field::new(world, SENSORS, seed, &mut directory)?;
    let mut comparison = Comparison::new(Registry::standard(), sandbox.clone(), Field::START);
    comparison.enter(&exact, Sampling::All, &directory)?;
    for (partners, explore) in PROBES {
        let probe = format!("STRATEGY probe(partners = {partners}, explore = {explore})");
        comparison.enter(&exact.swapped(&probe)?, Sampling::All, &directory)?;
    }
    let random = BUDGETS.map(|share| Sampling::Random { share, seed: !seed });
    for sampling in BUDGETS.map(Sampling::Budget).into_iter().chain(random) {
        comparison.enter(&exact, sampling, &directory)?;
    }
    for now in (1..=STEPS).map(|step| Field::START + STEP.scaled(step.into())) {
        comparison.feed(&field.read(now), now - Span::TICK)?;
    }
    Ok(comparison.outcomes().collect())
}

fn main() -> Result<()> {
    let sandbox = Sandbox::new(None);
    let (mut probes, mut scans, mut randoms) = (Vec::new(), Vec::new(), Vec::new());
    for (name, world) in [("easy", &World::EASY), ("hard", &World::HARD)] {
        let runs = SEEDS.map(|seed| outcomes(world, seed, &sandbox)).collect::<Result<Vec<_>>>()?;
        let truths: usize = runs.iter().map(|run| run[0].score.true_phenomena).sum();
        println!("{name}: {truths} true phenomena");
        let mut entries = 1..;
        let mut point = |setting: String, cost: fn(&Outcome) -> f64| {
            let entry = entries.next().unwrap_or_default();
            let mean = |of: &dyn Fn(&Outcome) -> f64| {
                runs.iter().map(|run| of(&run[entry])).sum::<f64>() / runs.len() as f64
            };
            let captured = mean(&|it| it.score.captured.unwrap_or(0.0) * 100.0);
            let overlap = mean(&|it| it.score.overlap.unwrap_or(0.0) * 100.0);
            let (cost, delay) = (mean(&cost), mean(&|it| it.score.delay_s.unwrap_or(0.0)));
            println!(
                "  {setting:<32} cost {cost:>5.1}, captured {captured:>5.1}%, overlap \
                 {overlap:>3.0}%, delay {delay:>4.1} s"
            );
            (cost, captured)
        };
        let used = |it: &Outcome| it.readings_used * 100.0;
        probes.push(Vec::from(PROBES.map(|(partners, explore)| {
            point(format!("partners {partners}, explore {explore}"), |it| it.probes_per_reading)
        })));
        scans.push(Vec::from(BUDGETS.map(|share| point(format!("scan at {share}"), used))));
        randoms.push(Vec::from(BUDGETS.map(|share| point(format!("random at {share}"), used))));
    }
    let panel = |what, across, lines| {
        let title = format!("Per cent captured by {what}");
        Panel { title, across, is_logarithmic: false, lines }
    };
    let chart = Chart {
        title: "Phenomena captured, against cost",
        names: vec![
            "easy world",
            "hard world",
            "easy, shedding at random",
            "hard, shedding at random",
        ],
        panels: vec![
            panel("probe", "probes a reading", probes),
            panel("the scan", "per cent of the readings", [scans, randoms].concat()),
        ],
    };
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capture.svg");
    println!("the curves are in {}", path.display());
    Ok(std::fs::write(path, chart.to_string())?)
}
