//! How long a hot swap keeps its query from taking readings, with 10,000 of them in the window.
//!
//! A swap is on the data path three times: to copy the window, to brief the candidate on what has
//! arrived since, and to cut over. The pause reported is the sum of the three. A pair query then
//! writes its difference in slices, between which the gateway does its other work.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::{Duration, Instant};

use isotherm_bundles::{Kind, Registry, Sandbox};
use isotherm_core::join::{Joiner, Keying};
use isotherm_core::query::{JoinQuery, Query, parse};
use isotherm_core::{Arrival, Directory, Position, Reading, SensorId, Span, Time};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const SWAPS: usize = 500;
/// Twenty hot spots of fifty sensors, each read once a second.
const SPOTS: u32 = 20;
const SPOT_SENSORS: u32 = 50;
const SCOPE: &str = "WINDOW 10 s RADIUS 1.5 m";
const PHENOMENA: &str = "DETECT PHENOMENA IN t STRENGTH 3 MIN SENSORS 4";
const PAIRS: &str = "SELECT i, j, value, ts FROM t SN WHERE SN[i].value ~ SN[j].value AND i <> j";

struct Bench {
    registry: Registry,
    sandbox: Sandbox,
    directory: Directory,
    rng: fastrand::Rng,
    joiner: Joiner,
    readings: u32,
    now: Time,
}

impl Bench {
    fn new(query: &JoinQuery) -> Result<Self> {
        let mut directory = Directory::default();
        directory.add_quantity("t")?;
        for n in 0..SPOTS * SPOT_SENSORS {
            let (spot, place) = (n / SPOT_SENSORS, n % SPOT_SENSORS);
            let (x, y) = (f64::from(spot * 20 + place % 7), f64::from(place / 7));
            let sensor = directory.add_sensor(&format!("s{n}"))?;
            directory.describe(sensor, Some(Position::Plane { x, y, z: 0.0 }), BTreeMap::new());
        }
        Ok(Self {
            registry: Registry::standard(),
            sandbox: Sandbox::new(None),
            directory,
            rng: fastrand::Rng::with_seed(1),
            joiner: Joiner::new(query, Time::MIN),
            readings: 0,
            now: Time::default(),
        })
    }

    fn feed(&mut self, count: u32) -> Result<()> {
        let quantity = self.directory.add_quantity("t")?;
        let arrivals = Vec::from_iter((0..count).map(|_| {
            (self.readings, self.now) = (self.readings + 1, self.now + Span::from_millis(1));
            let noise = (0..4).map(|_| self.rng.f64() - 0.5).sum::<f64>() * 0.52;
            let sensor = SensorId(self.readings % (SPOTS * SPOT_SENSORS));
            Arrival::from(Reading { sensor, quantity, time: self.now, value: 40.0 + noise })
        }));
        Ok(self.joiner.feed(&arrivals, &self.directory, &mut drop)?)
    }

    /// Gives the pause, the longest slice and all slices together, and the rows of the difference.
    fn swap(&mut self, query: &JoinQuery) -> Result<([Duration; 3], usize)> {
        let similarity = self.registry.bind(&query.similarity, Kind::Similarity)?;
        let join = self.registry.bind(&query.strategy, Kind::Join)?;
        let strategies = self.sandbox.strategies(&similarity, &join, query)?;
        let (mut pause, mut rows) = (Duration::ZERO, 0);

        let mut candidate = timed(&mut pause, || {
            self.joiner.draft(query, strategies, Keying::Anew, &self.directory)
        });
        candidate.warm()?;
        self.feed(100)?;
        timed(&mut pause, || self.joiner.brief(&mut candidate, &self.directory));
        candidate.warm()?;
        self.feed(10)?;
        self.joiner.settle(self.now, &self.directory, &mut drop)?;
        let sink = &mut |row| {
            std::hint::black_box(row);
            rows += 1;
        };
        let _retired = timed(&mut pause, || {
            let retired = self.joiner.cut_over(self.now, candidate, &self.directory, sink)?;
            self.joiner.settle(self.now, &self.directory, sink).map(|()| retired)
        })?;
        let (mut longest, mut writing) = (Duration::ZERO, Duration::ZERO);
        while self.joiner.deadline().is_some_and(|due| due <= self.now) {
            let before = writing;
            timed(&mut writing, || self.joiner.settle(self.now, &self.directory, sink))?;
            longest = longest.max(writing - before);
        }
        Ok(([pause, longest, writing], rows))
    }
}

fn timed<T>(total: &mut Duration, work: impl FnOnce() -> T) -> T {
    let began = Instant::now();
    let outcome = work();
    *total += began.elapsed();
    outcome
}

fn measure(name: &str, form: &str, epsilons: [f64; 2]) -> Result<()> {
    let mut queries = Vec::new();
    for epsilon in epsilons {
        let sql = format!("{form} {SCOPE} SIMILARITY distance(epsilon = {epsilon})");
        let Query::Join(query) = parse(&sql)? else { return Err("not a join".into()) };
        queries.push(query);
    }
    let mut bench = Bench::new(&queries[1])?;
    bench.swap(&queries[1])?;
    bench.feed(10_000)?;
    let swaps = queries.iter().cycle().take(SWAPS).map(|query| bench.swap(query));
    let (times, rows): (Vec<_>, Vec<_>) = swaps.collect::<Result<_>>()?;
    let [pause, slice, writing] = [0, 1, 2].map(|which| {
        let mut times = Vec::from_iter(times.iter().map(|it| it[which]));
        times.sort();
        times[SWAPS * 99 / 100].as_secs_f64() * 1e3
    });
    let (live, rows) = (bench.joiner.live(), rows.iter().sum::<usize>() / SWAPS);
    println!("{name:<34} {live:>7} {rows:>7} {pause:>7.3} {slice:>7.3} {writing:>7.3}");
    Ok(())
}

fn main() -> Result<()> {
    let heads = ["live", "rows", "pause", "slice", "slices"].map(|head| format!("{head:>7}"));
    println!("{:<34} {}", "swap, in ms at p99", heads.join(" "));
    measure("phenomena, same answer", PHENOMENA, [0.5, 0.5])?;
    measure("phenomena, epsilon 0.5 <-> 0.01", PHENOMENA, [0.01, 0.5])?;
    measure("pairs, same answer", PAIRS, [0.5, 0.5])?;
    measure("pairs, epsilon 0.5 <-> 0.45", PAIRS, [0.45, 0.5])
}
