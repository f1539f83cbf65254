//! Modbus devices on one line, of which some are dead.

use super::*;
use crate::modbus::tests::device;
use crate::modbus::{Block, Device, Field, Table};

#[test]
fn dead_devices_leave_most_of_the_line_to_a_live_one_and_are_all_tried_again() {
    let (clock, mut lane) = (Mutex::new(Time::default()), ModbusLane::default());
    for unit in 1..=21 {
        let shared = Arc::new(Shared::new(unit.to_string().into(), None, SECOND.scaled(0.25)));
        lock(&shared.orders).modbus = Some(device(unit, vec![Field::plain(Table::Input, 0)]));
        assert!(lane.obey(unit.into(), &shared, clock.now()).is_some());
    }
    let (mut tries, mut samples) = ([0; 22], Vec::new());
    let mut line = |device: &Device, _: Block| {
        tries[usize::from(device.unit)] += 1;
        if device.unit == 1 {
            return Ok(vec![7]);
        }
        clock.sleep(device.timeout);
        Err(Fault::new(Cause::Absent, "no answer"))
    };
    while clock.now() < Time::from_secs(420) {
        if let [Event::Samples(_)] = &lane.turn(&mut line, &clock)[..] {
            samples.push(clock.now());
        }
        clock.sleep(lane.due().unwrap() - clock.now());
    }
    // Each dead one has had its first timeout by then.
    samples.retain(|&time| time >= Time::from_secs(20));
    assert!(samples.len() >= 400 * 4 * 3 / 4, "{}", samples.len());
    assert!(samples.windows(2).all(|pair| pair[1] - pair[0] <= SECOND.scaled(1.25)));
    assert!(tries[2..].iter().all(|&count| count >= 5), "{tries:?}");
}
