//! Five gateways under load and faults, which must end with the answers of one that had neither.
//!
//! `cargo xtask soak` runs this. Each gateway has a thread that feeds it, swaps its strategies and
//! does it harm, so that faults at different gateways overlap as they may.

mod central;
mod fault;
mod load;
mod sabotage;
mod site;
mod station;
mod usage;
mod verdict;

use std::env;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::{self, ScopedJoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;

use self::sabotage::Sabotage;
use self::site::GATEWAYS;
use self::station::Station;

#[test]
#[ignore = "it takes 15 minutes; run `cargo xtask soak`"]
fn five_gateways_lose_nothing_and_stay_flat() {
    let setting = |name, default| env::var(name).map_or(default, |it| it.parse().unwrap());
    let mut rng = Rng::with_seed(setting("ISOTHERM_SEED", 1));
    let length = Duration::from_secs(setting("ISOTHERM_SECONDS", 900));

    let mut stations = Vec::new();
    for gateway in &GATEWAYS {
        stations.push(Station::start(gateway, &stations, rng.fork(), Sabotage::asked()));
    }
    torment(&mut stations, length);

    let mut findings = verdict::judge(&stations);
    for station in &mut stations {
        findings.extend(station.usage.judge(station.gateway.name));
        station.node.stop();
    }
    assert!(findings.is_empty(), "\n{}", findings.join("\n"));
}

/// Goes on for `length`, or until something has gone wrong at one station.
fn torment(stations: &mut [Station], length: Duration) {
    let (began, over) = (Instant::now(), &AtomicBool::new(false));
    thread::scope(|scope| {
        let mut threads = Vec::new();
        for station in stations {
            let thread = thread::Builder::new().name(station.gateway.name.into());
            threads.push(thread.spawn_scoped(scope, || fault::inflict(station, over)).unwrap());
        }
        while began.elapsed() < length && !threads.iter().any(ScopedJoinHandle::is_finished) {
            thread::sleep(Duration::from_millis(200));
        }
        over.store(true, Ordering::Relaxed);
    });
}
