//! Drivers that do not start at the first attempt.

use std::cell::RefCell;

use super::*;

/// Asks for `tmp102` on sensor 0, and runs the loader for `seconds`, with its first `failures`
/// starts failing. Gives the second of each attempt.
fn load(rig: &mut Rig, loader: &mut Loader, failures: usize, seconds: i64) -> Vec<i64> {
    let (shared, device) = rig.sensors[0].clone();
    let handle = Handle { serial: 0, shared, lane: Arc::new(Mailbox::new()) };
    let mut loads = BTreeMap::from([(0, Load { binding: driver("tmp102"), device, handle })]);
    let attempts = RefCell::new(Vec::new());
    for second in 0..seconds {
        loader.turn(std::mem::take(&mut loads), &*rig.clock, |load| {
            attempts.borrow_mut().push(second);
            if attempts.borrow().len() <= failures {
                return Err(Fault::new(Cause::Driver, "it overran its deadline"));
            }
            Ok(SANDBOX.driver(&load.binding, load.device.clone())?)
        });
        rig.order(0, |_| {});
        rig.batches(SECOND);
    }
    attempts.into_inner()
}

/// A chip whose sensor has no driver yet.
fn undriven() -> Rig {
    let (mut rig, wiring) = (Rig::new(), i2c(0x48));
    rig.attach(&wiring, "tmp102", 21.5);
    rig.sensors.push((Arc::new(Shared::new("0".into(), None, SECOND)), rig.buses.device(&wiring)));
    rig
}

#[test]
fn a_first_driver_is_tried_with_backoff_until_it_starts() {
    let (mut rig, mut loader) = (undriven(), Loader::default());
    assert_eq!(load(&mut rig, &mut loader, 7, 200), [0, 1, 3, 7, 15, 31, 61, 91]);
    assert_eq!(rig.values(2), [21.5; 2]);
    let health = rig.health(0);
    assert_eq!((health.state, health.faults[&Cause::Driver]), (State::Healthy, 7));
    assert_eq!(loader.due(), None);
}

#[test]
fn the_attempts_end_with_the_sensor() {
    let (mut rig, mut loader) = (undriven(), Loader::default());
    assert_eq!(load(&mut rig, &mut loader, usize::MAX, 2), [0, 1]);
    rig.order(0, |orders| orders.removed = true);
    loader.turn(BTreeMap::new(), &*rig.clock, |_| unreachable!());
    assert_eq!(loader.due(), None);
}

#[test]
fn an_update_that_will_not_start_is_tried_once() {
    let (mut rig, _chip) = Rig::with("tmp102", 21.5);
    assert_eq!(load(&mut rig, &mut Loader::default(), usize::MAX, 60), [0]);
    assert_eq!(rig.values(2), [21.5; 2]);
}
