//! Merged demands, leases and the gate.

use super::*;
use crate::feedback::Pace::{Fastest, Ordinary, Slowest};

fn local(name: &str) -> Reader {
    Reader::Query(name.to_owned())
}

fn link(name: &str) -> Reader {
    Reader::Link(name.to_owned())
}

/// Has the adaptive query `name` ask for `paces`, of the sensors from 0 up.
fn ask(demands: &mut Demands, name: &str, paces: &[Pace]) {
    let note = |(n, &pace)| ScanNote { sensor: SensorId(n), rank: Rank::Idle, pace };
    demands.note(&local(name), &Vec::from_iter((0..).zip(paces).map(note)));
}

fn paces<const N: usize>(demands: &Demands) -> [Pace; N] {
    std::array::from_fn(|n| demands.pace(SensorId(n as u32)))
}

/// Three gateways in a row. The leaf owns the sensors, and the root runs the query `hot`.
struct Chain {
    directory: Directory,
    root: Demands,
    middle: Demands,
    leaf: Demands,
    second: i64,
    root_is_cut_off: bool,
    leases: usize,
}

impl Chain {
    fn new() -> Self {
        let [mut root, mut middle, mut leaf] = [(); 3].map(|()| Demands::default());
        ask(&mut root, "hot", &[Fastest, Slowest, Slowest]);
        middle.read(&link("root"), ids(0..3));
        leaf.read(&link("middle"), ids(0..3));
        Self {
            directory: line(3),
            root,
            middle,
            leaf,
            second: 0,
            root_is_cut_off: false,
            leases: 0,
        }
    }

    /// The leaf's paces after some seconds.
    fn after(&mut self, seconds: i64) -> [Pace; 3] {
        let wire = |lease| postcard::from_bytes(&postcard::to_stdvec(&lease).unwrap()).unwrap();
        for _ in 0..seconds {
            self.second += 1;
            let (now, directory) = (secs(self.second), &self.directory);
            let lease = self.root.lease("middle", ids(0..3), now, directory);
            if let Some(lease) = lease.filter(|_| !self.root_is_cut_off) {
                self.middle.accept("root", &wire(lease), now, directory).unwrap();
                self.leases += 1;
            }
            self.middle.changes(now);
            if let Some(lease) = self.middle.lease("leaf", ids(0..3), now, directory) {
                self.leaf.accept("middle", &wire(lease), now, directory).unwrap();
            }
            self.leaf.changes(now);
        }
        paces(&self.leaf)
    }
}

#[test]
fn the_fastest_demand_wins_and_a_plain_query_keeps_its_ordinary_rate() {
    let mut demands = Demands::default();
    ask(&mut demands, "a", &[Slowest, Slowest, Slowest, Fastest]);
    ask(&mut demands, "b", &[Slowest, Fastest]);
    demands.read(&local("log"), ids(2..4));
    assert_eq!(paces(&demands), [Slowest, Fastest, Ordinary, Fastest, Ordinary]);
    demands.changes(secs(0));

    demands.remove(&local("log"));
    assert_eq!(demands.changes(secs(1)), [(SensorId(2), Slowest)]);
    demands.remove(&local("a"));
    demands.remove(&local("b"));
    assert_eq!(paces(&demands), [Ordinary; 5]);
}

#[test]
fn a_lease_crosses_two_links_and_is_renewed_for_as_long_as_the_query_lasts() {
    let mut chain = Chain::new();
    for _ in 0..90 {
        assert_eq!(chain.after(1), [Fastest, Slowest, Slowest]);
    }
    assert_eq!(chain.leases, 10);
    chain.root.remove(&local("hot"));
    assert_eq!(chain.after(1), [Ordinary; 3]);
    chain.after(90);
    assert_eq!((chain.leases, chain.leaf.deadline()), (11, None));
}

#[test]
fn rates_return_to_normal_when_the_link_goes_and_adapt_again_when_it_is_back() {
    let mut chain = Chain::new();
    chain.after(1);
    chain.root_is_cut_off = true;
    assert_eq!(chain.after(29), [Fastest, Slowest, Slowest]);
    assert_eq!(chain.after(1), [Ordinary; 3]);
    chain.root_is_cut_off = false;
    assert_eq!(chain.after(9), [Fastest, Slowest, Slowest]);
}

#[test]
fn a_plain_query_on_any_gateway_is_not_starved() {
    let gateways: [fn(&mut Chain) -> &mut Demands; 3] =
        [|chain| &mut chain.root, |chain| &mut chain.middle, |chain| &mut chain.leaf];
    for gateway in gateways {
        let mut chain = Chain::new();
        chain.after(1);
        gateway(&mut chain).read(&local("log"), ids(0..2));
        assert_eq!(chain.after(1), [Fastest, Ordinary, Slowest]);
    }
}

#[test]
fn a_lease_does_not_outlast_a_step_back_of_the_clock() {
    let mut chain = Chain::new();
    chain.after(1);
    (chain.second, chain.root_is_cut_off) = (-3600, true);
    assert_eq!(chain.after(1), [Ordinary; 3]);
}

#[test]
fn a_lease_names_only_the_exceptions() {
    let (directory, mut demands) = (line(1000), Demands::default());
    ask(&mut demands, "hot", &[Slowest; 1000]);
    ask(&mut demands, "hot", &[Fastest]);
    let lease = demands.lease("far", directory.sensors(), secs(0), &directory).unwrap();
    assert_eq!(postcard::to_stdvec(&lease).unwrap(), b"\x01\x00\x01\x02s0\x02");
}

#[test]
fn sensors_that_do_not_fit_in_a_lease_keep_their_ordinary_rate() {
    let directory = line(3 * Lease::MAX_NAMED as u32);
    let wanted = [Slowest, Fastest, Ordinary].repeat(Lease::MAX_NAMED);
    let (mut near, mut far) = (Demands::default(), Demands::default());
    ask(&mut near, "hot", &wanted);
    far.read(&link("near"), directory.sensors());
    let lease = near.lease("far", directory.sensors(), secs(0), &directory).unwrap();
    far.accept("near", &lease, secs(0), &directory).unwrap();
    for (sensor, pace) in directory.sensors().zip(wanted) {
        assert_eq!(far.pace(sensor), pace.max(Ordinary));
    }
}

#[test]
fn a_lease_binds_only_what_its_link_reads_and_a_bad_one_binds_nothing() {
    let (directory, mut demands) = (line(2), Demands::default());
    demands.read(&link("far"), ids([0]));
    let named = |name: &str| (name.to_owned(), Fastest);
    let lease = Lease { version: 1, rest: Slowest, named: vec![named("s1"), named("nobody")] };
    let newer = Lease { version: 2, ..lease.clone() };
    let long = Lease { named: vec![named("s0"); Lease::MAX_NAMED + 1], ..lease.clone() };
    assert_eq!(demands.accept("far", &newer, secs(0), &directory), Err(LeaseError::Version(2)));
    assert_eq!(demands.accept("far", &long, secs(0), &directory), Err(LeaseError::Length(4097)));
    assert_eq!(paces(&demands), [Ordinary; 2]);
    demands.accept("far", &lease, secs(0), &directory).unwrap();
    assert_eq!(paces(&demands), [Slowest, Ordinary]);
}

#[test]
fn the_gate_lets_each_quantity_through_once_a_period_and_counts_the_rest() {
    let mut gate = Gate::default();
    let mut passed = |pace| {
        let readings = (0..100).flat_map(|second| {
            let reading = arrival(SensorId(0), secs(second), 20.0).reading;
            [reading, Reading { quantity: QuantityId(1), ..reading }]
        });
        readings.filter(|reading| gate.admits(reading, pace, Span::from_secs(10))).count()
    };
    assert_eq!([Slowest, Ordinary, Fastest].map(&mut passed), [20, 200, 200]);
    assert_eq!(gate.thinned(), 180);
}
