//! What a gateway with 100 sensors and a phenomenon query takes: idle, at work, and after an hour.

use std::time::{Duration, Instant, SystemTime};

use anyhow::{Result, ensure};
use rumqttc::Packet;

use crate::mqtt::{Broker, Client};
use crate::process::Server;
use crate::verdict;

const SENSORS: u32 = 100;
const MEASURED_S: u32 = 60;
const QUERY: &str = "DETECT PHENOMENA IN temperature WHERE value > 30 WINDOW 1 min STRENGTH 3 MIN SENSORS 4 RADIUS 1.5 m";

pub(crate) fn measure() -> Result<()> {
    let entry = |n: u32| {
        let mqtt =
            format!("{{topic: bench/s{n}, time: /time, fields: {{temperature: /temperature}}}}");
        format!("  - {{id: s{n}, at: {{x: {}, y: {}}}, mqtt: {mqtt}}}\n", n % 10, n / 10)
    };
    let sensors = String::from_iter((0..SENSORS).map(entry));
    let broker = Broker::start()?;
    let gateway = broker.gateway(&format!("sensors:\n{sensors}queries:\n  spots: {QUERY}"))?;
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

    // The gateway keeps an hour of history, so it is given one.
    for age in (1..3600).rev() {
        publish_all(&mut client, Duration::from_secs(age), |_| ())?;
        std::thread::sleep(Duration::from_millis(5));
    }
    std::thread::sleep(Duration::from_secs(10));
    report("100 sensors at 1 Hz", &gateway, || {
        let pause = |_| std::thread::sleep(Duration::from_secs(1) / SENSORS);
        (0..MEASURED_S).try_for_each(|_| publish_all(&mut client, Duration::ZERO, pause))
    })?;
    ensure!(matches!(watcher.receive(), Ok(Packet::Publish(_))), "no phenomenon was found");
    let resident = gateway.resident_mib()?;
    verdict("resident MiB, with an hour of history", resident, 30.0);
    // Some kernels evict idle pages unasked, which would flatter that figure.
    let evicted = (code_at_first - gateway.code_mib()?).max(0.0);
    verdict("the same, with the code that the kernel has evicted", resident + evicted, 30.0);
    Ok(())
}

/// One reading from each sensor, timed `age` ago. A hot spot of 4 by 4 lies in a corner.
fn publish_all(client: &mut Client, age: Duration, after_each: impl Fn(u32)) -> Result<()> {
    for n in 0..SENSORS {
        let time = (SystemTime::UNIX_EPOCH.elapsed()? - age).as_secs_f64();
        let temperature = if n % 10 < 4 && n / 10 < 4 { 40.0 } else { 20.0 } + fastrand::f64();
        client.publish(
            &format!("bench/s{n}"),
            format!(r#"{{"time":{time:.3},"temperature":{temperature:.2}}}"#),
        )?;
        after_each(n);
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
