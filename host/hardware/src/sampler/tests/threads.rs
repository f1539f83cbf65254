//! The sampler as its caller sees it, on real threads.

use std::sync::mpsc::{self, Receiver};
use std::time::{Duration, Instant};

use isotherm_core::Position;

use super::*;

const PATIENCE: Duration = Duration::from_secs(120);
const HOUR: Span = Span::from_secs(3600);

fn sampler(buses: Buses) -> (Sampler, Receiver<Event>) {
    let (sender, events) = mpsc::channel();
    let sampler = Sampler::new(buses, SANDBOX.clone(), move |event| drop(sender.send(event)));
    (sampler.unwrap(), events)
}

fn sensor(id: &str, driver: Binding, wiring: Wiring, period: Span) -> Sensor {
    Sensor { id: id.into(), position: None, source: Source::Driver(driver, wiring), period }
}

/// Skips events until one is `wanted`.
#[track_caller]
fn wait_for(events: &Receiver<Event>, wanted: impl Fn(&Event) -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !wanted(&events.recv_timeout(PATIENCE).unwrap()) {
        assert!(Instant::now() < deadline);
    }
}

fn reads(id: &str, value: f64) -> impl Fn(&Event) -> bool {
    move |event| {
        matches!(event, Event::Samples(batch)
            if batch.iter().any(|sample| &*sample.sensor == id && sample.value == value))
    }
}

#[test]
fn a_bus_that_hangs_holds_up_neither_the_caller_nor_another_bus() {
    let simulation = Simulation::new();
    let ((entered, has_entered), (release, released)) = (mpsc::channel(), mpsc::channel::<()>());
    let hang = move |_| {
        entered.send(()).ok();
        released.recv().map_or(0.0, |()| 0.0)
    };
    simulation.attach(&i2c(0x48), "tmp102", hang).unwrap();
    simulation.attach(&Wiring::None, "cpu-thermal", |_| 50.0).unwrap();
    let (mut sampler, events) = sampler(simulation.buses());
    let hung = sensor("hung", driver("tmp102"), i2c(0x48), SECOND);
    sampler.set(vec![hung.clone()]).unwrap();
    has_entered.recv_timeout(PATIENCE).unwrap();

    let beside = sensor("beside", driver("tmp102"), muxed(0x49, 0), SECOND);
    let cpu = sensor("cpu", driver("cpu-thermal"), Wiring::None, SECOND);
    sampler.set(vec![hung, beside, cpu]).unwrap();
    assert_eq!(sampler.set_period("hung", Span::TICK), Some(Span::from_millis(250)));
    wait_for(&events, reads("cpu", 50.0));
    assert_eq!(sampler.health("hung").unwrap().state, State::Starting);
    drop(sampler);

    drop(release);
    let end = std::iter::repeat_with(|| events.recv_timeout(PATIENCE)).find_map(Result::err);
    assert_eq!(end, Some(mpsc::RecvTimeoutError::Disconnected), "every thread ends");
}

#[test]
fn setting_the_list_again_changes_only_what_differs() {
    let simulation = Simulation::new();
    let steady = simulation.attach(&i2c(0x48), "tmp102", |_| 1.5).unwrap();
    simulation.attach(&i2c(0x49), "tmp102", |_| 2.5).unwrap();
    simulation.attach(&i2c(0x4a), "tmp102", |_| 3.5).unwrap();
    let (mut sampler, events) = sampler(simulation.buses());
    let mut a = sensor("a", driver("tmp102"), i2c(0x48), HOUR);
    let mut b = sensor("b", driver("tmp102"), i2c(0x49), HOUR);
    sampler.set(vec![a.clone(), b.clone()]).unwrap();
    wait_for(&events, reads("b", 2.5));

    b.source = Source::Driver(driver("tmp102"), i2c(0x4a));
    sampler.set(vec![a.clone(), b.clone()]).unwrap();
    wait_for(&events, reads("b", 3.5));

    a.position = Some(Position::Plane { x: 1.0, y: 2.0, z: 0.0 });
    sampler.set(vec![a.clone(), b.clone()]).unwrap();
    wait_for(
        &events,
        |event| matches!(event, Event::Declared { sensors, .. } if sensors[0].position == a.position),
    );

    sampler.set_period("b", Span::from_millis(10));
    b.source = Source::Driver(rogue("none", 0, 0), i2c(0x4a));
    sampler.set(vec![a, b.clone()]).unwrap();
    wait_for(&events, reads("b", 1.0));
    assert_eq!(steady.reads(), 1);

    sampler.set(vec![b]).unwrap();
    assert_eq!((sampler.health("a"), sampler.set_period("a", SECOND)), (None, None));
}
