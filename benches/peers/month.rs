//! A month of 100 sensors at 1 Hz: a gateway's start, memory and answers, beside VictoriaMetrics's.

use std::io::Read;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use isotherm_archive::Archive;
use isotherm_core::{Directory, Reading, Span, Time};
use isotherm_mosquitto::free_port;
use isotherm_node::http::Access;
use serde_json::{Value, json};

use crate::archive::{Committer, LIMITS};
use crate::mqtt::Broker;
use crate::process::{Server, size_of_folder, wait_until};
use crate::{median, verdict};

const SENSORS: usize = 100;
const HOUR: i64 = 3600;
const DAY: i64 = 24 * HOUR;
const POINTS: i64 = 1000;

fn days() -> Result<i64> {
    let days = std::env::var("ISOTHERM_BENCH_DAYS").map_or(Ok(30), |days| days.parse())?;
    ensure!(days >= 1, "ISOTHERM_BENCH_DAYS must be at least 1");
    Ok(days)
}

/// Gives the gateway on `broker` an archive that reaches up to now.
pub(crate) fn fill_up(broker: &Broker) -> Result<()> {
    let end = jiff::Timestamp::now().as_second();
    fill(broker, end - days()? * DAY, end, |_| Ok(()))
}

pub(crate) fn compare() -> Result<()> {
    let (days, end) = (days()?, jiff::Timestamp::now().as_second());
    let start = end - days * DAY;
    let (of_hour, of_month) = (Broker::start()?, Broker::start()?);
    let rival = Victoria { folder: of_month.folder.path(), port: free_port() };

    let rival_server = rival.start()?;
    fill(&of_hour, end - HOUR, end, |_| Ok(()))?;
    fill(&of_month, start, end, |readings| rival.import(readings))?;
    fetch(&rival.url("/internal/force_flush"), "")?;
    std::thread::sleep(Duration::from_secs(10));
    drop(rival_server);

    let (_, hour_ms, hour_mib) = started(|| of_hour.gateway(&manifest()))?;
    let (_gateway, month_ms, month_mib) = started(|| of_month.gateway(&manifest()))?;
    let (_rival_server, rival_ms, rival_mib) = started(|| rival.start())?;
    println!(
        "  {days} days; start in ms: {month_ms:.0}, with an hour {hour_ms:.0}, VictoriaMetrics {rival_ms:.0}"
    );
    println!(
        "  resident MiB: {month_mib:.1}, with an hour {hour_mib:.1}, VictoriaMetrics {rival_mib:.1}"
    );
    verdict("start, over that with an hour", month_ms / hour_ms, 1.2);
    verdict("memory, over that with an hour", month_mib / hour_mib, 1.1);
    let (state, count) =
        (of_month.folder.path().join("state"), (days * DAY) as f64 * SENSORS as f64);
    let sizes =
        [size_of_folder(&state.join("archive"))?, size_of_folder(&rival.folder.join("victoria"))?];
    println!("  bytes a reading: {:.2}, VictoriaMetrics {:.2}", sizes[0] / count, sizes[1] / count);

    let Some((Access { url, token, .. }, _)) = Access::read(&state)? else {
        anyhow::bail!("no token")
    };
    let from = start + (days / 2) * DAY;
    let to = from + DAY;
    let series = "temperature%7Bsensor%3D%22s7%22%7D";
    let ours = format!("{url}/api/v1/history/readings?sensor=s7&format=csv&from={from}&to={to}");
    let theirs = format!(
        "/api/v1/export/csv?format=__timestamp__:rfc3339,sensor,__name__,__value__&match[]={series}&start={from}&end={}.999",
        to - 1
    );
    let ((ms, answer), (rival_ms, rival_answer)) =
        (timed(&ours, &token)?, timed(&rival.url(&theirs), "")?);
    ensure!(
        [answer.lines().count() - 1, rival_answer.lines().count()] == [DAY as usize; 2],
        "a day is incomplete"
    );
    verdict(&format!("one sensor's day in ms (VictoriaMetrics {rival_ms:.1})"), ms, 50.0);

    let step = days * DAY / POINTS;
    let ours =
        format!("{url}/api/v1/history/series?sensor=s7&points={POINTS}&from={start}&to={end}");
    let theirs = format!(
        "/api/v1/query_range?query=rollup({series}[{step}s])&start={}&end={end}&step={step}",
        start + step
    );
    let ((ms, answer), (rival_ms, rival_answer)) =
        (timed(&ours, &token)?, timed(&rival.url(&theirs), "")?);
    let rival_points =
        &serde_json::from_str::<Value>(&rival_answer)?["data"]["result"][0]["values"];
    ensure!(
        answer.lines().count() == POINTS as usize && !rival_points[POINTS as usize - 2].is_null(),
        "points are missing"
    );
    verdict(
        &format!("all of it in {POINTS} points, in ms (VictoriaMetrics {rival_ms:.1})"),
        ms,
        300.0,
    );

    let sensors = String::from_iter((0..20).map(|number| format!("sensor=s{number}&")));
    let chart = format!("{url}/api/v1/history/series?{sensors}points=600&from={start}&to={end}");
    let (ms, answer) = timed(&chart, &token)?;
    ensure!(answer.lines().count() == 20 * 600, "points are missing");
    verdict("a chart of 20 sensors, in ms", ms, 1000.0);
    Ok(())
}

fn manifest() -> String {
    let entry =
        |n| format!("  - {{id: s{n}, mqtt: {{topic: bench/s{n}, quantity: temperature}}}}\n");
    // However long the filling takes, both gateways recall their whole last hour.
    format!("history: {{age: 2h}}\nsensors:\n{}", String::from_iter((0..SENSORS).map(entry)))
}

/// Imports all but the last hour, which is committed as it comes. Values wander by hundredths, and
/// times by milliseconds, which is as fine as VictoriaMetrics keeps them.
fn fill(
    broker: &Broker,
    start: i64,
    end: i64,
    mut copy: impl FnMut(&[Reading]) -> Result<()>,
) -> Result<()> {
    let (mut directory, mut rng, mut levels) =
        (Directory::default(), fastrand::Rng::with_seed(1), [2000; SENSORS]);
    let quantity = directory.add_quantity("temperature")?;
    (0..SENSORS).try_for_each(|n| directory.add_sensor(&format!("s{n}")).map(drop))?;
    let archive = Archive::open(&broker.folder.path().join("state/archive"), LIMITS, None)?;
    let mut import = archive.import();
    let mut hour_from = |first: i64| {
        let instants = (first..first + HOUR)
            .flat_map(|second| directory.sensors().map(move |it| (second, it)));
        let readings = Vec::from_iter(instants.map(|(second, sensor)| {
            levels[sensor.index()] += rng.i32(-2..=2);
            let offset = Span::from_millis(i64::from(sensor.0) * 10 + rng.i64(0..3));
            let value = f64::from(levels[sensor.index()]) / 100.0;
            Reading { sensor, quantity, time: Time::from_secs(second) + offset, value }
        }));
        copy(&readings).map(|()| readings)
    };
    for first in (start..end - HOUR).step_by(HOUR as usize) {
        hour_from(first)?.chunks(4096).try_for_each(|batch| import.add(batch, &directory))?;
    }
    import.finish(&directory)?;
    let mut gateway = Committer::new(archive);
    gateway.take(&hour_from(end - HOUR)?, &directory)?;
    gateway.commit()
}

/// The last of six starts, and the medians of the milliseconds and the MiB of all but the first.
fn started(start: impl Fn() -> Result<Server>) -> Result<(Server, f64, f64)> {
    let (mut server, mut times, mut sizes) = (start()?, Vec::new(), Vec::new());
    std::thread::sleep(Duration::from_secs(6));
    for _ in 0..5 {
        drop(server);
        let began = Instant::now();
        server = start()?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
        std::thread::sleep(Duration::from_secs(1));
        sizes.push(server.resident_mib()?);
    }
    Ok((server, median(times), median(sizes)))
}

fn fetch(url: &str, token: &str) -> Result<String> {
    let mut response = ureq::get(url).header("authorization", format!("Bearer {token}")).call()?;
    let mut text = String::new();
    response.body_mut().as_reader().read_to_string(&mut text)?;
    Ok(text)
}

/// The median milliseconds of nine requests, and the answer.
fn timed(url: &str, token: &str) -> Result<(f64, String)> {
    let (answer, mut times) = (fetch(url, token)?, Vec::new());
    for _ in 0..9 {
        let began = Instant::now();
        fetch(url, token)?;
        times.push(began.elapsed().as_secs_f64() * 1e3);
    }
    Ok((median(times), answer))
}

struct Victoria<'a> {
    folder: &'a Path,
    port: u16,
}

impl Victoria<'_> {
    fn url(&self, path: &str) -> String {
        format!("http://127.0.0.1:{}{path}", self.port)
    }

    fn start(&self) -> Result<Server> {
        let mut command = Command::new("victoria-metrics");
        command.arg(format!("-httpListenAddr=127.0.0.1:{}", self.port));
        command.args(["-retentionPeriod=10y", "-search.disableCache", "-storageDataPath"]);
        let server = Server::start(command.arg(self.folder.join("victoria")))?;
        wait_until("VictoriaMetrics is ready", || fetch(&self.url("/health"), "").is_ok())?;
        Ok(server)
    }

    /// Takes readings that go round the sensors in order.
    fn import(&self, readings: &[Reading]) -> Result<()> {
        let mut body = Vec::new();
        for sensor in 0..SENSORS {
            let own = readings[sensor..].iter().step_by(SENSORS);
            let (times, values): (Vec<_>, Vec<_>) =
                own.map(|it| (it.time.micros() / 1000, it.value)).unzip();
            let metric = json!({"__name__": "temperature", "sensor": format!("s{sensor}")});
            serde_json::to_writer(&mut body, &Series { metric, values, timestamps: times })?;
            body.push(b'\n');
        }
        ureq::post(self.url("/api/v1/import")).send(&body)?;
        Ok(())
    }
}

#[derive(serde::Serialize)]
struct Series {
    metric: Value,
    values: Vec<f64>,
    timestamps: Vec<i64>,
}
