//! Each input at its limit and past it, under a cap on memory that a Pi with 1 GB can spare.

use std::io::Write as _;
use std::net::TcpStream;
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use isotherm_mosquitto::free_port;
use isotherm_node::api::{Request, Status};
use isotherm_node::http::Access;
use rumqttc::{Connect, Packet, Publish, QoS};
use tempfile::TempDir;

use crate::mqtt::{Client, ask};
use crate::process::{Server, isotherm, try_cost_of, wait_until};
use crate::verdict;

const CAP_MIB: usize = 600;
const MIB: usize = 1 << 20;

pub(crate) fn try_each() -> Result<()> {
    files()?;
    absent_subscribers()?;
    retained_messages()?;
    stalled_readers()?;
    passing_sensors()?;
    messages()?;
    windows()
}

/// The binary, which fails if it asks for more than the cap.
fn capped() -> Command {
    let mut command = Command::new("prlimit");
    command.arg(format!("--data={}", CAP_MIB * MIB)).arg(isotherm().get_program());
    command
}

/// As many items as fit in so many bytes.
fn filled(bytes: usize, item: impl Fn(usize) -> String) -> String {
    let mut text = String::new();
    for item in (0..).map(item) {
        if text.len() + item.len() > bytes {
            break;
        }
        text += &item;
    }
    text
}

fn files() -> Result<()> {
    let check = "check file";
    let replay = "replay file --query-file query";
    let entry = |n| format!("- {{id: s{n}, mqtt: {{topic: s/{n}, quantity: t}}}}\n");
    let sensors = |bytes| format!("node: n\nsensors:\n{}", filled(bytes, entry));
    let tags = filled(300_000, |n| format!("k{n}: v, "));
    let aliases = filled(300_000, |n| format!("- {{id: s{n}, tags: *t}}\n"));
    let wide = |columns| {
        let header = String::from_iter((0..columns).map(|n| format!(",s{n}")));
        format!("time{header}\n{}", format!("1{}\n", ",1".repeat(columns)).repeat(3))
    };
    let named = |count| String::from_iter((0..count).map(|n| format!("1,s{n},1\n")));
    let cases = [
        ("a manifest of 8 MiB", check, 0, sensors(8 * MIB - 20)),
        ("and a larger one", check, 2, sensors(9 * MIB)),
        ("a manifest of tiny values", check, 2, format!("sensors: [{}]", "a,".repeat(4 * MIB - 9))),
        ("a much-used alias", check, 2, format!("sensors:\n- {{tags: &t {{{tags}}}}}\n{aliases}")),
        ("a manifest of brackets", check, 2, "[".repeat(8 * MIB)),
        ("a row of 131,072 cells", &format!("{replay} --quantity t"), 0, wide(131_071)),
        ("a header of 16 MiB", replay, 2, format!("time{}\n1,1\n", ",a".repeat(8 * MIB - 9))),
        ("a cell of 16 MiB", replay, 2, format!("time,id,t\n1,{},1\n", "a".repeat(16 * MIB - 9))),
        ("a line of 64 MiB", replay, 2, "a".repeat(64 * MIB)),
        ("a million sensors", replay, 0, format!("time,id,t\n{}", named(1_000_000))),
        ("and one more", replay, 2, format!("time,id,t\n{}", named(1_000_001))),
    ];
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("query"), "SELECT * FROM t WHERE value > 1")?;
    // The texts are freed first, since a child's peak starts from our size.
    let mut written = Vec::new();
    for (name, arguments, code, text) in cases {
        std::fs::write(folder.path().join(name), text)?;
        written.push((name, arguments, code));
    }
    for (name, arguments, code) in written {
        std::fs::rename(folder.path().join(name), folder.path().join("file"))?;
        let cost = try_cost_of(capped().current_dir(&folder).args(arguments.split(' ')))?;
        ensure!(cost.code == Some(code), "{name} gave {:?}: {:.999}", cost.code, cost.said);
        println!("  {name}: {:.0} MiB, {:.1} s, exit code {code}", cost.peak_mib, cost.cpu);
    }
    Ok(())
}

/// A capped gateway with its embedded broker.
struct Gateway {
    server: Server,
    folder: TempDir,
    mqtt: u16,
    http: u16,
    at_rest: f64,
}

impl Gateway {
    /// It has one entry, with `more` in it or after it.
    fn start(feed: &str, more: &str) -> Result<Self> {
        let (folder, mqtt, http) = (tempfile::tempdir()?, free_port(), free_port());
        let manifest = format!(
            "node: bench\nhttp: 127.0.0.1:{http}\nbroker: {{listen: '127.0.0.1:{mqtt}'}}
sensors:\n- id: all\n  mqtt: {{topic: in/+, {feed}}}\n{more}"
        );
        std::fs::write(folder.path().join("node.yaml"), manifest)?;
        let server = Server::start(capped().current_dir(&folder).args(["run", "node.yaml"]))?;
        let mut gateway = Self { server, folder, mqtt, http, at_rest: 0.0 };
        wait_until("the gateway is ready", || gateway.is_well())?;
        gateway.at_rest = gateway.server.resident_mib()?;
        Ok(gateway)
    }

    fn plain(more: &str) -> Result<Self> {
        Self::start("id: '{1}', quantity: t", more)
    }

    fn is_well(&self) -> bool {
        ureq::get(format!("http://127.0.0.1:{}/healthz", self.http)).call().is_ok()
    }

    fn status(&self) -> Result<Status> {
        ask(&self.folder.path().join("state"), &Request::Status)
    }

    /// Publishes each message once the broker has the one before.
    fn publish(&self, messages: impl IntoIterator<Item = Publish>) -> Result<()> {
        let mut client = Client::open(self.mqtt, Connect::new("publisher"))?;
        for message in messages {
            client.send(&Packet::Publish(Publish { pkid: 1, ..message }))?;
            client.receive()?;
        }
        std::thread::sleep(Duration::from_secs(7));
        Ok(())
    }

    /// A reading from each of these sensors.
    fn sense(&self, sensors: impl Iterator<Item = usize>) -> Result<()> {
        self.publish(sensors.map(|n| message(&format!("in/s{n}"), "1")))
    }

    fn report(&self, name: &str, most: f64) -> Result<()> {
        let mut dropped = self.status().with_context(|| format!("{name} ended it"))?.dropped;
        dropped.retain(|_, count| *count > 0);
        let (at_rest, now) = (self.at_rest, self.server.resident_mib()?);
        let peak = self.server.peak_mib()?;
        println!("  {name}: {at_rest:.0} MiB before, {peak:.0} at the most, {now:.0} after");
        println!("    dropped: {dropped:?}");
        verdict("  MiB at the most", peak, most);
        Ok(())
    }
}

fn message(topic: &str, payload: &str) -> Publish {
    Publish::new(topic, QoS::AtLeastOnce, payload)
}

fn absent_subscribers() -> Result<()> {
    let gateway = Gateway::plain("queries: {all: SELECT * FROM t}")?;
    for n in 0..50 {
        let connect = Connect { clean_session: false, ..Connect::new(format!("absent{n}")) };
        Client::open(gateway.mqtt, connect)?.subscribe_at("isotherm/#", QoS::AtLeastOnce)?;
    }
    gateway.sense((0..10_000).map(|n| n % 10))?;
    gateway.report("10,000 results for 50 subscribers who left", 100.0)
}

fn retained_messages() -> Result<()> {
    let (gateway, payload) = (Gateway::plain("")?, "a".repeat(MIB));
    let retained = |n| Publish { retain: true, ..message(&format!("kept/{n}"), &payload) };
    gateway.publish((0..1000).map(retained))?;
    gateway.report("1,000 retained messages of 1 MiB", 150.0)
}

fn stalled_readers() -> Result<()> {
    let gateway = Gateway::plain("")?;
    gateway.sense(0..10_000)?;
    let (Access { token, .. }, _) =
        Access::read(&gateway.folder.path().join("state"))?.context("no token")?;
    let mut readers = Vec::new();
    for _ in 0..100 {
        let mut socket = TcpStream::connect(("127.0.0.1", gateway.http))?;
        let head = format!("Host: gateway\r\nAuthorization: Bearer {token}");
        socket.write_all(
            format!("GET /api/v1/sensors HTTP/1.1\r\n{head}\r\n\r\n").repeat(4).as_bytes(),
        )?;
        readers.push(socket);
    }
    let mut slowest = Duration::ZERO;
    for _ in 0..20 {
        let asked = Instant::now();
        ensure!(gateway.is_well(), "it is not well");
        slowest = slowest.max(asked.elapsed());
        std::thread::sleep(Duration::from_millis(500));
    }
    gateway.report("100 clients that ask for 10,000 sensors and do not read", 150.0)?;
    verdict("  seconds to answer /healthz", slowest.as_secs_f64(), 1.0);
    Ok(())
}

fn passing_sensors() -> Result<()> {
    let gateway = Gateway::plain("  silent_after: 2s\nhistory: {age: 10s}")?;
    gateway.sense(0..100_000)?;
    std::thread::sleep(Duration::from_secs(80));
    gateway.report("100,000 ids that are heard once, and leave the history", 100.0)
}

fn messages() -> Result<()> {
    let senml = |record: &'static str| {
        format!("[{{\"bn\":\"a\",\"v\":1}}{}]", filled(MIB - 20, |_| record.into()))
    };
    let json =
        |item: &'static str| format!("{{\"t\":1,\"a\":[0{}]}}", filled(MIB - 20, |_| item.into()));
    let fields = "fields: {t: /t}";
    let cases = [
        ("1 MiB of SenML values", "format: senml, fields: {t: /v}", senml(",{\"v\":1}")),
        ("1 MiB of empty SenML records", "format: senml, fields: {t: /v}", senml(",{}")),
        ("1 MiB of JSON numbers", fields, json(",0")),
        ("1 MiB of JSON objects", fields, json(",{\"a\":0}")),
        (
            "1 MiB of line protocol",
            "format: influx, fields: {t: /t}",
            filled(MIB, |_| "a t=1\n".into()),
        ),
        ("a message past 1 MiB", fields, "1".repeat(MIB + 1)),
    ];
    for (name, feed, payload) in cases {
        let gateway = Gateway::start(feed, "")?;
        gateway.publish([message("in/a", &payload)])?;
        gateway.report(name, 75.0)?;
    }
    Ok(())
}

/// Queries that would each hold every reading, until `query_memory` is used up.
fn windows() -> Result<()> {
    let queries = (0..10).map(|n| {
        format!(
            "  m{n}: SELECT median(t) FROM sensors WINDOW 1 d EVERY 1 h
  p{n}: DETECT PHENOMENA IN t WINDOW 1 d\n"
        )
    });
    let gateway = Gateway::start(
        "format: influx, fields: {t: /t}",
        &format!("queries:\n{}", String::from_iter(queries)),
    )?;
    let start = jiff::Timestamp::now().as_nanosecond() - 3_000_000_000;
    let line = |n: i128| format!("a t={n} {}\n", start + n * 1000);
    let lines =
        (0..300).map(|batch| String::from_iter((batch * 5000..(batch + 1) * 5000).map(line)));
    gateway.publish(
        lines
            .map(|it| message("in/a", &it))
            .inspect(|_| std::thread::sleep(Duration::from_millis(200))),
    )?;
    gateway.report("1,500,000 readings in the windows of 20 queries", CAP_MIB as f64)
}
