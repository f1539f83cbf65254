//! What must hold on the emulated Pi.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::Value;

use super::machine::{Machine, PATIENCE};

const HEATER: u8 = 17;
const DOOR: u8 = 27;
/// The registers that set and clear pins 0 to 31. Under QEMU they move inputs too.
const SET_PINS: u32 = 0x3f20_001c;
const CLEAR_PINS: u32 = 0x3f20_0028;
const I2C_DRIVER: &str = "/sys/bus/platform/drivers/i2c-bcm2835";
const I2C_CONTROLLER: &str = "3f804000.i2c";
const SHOW_TROUBLE: &str =
    "tail -n 40 /tmp/node.log || journalctl -n 40 | cat; isotherm sensor list";

/// The heater is active low, so that its safe level is not the one that the pin has from reset.
const MANIFEST: &str = "\
node: pi
data: ./state
http: 127.0.0.1:8080
sensors:
  - {id: probe, driver: lm75, i2c: {bus: 1, address: 0x48}, every: 1s}
  - {id: door, driver: gpio-input, gpio: {pin: 27}, every: 1s}
queries:
  door: SELECT * FROM contact
  frost:
    sql: SELECT * FROM temperature WHERE value < 2 WINDOW 5 s
    outputs:
      - gpio: {pin: 17, active_low: true}
";

/// Checks the emulation with BusyBox alone, so that a later failure is the product's.
pub(super) fn board(pi: &mut Machine) -> Result<()> {
    pi.set_temperature(-10.5)?;
    let bytes = pi.run("i2ctransfer -y 1 w1@0x48 0 r2")?;
    ensure!(bytes.trim() == "0xf5 0x80", "at -10.5 °C the TMP105 read {bytes}");
    passed("the TMP105 reads what is set from outside");

    for high in [true, false] {
        force_pin(pi, DOOR, high)?;
        ensure!(pi.pin_is_high(DOOR)? == high, "a pin's level is not seen from outside");
    }
    passed("pins can be seen from outside");

    switch_i2c(pi, "unbind")?;
    pi.run("test ! -e /dev/i2c-1")?;
    switch_i2c(pi, "bind")?;
    pi.run("test -e /dev/i2c-1")?;
    passed("the I2C bus can be taken away and brought back");
    Ok(())
}

/// Runs the tarball's binary as root, since only root can reach the pins under this kernel.
pub(super) fn gateway(pi: &mut Machine) -> Result<()> {
    pi.run("mkdir -p /usr/local")?;
    pi.run("tar -xzf /opt/isotherm.tar.gz -C /usr/local --strip-components=1")?;
    pi.set_temperature(21.5)?;
    let found = pi.run("isotherm sensor scan")?;
    ensure!(found.contains("driver: lm75") && found.contains("0x48"), "the scan printed:\n{found}");
    passed("`sensor scan` finds the chip");

    start(pi)?;
    follows_the_temperature(pi)?;
    reads_a_pin(pi)?;
    outlives_its_bus(pi)?;

    pi.set_temperature(-0.5)?;
    eventually(pi, "the pin goes on again", |pi| Ok(!pi.pin_is_high(HEATER)?))?;
    pi.run("kill $node && wait $node")?;
    ensure!(pi.pin_is_high(HEATER)?, "the gateway left its pin on");
    passed("the pin is left off when the gateway stops");
    pi.run("rm -r /usr/local /tmp/node.log").map(drop)
}

fn start(pi: &mut Machine) -> Result<()> {
    pi.write("/tmp/node.yaml", MANIFEST)?;
    pi.run("export HOME=/tmp ISOTHERM_URL=http://127.0.0.1:8080")?;
    pi.run("export ISOTHERM_TOKEN=$(head -c 32 /dev/urandom | sha256sum | cut -c 1-64)")?;
    pi.run("isotherm run /tmp/node.yaml > /tmp/node.log 2>&1 & node=$!")?;
    eventually(pi, "the gateway runs", |pi| {
        pi.run("kill -0 $node || ! cat /tmp/node.log")?;
        Ok(pi.attempt("wget -q -O /dev/null $ISOTHERM_URL/healthz")?.0)
    })?;
    for query in ["door", "frost"] {
        let files = format!("> /tmp/{query} 2> /tmp/{query}.log");
        pi.run(&format!("isotherm query watch {query} --format jsonl {files} & true"))?;
        pi.run(&format!("until test -s /tmp/{query}.log; do sleep 1; done"))?;
    }
    Ok(())
}

fn follows_the_temperature(pi: &mut Machine) -> Result<()> {
    eventually(pi, "`lm75` reads 21.5 °C", |pi| lists(pi, "sensor", |it| it == 21.5))?;
    ensure!(pi.pin_is_high(HEATER)?, "the pin is on before any frost");
    ensure!(pi.run("cat /tmp/frost")?.is_empty(), "the query fired before any frost");

    pi.set_temperature(-10.5)?;
    eventually(pi, "`lm75` reads -10.5 °C", |pi| lists(pi, "sensor", |it| it == -10.5))?;
    eventually(pi, "the query gives that reading", |pi| last_result_is(pi, "frost", -10.5))?;
    eventually(pi, "the query is active", |pi| lists(pi, "query", |it| it == "active"))?;
    eventually(pi, "the pin goes on", |pi| Ok(!pi.pin_is_high(HEATER)?))?;

    pi.set_temperature(30.0)?;
    eventually(pi, "`lm75` reads 30 °C", |pi| lists(pi, "sensor", |it| it == 30.0))?;
    eventually(pi, "the pin goes off", |pi| pi.pin_is_high(HEATER))
}

fn reads_a_pin(pi: &mut Machine) -> Result<()> {
    for (high, value) in [(true, 0.0), (false, 1.0)] {
        force_pin(pi, DOOR, high)?;
        eventually(pi, &format!("`gpio-input` reads {value}"), |pi| {
            last_result_is(pi, "door", value)
        })?;
    }
    Ok(())
}

fn outlives_its_bus(pi: &mut Machine) -> Result<()> {
    let is_hint = |it: &Value| it.as_str().is_some_and(|text| text.contains("I2C is off"));
    switch_i2c(pi, "unbind")?;
    eventually(pi, "a missing bus shows with its hint", |pi| lists(pi, "sensor", is_hint))?;
    pi.set_temperature(12.5)?;
    switch_i2c(pi, "bind")?;
    eventually(pi, "the sensor recovers", |pi| lists(pi, "sensor", |it| it == 12.5))
}

fn switch_i2c(pi: &mut Machine, action: &str) -> Result<()> {
    pi.run(&format!("echo {I2C_CONTROLLER} > {I2C_DRIVER}/{action}")).map(drop)
}

fn force_pin(pi: &mut Machine, pin: u8, high: bool) -> Result<()> {
    let register = if high { SET_PINS } else { CLEAR_PINS };
    pi.run(&format!("devmem {register:#x} 32 {}", 1_u32 << pin)).map(drop)
}

/// Whether a value that is `wanted` is anywhere in a listing.
pub(super) fn lists(pi: &mut Machine, what: &str, wanted: impl Fn(&Value) -> bool) -> Result<bool> {
    let listing =
        pi.run(&format!("isotherm {what} list --format json > /tmp/list && cat /tmp/list"))?;
    let mut pending: Vec<Value> = vec![serde_json::from_str(&listing)?];
    while let Some(value) = pending.pop() {
        match value {
            Value::Array(items) => pending.extend(items),
            Value::Object(fields) => pending.extend(fields.into_values()),
            // A count of 30 is not a temperature of 30.0.
            Value::Number(number) if !number.is_f64() => {}
            leaf if wanted(&leaf) => return Ok(true),
            _ => {}
        }
    }
    Ok(false)
}

fn last_result_is(pi: &mut Machine, query: &str, value: f64) -> Result<bool> {
    let line = pi.run(&format!("tail -n 1 /tmp/{query}"))?;
    Ok(serde_json::from_str::<Value>(&line).is_ok_and(|result| result["value"] == value))
}

pub(super) fn eventually(
    pi: &mut Machine,
    what: &str,
    mut holds: impl FnMut(&mut Machine) -> Result<bool>,
) -> Result<()> {
    let deadline = Instant::now() + PATIENCE;
    while !holds(pi)? {
        if Instant::now() > deadline {
            let (_, seen) = pi.attempt(SHOW_TROUBLE)?;
            bail!("it never happened that {what}:\n{seen}");
        }
        std::thread::sleep(Duration::from_millis(500));
    }
    passed(what);
    Ok(())
}

pub(super) fn passed(what: &str) {
    eprintln!("{:>12} {what}", "Passed");
}
