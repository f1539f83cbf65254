//! What must hold of the Debian package, under systemd and udev on the emulated Pi.

use anyhow::{Result, ensure};

use super::checks::{eventually, lists, passed};
use super::machine::Machine;

const MANIFEST: &str = "/etc/isotherm/node.yaml";
/// By its path, or BusyBox would run its own. The guest has no record of what is installed.
const INSTALL: &str = "/usr/bin/dpkg --force-depends --install /opt/isotherm.deb";
const W1_MASTER: &str = "/sys/bus/w1/devices/w1_bus_master1";
const W1_PROBE: &str = "28-0316a2797bff";

pub(super) fn check(pi: &mut Machine) -> Result<()> {
    pi.hand_over_to_systemd()?;
    pi.run(INSTALL)?;
    pi.run("systemctl enable --now isotherm || ! journalctl -u isotherm | cat")?;
    pi.run("isotherm query list | grep hot")?;
    pi.run("test $(stat -c %U /var/lib/isotherm/isotherm.db) = isotherm")?;
    passed("the package installs, and its service starts as its own user");

    pi.set_temperature(-7.5)?;
    add_sensor(pi, "{id: probe, driver: lm75, i2c: {address: 0x48}}")?;
    eventually(pi, "after a reload it reads the I2C bus", |pi| {
        lists(pi, "sensor", |it| it == -7.5)
    })?;
    converts_in_bulk(pi)?;

    pi.run("isotherm query add kept 'SELECT * FROM temperature'")?;
    is_watched(pi)?;
    upgrades(pi)?;
    is_purged(pi)
}

fn add_sensor(pi: &mut Machine, entry: &str) -> Result<()> {
    pi.run(&format!("sed -i '/^sensors:/a\\  - {entry}' {MANIFEST}"))?;
    pi.run("systemctl reload isotherm").map(drop)
}

/// QEMU has no 1-Wire chip, so the kernel is told of a probe that never answers.
fn converts_in_bulk(pi: &mut Machine) -> Result<()> {
    pi.run("insmod /opt/wire.ko search_count=0")?;
    pi.run("insmod /opt/w1_therm.ko && insmod /opt/w1-gpio.ko")?;
    pi.run(&format!("echo {W1_PROBE} > {W1_MASTER}/w1_master_add"))?;
    eventually(pi, "udev opens `therm_bulk_read` to its group", |pi| {
        let owner = pi.run(&format!("stat -c '%G %a' {W1_MASTER}/therm_bulk_read"))?;
        Ok(owner.trim() == "gpio 664")
    })?;
    add_sensor(pi, &format!("{{id: mute, driver: ds18b20, w1: {W1_PROBE}}}"))?;
    eventually(pi, "a probe that does not answer is unhealthy", |pi| {
        Ok(pi.attempt("isotherm sensor list | grep 'mute.*unhealthy'")?.0)
    })?;
    let log = pi.run("journalctl -u isotherm | cat")?;
    ensure!(log.contains("reloaded") && !log.contains("therm_bulk_read"), "it logged:\n{log}");
    passed("the service may start a bulk conversion");
    Ok(())
}

fn is_watched(pi: &mut Machine) -> Result<()> {
    let fed = property(pi, "WatchdogTimestampMonotonic")?;
    eventually(pi, "it feeds the watchdog", |pi| {
        Ok(property(pi, "WatchdogTimestampMonotonic")? != fed)
    })?;
    ensure!(property(pi, "NRestarts")? == "0", "the service has failed");
    pi.run("systemctl kill --signal=STOP isotherm")?;
    eventually(pi, "it is restarted when it hangs", |pi| {
        Ok(property(pi, "NRestarts")? == "1" && property(pi, "ActiveState")? == "active")
    })
}

fn upgrades(pi: &mut Machine) -> Result<()> {
    let before = property(pi, "MainPID")?;
    pi.run(INSTALL)?;
    ensure!(property(pi, "MainPID")? != before, "an upgrade left the old gateway running");
    pi.set_temperature(3.5)?;
    eventually(pi, "an upgrade keeps the manifest and the state", |pi| {
        Ok(lists(pi, "sensor", |it| it == 3.5)? && lists(pi, "query", |it| it == "kept")?)
    })
}

fn is_purged(pi: &mut Machine) -> Result<()> {
    let said = pi.run("/usr/bin/dpkg --purge isotherm")?;
    ensure!(said.contains("state is kept"), "a purge said:\n{said}");
    pi.run("! pidof isotherm && test ! -e /etc/isotherm && test -s /var/lib/isotherm/isotherm.db")?;
    passed("a purge stops the service, and keeps its state");
    Ok(())
}

fn property(pi: &mut Machine, name: &str) -> Result<String> {
    Ok(pi.run(&format!("systemctl show --value -p {name} isotherm | cat"))?.trim().to_owned())
}
