//! A driver gets its own device and nothing else, and its answers are checked.

use super::*;

/// A driver on `wiring`, beside a chip at 0x48.
fn rig(wiring: &Wiring, driver: &Binding) -> Rig {
    let mut rig = Rig::new();
    rig.attach(&i2c(0x48), "tmp102", 20.0);
    rig.add(wiring, driver);
    rig
}

#[track_caller]
fn denial(wiring: &Wiring, driver: &Binding) -> String {
    let fault = rig(wiring, driver).fault();
    assert_eq!(fault.cause, Cause::Denied);
    fault.reason
}

#[test]
fn an_address_that_was_not_granted_is_refused() {
    let mut rig = rig(&i2c(0x48), &rogue("address", 0x49, 0));
    let neighbour = rig.attach(&i2c(0x49), "tmp102", 20.0);
    assert_eq!(rig.fault().reason, "the driver reached for address 0x49, but was granted 0x48");
    assert_eq!(neighbour.reads(), 0);
    assert_eq!(self::rig(&i2c(0x48), &rogue("address", 0x48, 0)).values(1), [1.0]);
}

#[test]
fn a_driver_cannot_reach_its_own_multiplexer() {
    assert!(denial(&muxed(0x49, 0), &rogue("address", 0x70, 0)).contains("0x70"));
}

#[test]
fn a_pin_that_was_not_granted_is_refused() {
    let reason = denial(&pin(27), &rogue("pin", 17, 0));
    assert_eq!(reason, "the driver reached for pin 17, but was granted 27");
    assert_eq!(rig(&pin(27), &rogue("pin", 27, 0)).values(1), [1.0]);
}

#[test]
fn a_capability_must_be_both_asked_for_and_granted() {
    assert!(denial(&probe(1), &rogue("w1", 0, 0)).ends_with("does not ask for `w1`"));
    assert!(denial(&Wiring::None, &rogue("thermal", 0, 0)).ends_with("not ask for `thermal`"));
    assert!(denial(&pin(27), &rogue("address", 0x48, 0)).contains("needs `i2c`"));
    assert!(denial(&i2c(0x48), &rogue("pin", 27, 0)).contains("needs `gpio`"));
    assert!(denial(&i2c(0x48), &driver("cpu-thermal")).contains("needs `thermal`"));
    assert!(denial(&Wiring::None, &driver("ds18b20")).contains("needs `w1`"));
}

#[test]
fn wiring_of_the_wrong_kind_is_found_before_a_driver_runs() {
    assert_eq!(i2c(0x48).suits(&driver("tmp102")), Ok(()));
    assert_eq!(Wiring::None.suits(&driver("cpu-thermal")), Ok(()));
    let hint = Wiring::None.suits(&driver("tmp102")).unwrap_err().hint.unwrap();
    assert_eq!(hint, "wire it as in `i2c: {bus: 1, address: 0x48}`, with its own address");
}

#[test]
fn a_driver_has_no_device_while_it_starts() {
    let fault = rig(&i2c(0x48), &rogue("transfer-at-start", 0x48, 0)).fault();
    assert!(fault.reason.contains("only in `advance`"), "{fault}");
}

#[test]
fn limits_allow_just_so_much() {
    for (deed, most) in [("read", 4096), ("insist", 256), ("sensors", 4096)] {
        let just_over = rig(&i2c(0x48), &rogue(deed, most + 1, 0)).fault();
        assert!(just_over.reason.contains(&most.to_string()), "{just_over}");
        let mut just_under = rig(&i2c(0x48), &rogue(deed, most, 0));
        assert_eq!(just_under.health(0).fault, None);
        assert!(deed == "sensors" || just_under.values(1) == [1.0]);
    }
}

#[test]
fn a_sample_cannot_wait_for_ever() {
    let mut patient = rig(&i2c(0x48), &rogue("wait", 60_000, 0));
    patient.samples(60);
    assert_eq!(patient.health(0).state, State::Starting);
    for millis in [0, 60_001] {
        assert_eq!(rig(&i2c(0x48), &rogue("wait", millis, 0)).fault().cause, Cause::Driver);
    }
}

#[test]
fn nonsense_is_a_fault() {
    for deed in ["twins", "odd-name", "nowhere", "extra-value", "spin"] {
        assert_eq!(rig(&i2c(0x48), &rogue(deed, 0, 0)).fault().cause, Cause::Driver, "{deed}");
    }
    assert_eq!(rig(&i2c(0x48), &rogue("nan", 0, 0)).fault().cause, Cause::Implausible);
    assert_eq!(rig(&i2c(0x48), &rogue("fault", 0, 0)).fault().reason, "out of [2J order");
}

#[test]
fn a_driver_that_insists_on_a_stuck_bus_costs_one_timeout() {
    let mut rig = rig(&i2c(0x48), &rogue("insist", 200, 0));
    rig.simulation.set_bus(1, BusState::Stuck);
    rig.samples(1);
    assert_eq!(rig.clock.now(), Time::from_secs(1));
}
