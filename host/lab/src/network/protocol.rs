//! Runs the real overlay at every gateway, in virtual time, over links that lose nothing.

use std::collections::VecDeque;

use foldhash::HashMap;
use isotherm_core::overlay::{Config, Cover, Flow, Overlay, Pace};
use isotherm_core::{Directory, QuantityId, Reading, SensorId, Span, Time};

use super::baselines::Recipients;
use super::workload::Workload;
use super::{Hops, NetworkError, Stations};

/// Stations publish this much of the data at a time, which saves frames and changes no count.
const STEP: Span = Span::from_secs(12 * 3600);
/// But no more readings than this, so that what is retained and spooled stays within its limits.
const STEP_READINGS: usize = 50_000;
/// Links never fail here, so heartbeats would only take time.
const PACE: Pace = Pace { heartbeat: Span::from_secs(1000 * 365 * 86_400), batch: Span::ZERO };

struct Gateway {
    name: String,
    overlay: Overlay,
    directory: Directory,
    /// It is in the queue to be polled.
    awake: bool,
}

struct Site<'a> {
    workload: &'a Workload,
    gateways: Vec<Gateway>,
    numbers: HashMap<String, usize>,
    queue: VecDeque<usize>,
    now: Time,
    /// The results that have not reached all their subscribers, and whom they have yet to reach.
    undelivered: HashMap<(SensorId, QuantityId, Time), Recipients>,
}

/// The hops that the protocol takes, and how many results miss one of their `recipients`.
pub(super) fn run(
    stations: &Stations,
    workload: &Workload,
    recipients: &[Recipients],
    cover: Cover,
) -> Result<Hops, NetworkError> {
    let mut site = Site::new(stations, workload, cover)?;
    for (number, request) in workload.requests.iter().enumerate() {
        let start = site.now;
        site.wake(workload.subscribers[request.subscriber]).subscribe(
            &number.to_string(),
            &request.query,
            start,
        );
        site.run_until_quiet();
    }
    let sources = stations.sources();
    let step_of = |reading: &Reading| reading.time.micros().div_euclid(STEP.micros());
    let mut places = 0..;
    let steps = stations.readings.chunk_by(|a, b| step_of(a) == step_of(b));
    for readings in steps.flat_map(|step| step.chunks(STEP_READINGS)) {
        for (reading, index) in readings.iter().zip(&mut places) {
            site.publish(sources[index], reading, recipients[index]);
        }
        site.run_until_quiet();
        site.commit();
    }
    let links: Vec<_> = site.gateways.iter().flat_map(|gateway| gateway.overlay.links()).collect();
    Ok(Hops {
        reading_hops: links.iter().map(|link| link.sent.readings).sum(),
        subscription_hops: links.iter().map(|link| link.sent.fragments).sum(),
        missed: Some(
            site.undelivered.values().map(|recipients| u64::from(recipients.count_ones())).sum(),
        ),
    })
}

impl<'a> Site<'a> {
    /// Connected gateways, whose sensors are advertised everywhere.
    fn new(
        stations: &Stations,
        workload: &'a Workload,
        cover: Cover,
    ) -> Result<Self, NetworkError> {
        let now = stations.readings.first().map_or(Time::default(), |reading| reading.time);
        // Every directory gives the same numbers, but a gateway learns of positions by itself.
        let mut names = Directory::default();
        for sensor in stations.directory.sensors() {
            names.add_sensor(stations.directory.name(sensor))?;
        }
        for quantity in stations.directory.quantities() {
            names.add_quantity(quantity)?;
        }
        let name = |number: usize| format!("g{number}");
        let gateway = |number| {
            let mut overlay = Overlay::new(
                Config { cover, history: STEP, pace: PACE, ..Config::new(name(number)) },
                now,
            );
            overlay.set_uplink(workload.tree.uplink(number).map(name).as_deref());
            Gateway { name: name(number), overlay, directory: names.clone(), awake: true }
        };
        let all = 0..workload.tree.len();
        let mut gateways: Vec<_> = all.clone().map(gateway).collect();
        for (station, (&sensor, gateway)) in stations.sensors.iter().zip(&mut gateways).enumerate()
        {
            gateway.directory.describe(
                sensor,
                stations.directory.positions().of(sensor),
                Default::default(),
            );
            for (index, &quantity) in stations.quantities.iter().enumerate() {
                if !stations.series(station, index).is_empty() {
                    gateway.overlay.advertise(sensor, quantity, Flow::Reporting);
                }
            }
        }
        let numbers = all.clone().map(|number| (name(number), number)).collect();
        let mut site = Self {
            workload,
            gateways,
            numbers,
            queue: all.collect(),
            now,
            undelivered: HashMap::default(),
        };
        site.run_until_quiet();
        Ok(site)
    }

    fn wake(&mut self, number: usize) -> &mut Overlay {
        let gateway = &mut self.gateways[number];
        if !std::mem::replace(&mut gateway.awake, true) {
            self.queue.push_back(number);
        }
        &mut gateway.overlay
    }

    fn publish(&mut self, station: usize, reading: &Reading, recipients: Recipients) {
        self.now = reading.time;
        self.wake(station).publish(&[*reading]);
        if recipients != 0 {
            self.undelivered.insert((reading.sensor, reading.quantity, reading.time), recipients);
        }
    }

    fn run_until_quiet(&mut self) {
        while let Some(number) = self.queue.pop_front() {
            let gateway = &mut self.gateways[number];
            gateway.awake = false;
            let (from, output) =
                (gateway.name.clone(), gateway.overlay.poll(&mut gateway.directory, self.now));
            // Every subscription comes before the first reading, so there is no past to give.
            gateway.overlay.end_past();
            for frame in output.frames {
                let to = self.numbers[&frame.to];
                self.wake(to);
                let Gateway { overlay, directory, .. } = &mut self.gateways[to];
                overlay.receive(&from, &frame.bytes, directory, self.now);
            }
            if let Some(subscriber) =
                self.workload.subscribers.iter().position(|&gateway| gateway == number)
            {
                output.readings.iter().for_each(|reading| self.deliver(reading, subscriber));
            }
        }
    }

    fn deliver(&mut self, reading: &Reading, subscriber: usize) {
        let identity = (reading.sensor, reading.quantity, reading.time);
        if let Some(recipients) = self.undelivered.get_mut(&identity) {
            *recipients &= !(1 << subscriber);
            if *recipients == 0 {
                self.undelivered.remove(&identity);
            }
        }
    }

    fn commit(&mut self) {
        for number in 0..self.gateways.len() {
            let Gateway { overlay, directory, .. } = &mut self.gateways[number];
            overlay.save(directory);
            self.wake(number).committed();
        }
        self.run_until_quiet();
    }
}
