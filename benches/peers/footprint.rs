//! What a gateway takes: with 100 sensors and a month behind it, and with 10,000 operators.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use rumqttc::Packet;

use crate::mqtt::{Broker, Client};
use crate::process::Server;
use crate::{month, verdict};

const SENSORS: u32 = 100;
const MEASURED_S: u32 = 60;
const QUERIES: &str = "queries:
  hot: SELECT * FROM temperature WHERE value > 40.9 WINDOW 1 min
  pairs: SELECT i, j, value, ts FROM temperature SN WHERE SN[i].value ~ SN[j].value AND i <> j
    AND value > 30 WINDOW 10 s RADIUS 1.5 m SIMILARITY distance(epsilon = 0.02)
  spots: DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 1 min STRENGTH 3 MIN SENSORS 4 RADIUS 1.5 m
  minutes: SELECT sensor, min(temperature), avg(temperature), max(temperature) FROM sensors EVERY 1 min
  heat: SELECT avg(temperature) AS mean, sensor FROM sensors WINDOW 1 min ALARM WHEN mean > 35 FOR 10 s";

/// An entry for each sensor, with what `more` gives for its number.
fn sensors(count: u32, more: impl Fn(u32) -> String) -> String {
    let entry = |n: u32| {
        let mqtt =
            format!("{{topic: bench/s{n}, time: /time, fields: {{temperature: /temperature}}}}");
        let (x, y, more) = (n % 10, n / 10, more(n));
        format!("  - {{id: s{n}, at: {{x: {x}, y: {y}}}, mqtt: {mqtt}, {more}}}\n")
    };
    format!("sensors:\n{}", String::from_iter((0..count).map(entry)))
}

pub(crate) fn measure() -> Result<()> {
    let broker = Broker::start()?;
    month::fill_up(&broker)?;
    let manifest = sensors(SENSORS, |_| String::new()) + QUERIES;
    let gateway = broker.gateway(&manifest)?;
    let (mut client, mut watcher) =
        (Client::connect(&broker, "in")?, Client::connect(&broker, "out")?);
    watcher.subscribe("isotherm/bench/results/spots")?;
    std::thread::sleep(Duration::from_secs(10));

    let idle = report("idle", &gateway, || {
        std::thread::sleep(Duration::from_secs(MEASURED_S.into()));
        Ok(())
    })?;
    verdict("idle, % of a core", idle, 0.5);
    let code_at_first = gateway.code_mib()?;
    let mut work = |gateway: &Server, name| {
        report(name, gateway, || {
            (0..MEASURED_S)
                .try_for_each(|_| publish_all(&mut client, SENSORS, Duration::from_secs(1)))
        })
    };
    work(&gateway, "100 sensors at 1 Hz")?;
    ensure!(matches!(watcher.receive(), Ok(Packet::Publish(_))), "no phenomenon was found");
    // Some kernels evict idle pages unasked, which would flatter the figure.
    let evicted = (code_at_first - gateway.code_mib()?).max(0.0);
    verdict("resident MiB, after a first start", gateway.resident_mib()? + evicted, 30.0);
    verdict("of which anonymous", gateway.anonymous_mib()?, 8.0);

    // It then finds its bundles compiled.
    { gateway }.stop()?;
    let gateway = broker.gateway(&manifest)?;
    work(&gateway, "the same, started again")?;
    verdict("resident MiB, after a later start", gateway.resident_mib()?, 30.0);
    verdict("of which anonymous", gateway.anonymous_mib()?, 8.0);
    Ok(())
}

pub(crate) fn with_operators() -> Result<()> {
    const MANY: u32 = 10_000;
    let operator = |n: u32| match n % 4 {
        0 => format!("operators: [{{calibrate: {{offset: 0.{n}}}}}]"),
        other => format!("operators: [{}]", ["deadband", "despike", "smooth"][other as usize - 1]),
    };
    let (broker, began) = (Broker::start()?, Instant::now());
    let gateway = broker.gateway(&sensors(MANY, operator))?;
    println!("  ready in {:.1} s", began.elapsed().as_secs_f64());
    let mut client = Client::connect(&broker, "in")?;
    (0..10).try_for_each(|_| publish_all(&mut client, MANY, Duration::from_secs(2)))?;
    std::thread::sleep(Duration::from_secs(7));
    let readings = broker.status()?.readings;
    ensure!(readings > 8 * u64::from(MANY), "only {readings} readings have passed");
    println!("  {:.0} MiB at the most", gateway.peak_mib()?);
    verdict("resident MiB, with 10,000 operators", gateway.resident_mib()?, 80.0);
    Ok(())
}

/// One reading from each sensor, spread over about `span`. A hot spot of 4 by 4 lies in a corner.
fn publish_all(client: &mut Client, count: u32, span: Duration) -> Result<()> {
    for n in 0..count {
        let time = SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64();
        let temperature = if n % 10 < 4 && n / 10 < 4 { 40.0 } else { 20.0 } + fastrand::f64();
        client.publish(
            &format!("bench/s{n}"),
            format!(r#"{{"time":{time:.3},"temperature":{temperature:.2}}}"#),
        )?;
        std::thread::sleep(span / count);
    }
    Ok(())
}

/// Prints what `gateway` takes during `work`, and gives its share of a core in percent.
fn report(name: &str, gateway: &Server, work: impl FnOnce() -> Result<()>) -> Result<f64> {
    let (cpu, written, began) = (gateway.cpu()?, gateway.written()?, Instant::now());
    work()?;
    let seconds = began.elapsed().as_secs_f64();
    let percent = (gateway.cpu()? - cpu) / seconds * 100.0;
    let daily = (gateway.written()? - written) / seconds * 86_400.0 / 1e6;
    let (resident, code) = (gateway.resident_mib()?, gateway.code_mib()?);
    println!("  {name}: {percent:.3}% of a core, {daily:.0} MB written a day");
    println!("  {name}: {resident:.1} MiB resident, of which {code:.1} are code");
    Ok(percent)
}
