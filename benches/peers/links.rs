//! What a link costs, in MQTT's bytes both ways, between a child and its parent's broker.

use std::sync::Arc;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use isotherm_node::api::Request;
use isotherm_node::http::{self, Access};

use crate::mqtt::{Broker, Client};
use crate::process::{Server, isotherm, wait_until};
use crate::proxy::Proxy;
use crate::verdict;

const LOG: &str = "queries: {log: SELECT * FROM temperature}";
const SECOND: Duration = Duration::from_secs(1);

/// What was measured, the figure, and the most that it should be.
type Figures = Result<Vec<(String, f64, f64)>>;

/// Each case has a site of its own. They run side by side, since few of them go by time.
pub(crate) fn measure() -> Result<()> {
    let cases: [fn() -> Figures; 7] = [
        || live("batch: 10s", 6.0),
        || live("", 30.0),
        idle,
        restarts,
        || [100, 10_000].into_iter().map(new_sensor).collect(),
        backlog,
        disk,
    ];
    for running in cases.map(std::thread::spawn) {
        let figures = running.join().ok().context("a case has panicked")??;
        figures.iter().for_each(|(what, figure, most)| verdict(what, *figure, *most));
    }
    Ok(())
}

struct Gateway {
    server: Server,
    broker: Broker,
    name: &'static str,
    manifest: String,
}

impl Gateway {
    fn start(broker: Broker, name: &'static str, manifest: String) -> Result<Self> {
        Ok(Self { server: broker.run(isotherm(), name, &manifest)?, broker, name, manifest })
    }

    fn restart(&mut self) -> Result<()> {
        self.server.stop()?;
        self.server = self.broker.run(isotherm(), self.name, &self.manifest)?;
        Ok(())
    }

    /// Waits until its queries have had so many readings since it started.
    fn has(&self, readings: usize) -> Result<()> {
        let (access, _) =
            Access::read(&self.broker.folder.path().join("state"))?.context("no token")?;
        let client = http::Client::new(&access.url.parse()?, &access.token);
        wait_until("the readings have come", || {
            sleep(Duration::from_millis(50));
            client
                .call(&Request::Status)
                .is_ok_and(|it| it["readings"].as_u64() >= Some(readings as u64))
        })
    }
}

struct Site {
    parent: Gateway,
    child: Gateway,
    proxy: Arc<Proxy>,
    field: Client,
    rng: fastrand::Rng,
}

impl Site {
    /// `pace` goes into the child's `uplink`. Each of its `sensors` has reported once.
    fn start(queries: &str, pace: &str, sensors: usize) -> Result<Self> {
        let (upper, lower) = (Broker::start()?, Broker::start()?);
        let (proxy, field) = (Proxy::to(upper.port)?, Client::connect(&lower, "field")?);
        let manifest = format!(
            "uplink: {{node: barn, broker: 'mqtt://127.0.0.1:{}', {pace}}}\n\
             sensors: [{{id: field, silent_after: 1h, mqtt: {{topic: field/+, id: '{{1}}', quantity: temperature}}}}]",
            proxy.port
        );
        let parent = Gateway::start(upper, "barn", queries.to_owned())?;
        let child = Gateway::start(lower, "orchard", manifest)?;
        let mut site = Self { parent, child, proxy, field, rng: fastrand::Rng::with_seed(1) };
        (0..sensors).try_for_each(|sensor| site.sense(sensor))?;
        site.parent.has(sensors)?;
        sleep(12 * SECOND);
        Ok(site)
    }

    /// Each sensor has a level of its own, and half a degree of noise in hundredths.
    fn sense(&mut self, sensor: usize) -> Result<()> {
        let hundredths = 1500 + sensor * 379 % 900 + self.rng.usize(..50);
        self.field
            .publish(&format!("field/probe-{sensor:04}"), (hundredths as f64 / 100.0).to_string())
    }

    /// So many readings of so many `sensors` in turn, evenly at `rate` a second.
    fn report(&mut self, readings: usize, sensors: usize, rate: u32) -> Result<()> {
        let began = Instant::now();
        (0..readings).try_for_each(|number| {
            sleep(
                (began + SECOND * number as u32 / rate).saturating_duration_since(Instant::now()),
            );
            self.sense(number % sensors)
        })
    }

    fn cost(&mut self, act: impl FnOnce(&mut Self) -> Result<()>) -> Result<f64> {
        let before = self.proxy.bytes();
        act(self)?;
        Ok(self.proxy.bytes() - before)
    }
}

fn live(pace: &str, most: f64) -> Figures {
    let mut site = Site::start(LOG, pace, 100)?;
    let bytes = site.cost(|it| it.report(12_000, 100, 100).and_then(|()| it.parent.has(12_100)))?;
    Ok(vec![(format!("bytes a live reading, with {{{pace}}}"), bytes / 12_000.0, most)])
}

fn idle() -> Figures {
    let site = Site::start(LOG, "heartbeat: 5min", 100)?;
    let before = site.proxy.bytes();
    sleep(300 * SECOND);
    let rate = (site.proxy.bytes() - before) / 300.0;
    Ok(vec![("bytes a second, idle with {heartbeat: 5min}".into(), rate, 2.0)])
}

/// After an hour's worth of readings. It counts until a new one has crossed, and 10 s more.
fn restarts() -> Figures {
    let mut site = Site::start(LOG, "", 100)?;
    site.report(360_000, 100, 5000)?;
    site.parent.has(360_100)?;
    sleep(12 * SECOND);
    let settle = |site: &mut Site, readings| {
        site.sense(0)?;
        site.parent.has(readings).map(|()| sleep(10 * SECOND))
    };
    let child = site.cost(|it| it.child.restart().and_then(|()| settle(it, 360_101)))?;
    let parent = site.cost(|it| it.parent.restart().and_then(|()| settle(it, 1)))?;
    let figure = |(who, bytes)| (format!("bytes for a clean restart of the {who}"), bytes, 4000.0);
    Ok([("child", child), ("parent", parent)].map(figure).into())
}

fn new_sensor(sensors: usize) -> Result<(String, f64, f64)> {
    let query = |n| {
        format!("  q{n}: SELECT * FROM temperature WHERE value BETWEEN {} AND {}\n", 15 + n, 16 + n)
    };
    let mut site =
        Site::start(&format!("queries:\n{}", String::from_iter((0..10).map(query))), "", sensors)?;
    let bytes = site.cost(|site| {
        site.sense(sensors)?;
        site.parent.has(sensors + 1).map(|()| sleep(6 * SECOND))
    })?;
    Ok((format!("bytes for one new sensor among {sensors}, with 10 queries"), bytes, 4000.0))
}

fn backlog() -> Figures {
    let mut site = Site::start(LOG, "", 100)?;
    site.proxy.cut();
    site.report(40_000, 100, 1000)?;
    site.child.has(40_100)?;
    let began = Instant::now();
    site.proxy.mend(64_000 / 8);
    let bytes = site.cost(|site| site.parent.has(40_100))?;
    let what = |unit| format!("{unit} for 40,000 waiting readings at 64 kbit/s");
    Ok(vec![(what("seconds"), began.elapsed().as_secs_f64(), 100.0), (what("bytes"), bytes, 600e3)])
}

/// A commit writes a page of 4 KiB every 5 s, linked or not.
fn disk() -> Figures {
    let mut site = Site::start(LOG, "", 1)?;
    let written = |site: &Site| {
        Ok::<_, anyhow::Error>([site.child.server.written()?, site.parent.server.written()?])
    };
    let before = written(&site)?;
    site.report(120, 1, 1)?;
    let each = ["child", "parent"].into_iter().zip(written(&site)?).zip(before);
    let figure = |((who, after), before): ((_, f64), f64)| {
        (
            format!("bytes that the {who} writes for a reading, at one a second"),
            (after - before) / 120.0,
            1500.0,
        )
    };
    Ok(each.map(figure).collect())
}
