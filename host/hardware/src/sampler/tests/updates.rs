//! A sensor's driver changes while it runs. The chip is at 20 °C, and the rogue driver reads 1.

use super::station::PROBATION;
use super::*;

fn updated(to: &Binding) -> (Rig, Chip) {
    let (mut rig, chip) = Rig::with("tmp102", 20.0);
    assert_eq!(rig.values(2), [20.0; 2]);
    rig.update(0, to);
    (rig, chip)
}

fn undone(rig: &Rig) -> Vec<&Binding> {
    let undone = rig.news.iter().filter_map(|event| match event {
        Event::UpdateUndone { driver, .. } => Some(driver),
        _ => None,
    });
    undone.collect()
}

#[test]
fn a_new_driver_takes_the_very_next_sample() {
    let (mut rig, _) = updated(&rogue("none", 0, 0));
    assert_eq!(rig.values(3), [1.0; 3]);
    assert!(rig.health(0).driver.unwrap().starts_with("rogue-driver@1.0.0"));
}

#[test]
fn an_update_during_a_conversion_waits_for_its_end() {
    let (mut rig, _) = Rig::with("lm75", 20.0);
    assert_eq!(rig.batches(Span::from_millis(100)), []);
    rig.update(0, &rogue("none", 0, 0));
    assert_eq!(rig.values(2), [20.0, 1.0, 1.0]);
}

#[test]
fn the_old_driver_takes_the_sample_that_a_new_one_fails_and_stays() {
    for deed in ["panic", "fault", "nan", "address"] {
        let new = rogue(deed, 0x49, 2);
        let (mut rig, _) = updated(&new);
        assert_eq!(rig.values(5), [1.0, 1.0, 20.0, 20.0, 20.0], "{deed}");
        let health = rig.health(0);
        assert_eq!((health.state, health.driver.unwrap()), (State::Healthy, "tmp102@1.0.0".into()));
        assert!(health.undone.is_some());
        assert_eq!(undone(&rig), [&new]);
    }
}

#[test]
fn a_new_driver_that_will_not_start_changes_nothing() {
    let new = rogue("twins", 0, 0);
    let (mut rig, _) = updated(&new);
    assert_eq!(rig.values(2), [20.0; 2]);
    assert_eq!(undone(&rig), [&new]);
}

#[test]
fn a_missing_chip_is_not_blamed_on_the_update() {
    let (mut rig, chip) = updated(&rogue("address", 0x48, 0));
    chip.inject(Trouble::Unplugged);
    assert_eq!(rig.fault().cause, Cause::Absent);
    chip.mend();
    assert_eq!(rig.values(5)[..2], [1.0; 2]);
    assert!(undone(&rig).is_empty());
}

#[test]
fn probation_ends() {
    let (mut rig, _) = updated(&rogue("panic", 0, PROBATION - 1));
    assert_eq!(rig.values(PROBATION.into()).last(), Some(&20.0));
    let (mut rig, _) = updated(&rogue("panic", 0, PROBATION));
    assert_eq!(rig.values(i64::from(PROBATION) + 1), [1.0; PROBATION as usize]);
    assert_eq!(rig.health(0).state, State::Unhealthy);
}

#[test]
fn a_second_update_falls_back_on_the_last_driver_that_passed() {
    let (mut rig, _) = updated(&rogue("none", 0, 0));
    assert_eq!(rig.values(1), [1.0]);
    rig.update(0, &rogue("panic", 0, 0));
    assert_eq!(rig.values(1), [20.0]);
}

#[test]
fn the_mend_for_a_failing_driver_does_not_wait_out_its_backoff() {
    let mut rig = Rig::new();
    rig.attach(&i2c(0x48), "lm75", 20.0);
    rig.add(&i2c(0x48), &driver("tmp102"));
    assert_eq!(rig.values(40), [0.0; 0]);
    rig.update(0, &driver("lm75"));
    assert_eq!(rig.values(1), [20.0]);
}
