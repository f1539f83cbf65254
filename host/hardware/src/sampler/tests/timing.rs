//! Many chips on one bus, and changes of period.

use super::*;

/// 64 chips, each as warm as its number.
fn grid(name: &str, wiring: impl Fn(u8) -> Wiring) -> Rig {
    let (mut rig, driver) = (Rig::new(), driver(name));
    for n in 0..64 {
        rig.attach(&wiring(n), name, n.into());
        rig.add(&wiring(n), &driver);
    }
    rig
}

fn times(rig: &mut Rig, seconds: i64) -> Vec<i64> {
    rig.batches(Span::from_secs(seconds)).into_iter().map(|(millis, _)| millis).collect()
}

#[test]
fn sixty_four_chips_behind_multiplexers_share_one_wait_and_one_batch() {
    let batches = grid("sht3x", |n| muxed(0x44, n)).batches(Span::from_secs(2));
    let shape: Vec<_> = batches.iter().map(|(millis, batch)| (*millis, batch.len())).collect();
    assert_eq!(shape, [(16, 128), (1016, 128)]);
    for sample in batches[1].1.iter().filter(|sample| &*sample.quantity == "temperature") {
        assert_eq!(sample.value.round().abs().to_string(), *sample.sensor);
    }
}

#[test]
fn sixty_four_probes_share_one_conversion() {
    let mut rig = grid("ds18b20", probe);
    let batches = rig.batches(Span::from_secs(2));
    let delivered = |at| batches.iter().filter(|it| it.0 == at).map(|it| it.1.len()).sum::<usize>();
    assert_eq!([750, 1750].map(delivered), [64, 64]);
}

#[test]
fn a_period_can_change_at_any_time_but_not_past_the_drivers_fastest() {
    let (mut rig, chip) = Rig::with("tmp102", 20.0);
    assert_eq!(times(&mut rig, 2), [35, 1000]);
    rig.order(0, |orders| orders.period = Span::from_millis(1));
    assert_eq!(times(&mut rig, 1), [2000, 2250, 2500, 2750]);
    assert_eq!(rig.health(0).period, Span::from_millis(250));
    rig.order(0, |orders| orders.period = Span::from_secs(10));
    assert_eq!(times(&mut rig, 20), [3000, 10_000, 20_000]);
    assert_eq!((chip.reads(), rig.health(0).samples), (9, 9));
}

#[test]
fn a_removed_sensor_stops_and_frees_its_pin() {
    let mut rig = Rig::new();
    rig.add(&pin(27), &driver("gpio-input"));
    assert_eq!(rig.values(1), [0.0]);
    assert_eq!(rig.buses.output(27, false).unwrap_err().reason, "GPIO 27 is already in use");
    rig.order(0, |orders| orders.removed = true);
    rig.sensors.clear();
    assert_eq!(rig.values(3), [0.0; 0]);
    assert!(rig.buses.output(27, false).is_ok());
}

#[test]
fn a_missing_probe_delays_no_other() {
    let (mut rig, _) = Rig::with("ds18b20", 20.0);
    rig.add(&probe(2), &driver("ds18b20"));
    assert_eq!(times(&mut rig, 4), [750, 1750, 2750, 3750]);
}
