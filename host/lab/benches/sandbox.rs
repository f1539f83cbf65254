//! What the sandbox costs: the `indexed` join in WASM, beside the same source built natively.
//!
//! The WASM figure includes copying the columns in and the pairs out.

use std::error::Error;
use std::time::{Duration, Instant};

use indexed::Indexed;
use isotherm_bundles::{Kind, Registry, Sandbox};
use isotherm_core::query::{JoinQuery, Query, parse};
use isotherm_core::service::{self, Arrivals, Places};
use isotherm_sdk::join::{Arrival, Found, Join, ReadingId, Setting};
use isotherm_sdk::similarity::Key;
use isotherm_sdk::{Parameters, Pass, Point, SensorId, Time};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Twenty hot spots of fifty sensors 1 m apart, each read once a second.
const SENSORS: u32 = 1000;
const SECOND: i64 = 1_000_000;
const ROUNDS: usize = 15;
/// As many partners as the engine asks for at once.
const PIECE: u32 = 8192;
const PAIRS: &str =
    "SELECT i, j, value, ts FROM t SN WHERE SN[i].value ~ SN[j].value AND i <> j WINDOW 10 s";
const PHENOMENA: &str = "DETECT PHENOMENA IN t WINDOW 10 s STRENGTH 3 RADIUS 1.5 m";

fn places() -> Places {
    let x = (0..SENSORS).map(|n| f64::from(n / 50 * 20 + n % 50 % 7)).collect();
    let y = (0..SENSORS).map(|n| f64::from(n % 50 / 7)).collect();
    Places { sensor: (0..SENSORS).collect(), x, y, z: vec![0.0; SENSORS as usize] }
}

fn batches(seconds: u32) -> Vec<Arrivals> {
    let mut rng = fastrand::Rng::with_seed(1);
    let batch = |second: u32| {
        let row = |sensor: u32| {
            let noise = (0..4).map(|_| rng.f64() - 0.5).sum::<f64>() * 0.52;
            let (now, key) = (i64::from(second) * SECOND, f64::from(35 + sensor / 50) + noise);
            (second * SENSORS + sensor, sensor, now, now + 10 * SECOND, key, key - 0.5, key + 0.5)
        };
        let (id, sensor, now, expiry, key, low, high) = (0..SENSORS).map(row).collect();
        Arrivals { id, sensor, now, expiry, key, low, high }
    };
    (0..seconds).map(batch).collect()
}

fn in_wasm(
    sandbox: &Sandbox,
    query: &JoinQuery,
    batches: &[Arrivals],
) -> Result<(Duration, usize)> {
    let registry = Registry::standard();
    let similarity = registry.bind(&query.similarity, Kind::Similarity)?;
    let mut join =
        sandbox.strategies(&similarity, &registry.bind(&query.strategy, Kind::Join)?, query)?.join;
    join.place(&places())?;
    let (began, mut pairs) = (Instant::now(), 0);
    for batch in batches {
        join.push(batch, service::Pass::Live)?;
        let mut left = batch.id.len();
        while left > 0 {
            let piece = join.pull(PIECE)?;
            (left, pairs) = (left - piece.counts.len(), pairs + piece.partners.len());
        }
    }
    Ok((began.elapsed(), pairs))
}

fn natively(query: &JoinQuery, batches: &[Arrivals]) -> Result<(Duration, usize)> {
    let setting = Setting { window: query.window.into(), radius: query.radius, single_keys: false };
    let (mut join, places) = (Indexed::start(&Parameters::new(), setting)?, places());
    if let Some(detect) = query.detect {
        join.set_quota(detect.strength as usize);
    }
    for (n, &sensor) in places.sensor.iter().enumerate() {
        join.place(SensorId(sensor), Some(Point([places.x[n], places.y[n], places.z[n]])));
    }
    let (began, mut pairs, mut found) = (Instant::now(), 0, Found::default());
    for (batch, n) in batches.iter().flat_map(|batch| (0..batch.id.len()).map(move |n| (batch, n)))
    {
        let arrival = Arrival {
            id: ReadingId(batch.id[n]),
            sensor: SensorId(batch.sensor[n]),
            now: Time(batch.now[n]),
            expiry: Time(batch.expiry[n]),
            key: Key { key: batch.key[n], low: batch.low[n], high: batch.high[n] },
        };
        join.arrive(arrival, Pass::Live, &mut found);
        if found.partners.len() >= PIECE as usize {
            pairs += std::hint::black_box(&mut found.partners).drain(..).len();
        }
    }
    Ok((began.elapsed(), pairs + found.partners.len()))
}

fn main() -> Result<()> {
    let sandbox = Sandbox::new(None);
    let cases = [
        ("pairs, with a radius", format!("{PAIRS} RADIUS 1.5 m"), 120),
        ("pairs, without", PAIRS.to_owned(), 30),
        ("phenomena", PHENOMENA.to_owned(), 120),
    ];
    for (name, sql, seconds) in cases {
        let Query::Join(query) = parse(&sql)? else { return Err("not a join".into()) };
        let (batches, mut times) = (batches(seconds), [Vec::new(), Vec::new()]);
        for _ in 0..ROUNDS {
            let ((wasm, pairs), (native, same)) =
                (in_wasm(&sandbox, &query, &batches)?, natively(&query, &batches)?);
            assert_eq!(pairs, same);
            times[0].push(wasm.as_secs_f64() * 1e9 / pairs as f64);
            times[1].push(native.as_secs_f64() * 1e9 / pairs as f64);
        }
        let [wasm, native] =
            times.map(|mut times| *times.select_nth_unstable_by(ROUNDS / 2, f64::total_cmp).1);
        println!(
            "{name:<20} WASM {wasm:.2} ns a pair, native {native:.2}: a ratio of {:.2}",
            wasm / native
        );
    }
    Ok(())
}
