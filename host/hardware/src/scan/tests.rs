//! Scans of simulated gateways.

use std::fs;

use super::Identity::{Certain, Likely, Unknown};
use super::*;
use crate::Cause;
use crate::simulation::{BusState, Simulation, Trouble};

fn i2c(address: u8, behind: Option<(u8, u8)>) -> Wiring {
    let mux = behind.map(|(address, channel)| Mux { address, channel });
    Wiring::I2c(I2cWiring { bus: 1, address, mux })
}

#[test]
fn every_chip_is_found_once_and_told_apart() {
    let chips = [
        (i2c(0x18, None), "mcp9808", Certain("mcp9808")),
        (i2c(0x3c, None), "lm75", Unknown),
        (i2c(0x44, None), "sht3x", Certain("sht3x")),
        (i2c(0x4f, None), "lm75", Likely("lm75")),
        (i2c(0x5a, None), "mlx90614", Certain("mlx90614")),
        (i2c(0x69, None), "amg8833", Likely("amg8833")),
        (i2c(0x76, None), "bmp280", Certain("bme280")),
        (i2c(0x48, Some((0x70, 0))), "tmp102", Likely("tmp102")),
        (i2c(0x48, Some((0x70, 7))), "lm75", Likely("lm75")),
        (i2c(0x48, Some((0x77, 1))), "tmp102", Likely("tmp102")),
        (Wiring::W1("28-0316a2797bff".parse().unwrap()), "ds18b20", Certain("ds18b20")),
        (Wiring::None, "cpu-thermal", Certain("cpu-thermal")),
    ];
    let simulation = Simulation::new();
    for (wiring, name, _) in &chips {
        simulation.attach(wiring, name, |_| 20.0).unwrap();
    }
    let found = chips.map(|(wiring, _, identity)| Found { wiring, identity }).into();
    assert_eq!(simulation.buses().scan(&[1]), Scan { found, faults: Vec::new() });
}

#[test]
fn converters_that_take_any_byte_for_their_settings_are_only_listened_to() {
    for (converter, address, sends) in [
        ("a PCF8591 on one input", 0x48, [0x61, 0x62, 0x61, 0x62, 0x61, 0x62, 0x61, 0x62]),
        ("a PCF8591 at full scale", 0x48, [0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff]),
        ("a PCF8591 on four inputs", 0x4f, [0x19, 0x00, 0xff, 0xff, 0x19, 0x00, 0xff, 0xff]),
        ("an MCP342x from power-on", 0x68, [0x01, 0x23, 0x90, 0x90, 0x90, 0x90, 0x10, 0x10]),
        (
            "an MCP342x after one shot of 18 bits",
            0x69,
            [0, 0x12, 0x34, 0x8c, 0x8c, 0x8c, 0x8c, 0x8c],
        ),
    ] {
        let simulation = Simulation::new();
        let chip = simulation.attach(&i2c(address, None), "lm75", |_| 20.0).unwrap();
        chip.inject(Trouble::Answers(vec![(0, sends.into())]));
        let found = simulation.buses().scan(&[1]).found;
        assert_eq!((found[0].identity, chip.writes()), (Unknown, 0), "{converter}");
    }
}

#[test]
fn a_bus_that_cannot_be_searched_is_reported_and_the_rest_are_searched() {
    let simulation = Simulation::new();
    simulation.set_bus(3, BusState::Stuck);
    simulation.attach(&i2c(0x18, None), "mcp9808", |_| 20.0).unwrap();
    let scan = simulation.buses().scan(&[0, 3, 1]);
    let causes: Vec<_> = scan.faults.iter().map(|fault| fault.cause).collect();
    assert_eq!((causes, scan.found.len()), (vec![Cause::NoBus, Cause::StuckBus, Cause::NoBus], 1));
}

#[test]
fn ghosts_on_the_1_wire_bus_are_left_out() {
    let root = tempfile::tempdir().unwrap();
    for name in ["00-800000000000", "01-0000000000aa", "28-0316a2797bff", "w1_bus_master1"] {
        fs::create_dir_all(root.path().join("bus/w1/devices").join(name)).unwrap();
    }
    let found = Buses::with_sysfs(root.path()).scan(&[]).found;
    let identities: Vec<_> = found.iter().map(|found| found.identity).collect();
    assert_eq!(identities, [Unknown, Certain("ds18b20")]);
}
