//! `isotherm sensor scan`: prints a manifest entry for each chip on this machine's buses.

mod modbus;

use std::io::{self, Write};

use isotherm_hardware::{Buses, Found, I2cWiring, Identity, Wiring};
use serde_json::{Value, json};

use crate::failure::Outcome;
use crate::format::Format;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The I2C bus to search, with its multiplexers (repeatable)
    #[arg(long = "bus", value_name = "N", default_value = "1")]
    buses: Vec<u8>,
    /// How to print what is found; `table` is YAML for the manifest
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    modbus: modbus::Args,
}

impl Args {
    pub(crate) fn run(mut self) -> Outcome {
        if let Some(device) = self.modbus.device()? {
            return modbus::run(device, self.format);
        }
        self.buses.sort_unstable();
        self.buses.dedup();
        let scan = Buses::real().scan(&self.buses);
        for fault in &scan.faults {
            eprintln!("Not searched: {fault}");
        }
        let out = &mut io::stdout().lock();
        match self.format {
            Format::Json => writeln!(out, "{:#}", Value::from_iter(scan.found.iter().map(json)))?,
            Format::Table if scan.found.is_empty() => eprintln!("No chips were found."),
            Format::Table => write_entries(out, &scan.found)?,
        }
        Ok(())
    }
}

fn json(Found { wiring, identity }: &Found) -> Value {
    let (identity, driver) = match *identity {
        Identity::Certain(driver) => ("certain", Some(driver)),
        Identity::Likely(driver) => ("likely", Some(driver)),
        Identity::Kernel => ("kernel", None),
        Identity::Unknown => ("unknown", None),
    };
    let id = driver.map(|driver| id(wiring, driver));
    let mut chip = json!({"id": id, "driver": driver, "identity": identity});
    match wiring {
        Wiring::I2c(wiring) => chip["i2c"] = json!(wiring),
        Wiring::W1(wiring) => chip["w1"] = json!(wiring),
        Wiring::Gpio(wiring) => chip["gpio"] = json!(wiring),
        Wiring::None => {}
    }
    chip
}

/// What no driver can be given to becomes a comment, so that the output can be pasted whole.
fn write_entries(out: &mut impl Write, found: &[Found]) -> io::Result<()> {
    writeln!(out, "sensors:")?;
    for Found { wiring, identity } in found {
        match identity {
            Identity::Certain(driver) => write_entry(out, wiring, driver, "")?,
            Identity::Likely(driver) => {
                write_entry(out, wiring, driver, "  # a guess: this chip has no id")?;
            }
            Identity::Kernel => writeln!(out, "  # {wiring} belongs to a kernel driver")?,
            Identity::Unknown => {
                writeln!(out, "  # {wiring} answers, but no standard driver fits")?
            }
        }
    }
    Ok(())
}

fn write_entry(
    out: &mut impl Write,
    wiring: &Wiring,
    driver: &str,
    remark: &str,
) -> io::Result<()> {
    writeln!(out, "  - id: {}", id(wiring, driver))?;
    writeln!(out, "    driver: {driver}{remark}")?;
    if *wiring != Wiring::None {
        writeln!(out, "    {wiring}")?;
    }
    writeln!(out, "    every: 10s")
}

/// Made from the wiring, so that it is unique and the same in every scan.
fn id(wiring: &Wiring, driver: &str) -> String {
    match wiring {
        Wiring::I2c(I2cWiring { bus, address, mux }) => {
            let channel = mux.map(|mux| format!("-{:02x}-{}", mux.address, mux.channel));
            format!("{driver}-{bus}{}-{address:02x}", channel.unwrap_or_default())
        }
        Wiring::W1(device) => device.id().to_owned(),
        Wiring::Gpio(input) => format!("pin-{}", input.pin),
        Wiring::None => "cpu".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use isotherm_hardware::Mux;

    use super::*;

    fn found() -> [Found; 5] {
        let i2c = |address, mux| Wiring::I2c(I2cWiring { bus: 1, address, mux });
        let found = [
            (i2c(0x3c, None), Identity::Unknown),
            (i2c(0x68, None), Identity::Kernel),
            (i2c(0x48, Some(Mux { address: 0x70, channel: 3 })), Identity::Likely("tmp102")),
            (Wiring::W1("28-0316a2797bff".parse().unwrap()), Identity::Certain("ds18b20")),
            (Wiring::None, Identity::Certain("cpu-thermal")),
        ];
        found.map(|(wiring, identity)| Found { wiring, identity })
    }

    #[test]
    fn json_spells_wiring_as_a_manifest_does() {
        let expected = json!([
            {"id": null, "driver": null, "identity": "unknown", "i2c": {"bus": 1, "address": 60}},
            {"id": null, "driver": null, "identity": "kernel", "i2c": {"bus": 1, "address": 104}},
            {"id": "tmp102-1-70-3-48", "driver": "tmp102", "identity": "likely",
             "i2c": {"bus": 1, "address": 72, "mux": {"address": 112, "channel": 3}}},
            {"id": "28-0316a2797bff", "driver": "ds18b20", "identity": "certain",
             "w1": "28-0316a2797bff"},
            {"id": "cpu", "driver": "cpu-thermal", "identity": "certain"},
        ]);
        assert_eq!(Value::from_iter(found().iter().map(json)), expected);
    }

    #[test]
    fn entries_are_ready_to_paste() {
        let mut out = Vec::new();
        write_entries(&mut out, &found()).unwrap();
        let expected = "\
sensors:
  # i2c: {bus: 1, address: 0x3c} answers, but no standard driver fits
  # i2c: {bus: 1, address: 0x68} belongs to a kernel driver
  - id: tmp102-1-70-3-48
    driver: tmp102  # a guess: this chip has no id
    i2c: {bus: 1, address: 0x48, mux: {address: 0x70, channel: 3}}
    every: 10s
  - id: 28-0316a2797bff
    driver: ds18b20
    w1: 28-0316a2797bff
    every: 10s
  - id: cpu
    driver: cpu-thermal
    every: 10s
";
        assert_eq!(String::from_utf8(out).unwrap(), expected);
    }
}
