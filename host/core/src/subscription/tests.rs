//! The matcher against a reference that tries every instant.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{Matcher, MultiwayJoin};
use crate::query::{Query, Subscription, parse};
use crate::row::Row;
use crate::{Arrival, Directory, Losses, QuantityId, Reading, SensorId, Span, Time};

const HISTORY: i64 = 30;

fn directory() -> Directory {
    let mut directory = Directory::default();
    for number in 0..3 {
        directory.add_sensor(&format!("s{number}")).unwrap();
        directory.add_quantity(&format!("q{number}")).unwrap();
    }
    directory
}

fn subscription(source: &str) -> Subscription {
    let Query::Subscription(subscription) = parse(source).unwrap() else { panic!("{source}") };
    subscription
}

fn arrival(at: i64, quantity: u32, time: i64) -> Arrival {
    let reading = Reading {
        sensor: SensorId(0),
        quantity: QuantityId(quantity),
        time: Time::from_secs(time),
        value: 1.0,
    };
    Arrival { at: Time::from_secs(at), reading }
}

fn feed(matcher: &mut Matcher, arrivals: &[Arrival]) -> Vec<(Reading, bool)> {
    let mut rows = Vec::new();
    matcher.feed(arrivals, &directory(), &mut |row| match row {
        Row::Reading { reading, late } => rows.push((reading, late)),
        other => panic!("{other:?}"),
    });
    rows
}

/// A subscription's terms as a quantity and a least value each, with its window in seconds.
struct Reference(Vec<(u32, u8)>, i64);

impl Reference {
    fn matcher(&self) -> Matcher {
        let terms = self.0.iter().enumerate();
        let from: Vec<_> =
            terms.clone().map(|(n, (quantity, _))| format!("q{quantity} t{n}")).collect();
        let conditions: Vec<_> =
            terms.map(|(n, (_, least))| format!("t{n}.value >= {least}")).collect();
        let source = format!(
            "SELECT * FROM {} WHERE {} WINDOW {} s",
            from.join(","),
            conditions.join(" AND "),
            self.1
        );
        Matcher::new(&subscription(&source), Time::MIN, Span::from_secs(HISTORY))
    }

    /// The places in `arrivals` of the readings that are in a match at `instant`.
    fn matched_at(&self, arrivals: &[Arrival], instant: Time) -> BTreeSet<usize> {
        let mut matched = BTreeSet::new();
        for &(quantity, least) in &self.0 {
            let fills = |&index: &usize| {
                let reading = arrivals[index].reading;
                let live =
                    (reading.time..reading.time + Span::from_secs(self.1)).contains(&instant);
                live && reading.quantity.0 == quantity && reading.value >= f64::from(least)
            };
            let fillers: Vec<_> = (0..arrivals.len()).filter(fills).collect();
            if fillers.is_empty() {
                return BTreeSet::new();
            }
            matched.extend(fillers);
        }
        matched
    }

    fn results(&self, arrivals: &[Arrival]) -> BTreeSet<usize> {
        arrivals
            .iter()
            .flat_map(|arrival| self.matched_at(arrivals, arrival.reading.time))
            .collect()
    }
}

fn arrivals() -> impl Strategy<Value = Vec<Arrival>> {
    let delay = prop_oneof![Just(0), 0..=HISTORY];
    proptest::collection::vec((0..5_i64, delay, 0..3_u32, 0..3_u32, 0..4_u8), 0..40).prop_map(
        |steps| {
            let (mut at, mut seen) = (0, BTreeSet::new());
            let arrivals = steps.into_iter().map(|(pause, delay, sensor, quantity, value)| {
                at += pause;
                let Arrival { at, reading } = arrival(at, quantity, at - delay);
                Arrival {
                    at,
                    reading: Reading { sensor: SensorId(sensor), value: value.into(), ..reading },
                }
            });
            arrivals
                .filter(|Arrival { reading, .. }| {
                    seen.insert((reading.sensor, reading.quantity, reading.time))
                })
                .collect()
        },
    )
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn each_result_comes_once_and_as_soon_as_it_can(
        terms in proptest::collection::vec((0..3_u32, 0..3_u8), 1..5),
        window in 1..12_i64,
        arrivals in arrivals(),
        batch in 1..40_usize,
    ) {
        let reference = Reference(terms, window);
        let (mut matcher, mut all_rows, mut reported) = (reference.matcher(), Vec::new(), BTreeSet::new());
        for (index, &Arrival { at, .. }) in arrivals.iter().enumerate() {
            let so_far = &arrivals[..=index];
            let due = reference.results(so_far).into_iter().filter(|&result| reported.insert(result));
            let due: Vec<_> = due.map(|result| arrivals[result].reading).collect();
            let rows = feed(&mut matcher, &so_far[index..]);
            prop_assert_eq!(rows.len(), due.len());
            for reading in due {
                prop_assert!(rows.contains(&(reading, reading.time + Span::from_secs(window) <= at)));
            }
            let live = |instant| reference.matched_at(so_far, instant).len();
            prop_assert_eq!(matcher.live(), live(at));
            let change = (1..=window).map(|later| at + Span::from_secs(later)).find(|&later| live(later) != live(at));
            prop_assert_eq!(matcher.deadline(), change);
            all_rows.extend(rows);
        }
        let mut batched = reference.matcher();
        let batched_rows: Vec<_> = arrivals.chunks(batch).flat_map(|chunk| feed(&mut batched, chunk)).collect();
        prop_assert_eq!(batched_rows, all_rows);
        prop_assert_eq!(batched.losses(), Losses::default());
    }
}

#[test]
fn a_match_ends_when_nothing_arrives() {
    let mut matcher = Reference(vec![(0, 0), (1, 0)], 10).matcher();
    feed(&mut matcher, &[arrival(0, 0, 0), arrival(4, 1, 4)]);
    matcher.settle(Time::from_secs(10) - Span::TICK);
    assert_eq!(matcher.live(), 2);
    matcher.settle(Time::from_secs(10));
    assert_eq!((matcher.live(), matcher.deadline()), (0, None));
}

#[test]
fn a_reading_that_expired_before_the_history_is_dropped_and_counted() {
    for (at, results, late) in [(HISTORY + 9, 2, 0), (HISTORY + 10, 0, 1)] {
        let mut matcher = Reference(vec![(0, 0), (1, 0)], 10).matcher();
        let rows = feed(&mut matcher, &[arrival(0, 0, 0), arrival(at, 1, 0)]);
        assert_eq!((rows.len(), matcher.losses()), (results, Losses { late, ..Losses::default() }));
    }
}

#[test]
fn without_a_window_nothing_is_late_or_live() {
    let mut matcher = Matcher::new(&subscription("SELECT * FROM q0"), Time::MIN, Span::ZERO);
    let old = arrival(1000, 0, 0);
    assert_eq!(feed(&mut matcher, &[old]), [(old.reading, false)]);
    assert_eq!(matcher.live(), 0);
}

#[test]
fn a_full_join_drops_its_oldest_readings_and_counts_them() {
    let mut multiway = MultiwayJoin::new(2, Span::from_secs(100), 3);
    let mut times = Vec::new();
    for time in 0..6 {
        let term = u32::from(time == 5);
        multiway
            .add(arrival(time, term, time).reading, 1 << term, |reading| times.push(reading.time));
    }
    assert_eq!(times, [2, 3, 4, 5].map(Time::from_secs));
    assert_eq!(multiway.losses(), Losses { overflow: 2, ..Losses::default() });
}
