//! Faults never become readings, say what to do, and heal by themselves.

use std::fs;

use super::*;

/// The fault that `cause` brings to a working sensor, which must recover after `mend`.
#[track_caller]
fn outage(name: &str, cause: impl Fn(&Rig, &Chip), mend: impl Fn(&Rig, &Chip)) -> Fault {
    let (mut rig, chip) = Rig::with(name, 20.0);
    let before = rig.values(1);
    assert_eq!(rig.health(0).state, State::Healthy);

    cause(&rig, &chip);
    let fault = rig.fault();
    assert!(fault.hint.is_some(), "{fault} has no hint");
    assert_eq!(rig.health(0).faults.into_keys().collect::<Vec<_>>(), [fault.cause]);

    mend(&rig, &chip);
    assert!(rig.values(10).starts_with(&before), "{name} did not recover");
    assert_eq!((rig.health(0).state, rig.health(0).fault), (State::Healthy, None));
    fault
}

#[track_caller]
fn chip_outage(name: &str, trouble: Trouble) -> Fault {
    outage(name, |_, chip| chip.inject(trouble.clone()), |_, chip| chip.mend())
}

#[track_caller]
fn bus_outage(state: BusState) -> Fault {
    let set = |state| move |rig: &Rig, _: &Chip| rig.simulation.set_bus(1, state);
    outage("tmp102", set(state), set(BusState::Working))
}

#[test]
fn a_bad_crc_is_no_reading() {
    for name in ["sht3x", "mlx90614", "ds18b20"] {
        assert_eq!(chip_outage(name, Trouble::Corrupt).cause, Cause::Checksum);
    }
}

#[test]
fn the_value_of_a_chip_that_lost_power_is_no_reading() {
    for name in ["ds18b20", "bme280", "amg8833"] {
        assert_eq!(chip_outage(name, Trouble::BrownOut).cause, Cause::NotMeasured);
    }
}

#[test]
fn a_chip_that_does_not_acknowledge_is_absent() {
    for name in ["tmp102", "lm75", "mcp9808", "sht3x", "bme280", "mlx90614", "amg8833"] {
        assert_eq!(chip_outage(name, Trouble::Unplugged).cause, Cause::Absent);
    }
    assert_eq!(chip_outage("lm75", Trouble::Unplugged).reason, "no chip answers at 0x48 on bus 1");
}

#[test]
fn a_probe_that_vanishes_is_absent() {
    let fault = chip_outage("ds18b20", Trouble::Unplugged);
    assert_eq!(fault.reason, "28-000000000001 is not on the 1-Wire bus");
}

#[test]
fn a_bus_says_why_it_cannot_be_used() {
    assert_eq!(bus_outage(BusState::Stuck).cause, Cause::StuckBus);
    assert_eq!(
        bus_outage(BusState::Off).to_string(),
        "/dev/i2c-1 does not exist: I2C is off: enable it in raspi-config"
    );
    assert!(bus_outage(BusState::Forbidden).hint.unwrap().contains("group `i2c`"));
}

#[test]
fn a_sensor_is_declared_although_its_bus_is_missing() {
    let mut rig = Rig::new();
    rig.add(&i2c(0x44), &driver("sht3x"));
    assert_eq!(rig.fault().cause, Cause::NoBus);
    assert_eq!(rig.declared()[0].quantities, ["temperature".into(), "humidity".into()]);
}

#[test]
fn another_chip_at_the_address_is_told_apart() {
    for name in ["tmp102", "mcp9808", "bme280"] {
        let mut rig = Rig::new();
        rig.attach(&i2c(0x48), "lm75", 20.0);
        rig.add(&i2c(0x48), &driver(name));
        assert_eq!(rig.fault().cause, Cause::WrongChip, "{name}");
    }
}

#[test]
fn a_missing_multiplexer_is_named_and_stops_no_other_chip() {
    let mut rig = Rig::new();
    rig.attach(&muxed(0x48, 0), "tmp102", 21.0);
    rig.add(&muxed(0x48, 8), &driver("tmp102"));
    rig.add(&muxed(0x48, 0), &driver("tmp102"));
    assert_eq!(rig.values(100), [21.0; 100]);
    let health = rig.health(0);
    assert_eq!(health.fault.unwrap().reason, "no multiplexer answers at 0x71 on bus 1");
    assert_eq!(health.faults[&Cause::Absent], 8, "at 0, 1, 3, 7, 15, 31, 61 and 91 s");
}

#[test]
fn a_channel_left_connected_by_an_earlier_process_mixes_into_no_reading() {
    let mut rig = Rig::new();
    for (channel, celsius) in [(0, 21.0), (8, 10.0)] {
        rig.attach(&muxed(0x48, channel), "lm75", celsius);
    }
    rig.buses.board().hold_i2c(1).unwrap().transfer(0x71, &[1], &mut []).unwrap();
    rig.add(&muxed(0x48, 0), &driver("lm75"));
    rig.add(&muxed(0x48, 8), &rogue("none", 0, 0));
    assert_eq!(rig.values(1), [1.0, 21.0]);
}

#[test]
fn a_driver_that_crashes_is_replaced_and_its_last_words_are_kept() {
    let mut rig = Rig::new();
    rig.add(&i2c(0x48), &rogue("panic", 0, 2));
    assert_eq!(rig.values(3), [1.0; 2]);
    assert!(rig.health(0).fault.unwrap().reason.contains("on purpose"));
    assert_eq!(rig.values(2), [1.0; 2]);
    assert!(rig.health(0).log[0].contains("on purpose"));
}

#[test]
fn real_files_are_read_under_the_given_root() {
    let (mut rig, root) = (Rig::new(), tempfile::tempdir().unwrap());
    let write = |path: &str, text: &str| {
        fs::create_dir_all(root.path().join(path).parent().unwrap()).unwrap();
        fs::write(root.path().join(path), text).unwrap();
    };
    rig.buses = Buses::with_sysfs(root.path());
    rig.add(&probe(1), &driver("ds18b20"));
    rig.add(&Wiring::None, &driver("cpu-thermal"));
    assert_eq!(rig.fault().hint.unwrap(), "1-Wire is off: enable it in raspi-config");

    let trigger = "bus/w1/devices/w1_bus_master1/therm_bulk_read";
    write(trigger, "");
    write("bus/w1/devices/28-000000000001/w1_slave", "5e ff 4b 46 7f ff 02 10 b6 : crc=b6 YES\n");
    write("class/thermal/thermal_zone0/temp", "48312\n");
    assert_eq!(rig.values(2)[..2], [-10.125, 48.312]);
    assert_eq!(fs::read_to_string(root.path().join(trigger)).unwrap(), "trigger\n");

    write("class/thermal/thermal_zone0/temp", "");
    assert_eq!(rig.values(1), [-10.125]);
    assert_eq!(rig.health(1).fault.unwrap().cause, Cause::Implausible);
}
