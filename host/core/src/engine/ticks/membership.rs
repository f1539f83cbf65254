//! Tells an alarm of sensors that readings alone cannot: those that should report, and those whose
//! gateway is out of reach.

use foldhash::HashMap;

use super::spread::Spread;
use crate::engine::sensors::Sensors;
use crate::overlay::{Flow, Overlay, RemoteSensor};
use crate::summary::Summariser;
use crate::{QuantityId, SensorId, Time};

/// The sensors, near and far, that are said to have each quantity.
pub(in crate::engine) struct Declared(HashMap<QuantityId, Vec<SensorId>>);

impl Declared {
    pub(in crate::engine) fn survey(sensors: &Sensors, overlay: &Overlay) -> Self {
        let mut declared = HashMap::<_, Vec<_>>::default();
        for (sensor, _, health) in sensors.own() {
            health
                .series
                .iter()
                .for_each(|it| declared.entry(it.quantity).or_default().push(sensor));
        }
        for far in overlay.remote_sensors(&sensors.directory) {
            far.flows
                .iter()
                .for_each(|&(quantity, _)| declared.entry(quantity).or_default().push(far.sensor));
        }
        Self(declared)
    }
}

/// A far sensor's readings may never come here, so its gateway's word has to do for a report.
pub(super) fn remember_far_sensors(sensors: &mut Sensors, overlay: &Overlay) {
    if sensors.forgotten().next().is_some() {
        let is_back =
            |it: &RemoteSensor| it.reachable && it.flows.iter().any(|it| it.1 == Flow::Reporting);
        let far = overlay.remote_sensors(&sensors.directory);
        far.into_iter().filter(is_back).for_each(|far| sensors.remember(far.sensor));
    }
}

pub(super) fn survey(
    summariser: &mut Summariser,
    (spread, declared): (&Spread, &Declared),
    (sensors, overlay): (&mut Sensors, &Overlay),
    now: Time,
) {
    let plan = summariser.plan().clone();
    if plan.alarm.is_none() {
        return;
    }
    let listed =
        Vec::from_iter(plan.listed.iter().filter_map(|id| sensors.directory.add_sensor(id).ok()));
    let directory = &sensors.directory;
    let owner = |sensor| overlay.far_owner(directory.name(sensor));
    let is_judged_here = |sensor| owner(sensor).is_none_or(|node| spread.takes_from(node));
    let quantities = plan.named_quantities().filter_map(|name| directory.find_quantity(name));
    let declared = quantities.filter_map(|quantity| declared.0.get(&quantity)).flatten().copied();
    // The asker of a share looks after the listed sensors that no gateway has.
    let listed =
        listed.into_iter().filter(|&it| !spread.is_share || sensors.entry_of(it).is_some());
    for sensor in
        declared.chain(listed).filter(|&it| is_judged_here(it) && !sensors.is_forgotten(it))
    {
        summariser.expect(sensor, now);
    }
    for sensor in Vec::from_iter(summariser.sensors().filter(|&it| !is_judged_here(it))) {
        summariser.forget(sensor, directory);
    }
    summariser.set_unreachable(|sensor| owner(sensor).is_some_and(|node| spread.is_absent(node)));
}
