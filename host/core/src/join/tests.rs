//! Limits, and answers that no sane bundle gives. The end-to-end tests compare the engine with a
//! brute-force reference, through real bundles.

use super::*;
use crate::query::{Query, parse};
use crate::service::{
    Arrivals, Cause, Join, Keys, Note, Pairs, Places, Readings, Service, Similarity,
};
use crate::{Execution, Reading};

const SMALL: Limits = Limits { readings: 5000, pairs: 50_000, ..LIMITS };

/// The partners to name for the arrival with this id.
type Script = fn(u32) -> Vec<u32>;

/// A similarity for which all readings are alike, and a join that answers as it is told.
pub(crate) struct Puppet {
    key: f64,
    arrivals: VecDeque<u32>,
    partners: Script,
}

impl Puppet {
    pub(crate) fn all_alike() -> Self {
        Self { key: 0.0, arrivals: VecDeque::new(), partners: |_| Vec::new() }
    }
}

impl Service for Puppet {
    fn fault(&self, cause: Cause) -> Fault {
        Fault { bundle: crate::Build::default(), cause, log: Vec::new() }
    }
    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        Err(self.fault(Cause::Trap("it keeps its secrets".to_owned())))
    }
    fn restore(&mut self, _: &[u8]) -> Result<(), Fault> {
        Ok(())
    }
}

impl Similarity for Puppet {
    fn place(&mut self, _: &Places) -> Result<(), Fault> {
        Ok(())
    }
    fn measure(&mut self, readings: &Readings, _: Pass) -> Result<Keys, Fault> {
        let key: Vec<f64> = readings.value.iter().map(|value| value * self.key).collect();
        Ok(Keys { low: key.clone(), high: key.clone(), key })
    }
    fn refines(&self) -> bool {
        false
    }
    fn refine(&mut self, _: &Readings, _: &Readings) -> Result<Vec<u8>, Fault> {
        unreachable!()
    }
}

impl Join for Puppet {
    fn place(&mut self, _: &Places) -> Result<(), Fault> {
        Ok(())
    }
    fn push(&mut self, arrivals: &Arrivals, _: Pass) -> Result<(), Fault> {
        self.arrivals.extend(&arrivals.id);
        Ok(())
    }
    fn pull(&mut self, _: u32) -> Result<Pairs, Fault> {
        let partners = (self.partners)(self.arrivals.pop_front().unwrap());
        Ok(Pairs { counts: vec![partners.len() as u32], partners, probes: 1 })
    }
    fn wants_notes(&self) -> bool {
        false
    }
    fn notify(&mut self, _: Time, _: &[Note]) -> Result<(), Fault> {
        unreachable!()
    }
}

/// Feeds (sensor, second, value) to a pair query with a window of 10 s.
fn run(
    key: f64,
    partners: Script,
    readings: impl IntoIterator<Item = (usize, i64, f64)>,
) -> (Execution, Result<usize, Fault>) {
    let sql =
        "SELECT i, j, value, ts FROM t SN WHERE SN[i].value ~ SN[j].value AND i <> j WINDOW 10 s";
    let Ok(Query::Join(query)) = parse(sql) else { unreachable!() };
    let puppet = || Box::new(Puppet { key, arrivals: VecDeque::new(), partners });
    let strategies = Strategies { similarity: puppet(), join: puppet() };
    let joiner = Joiner::within(SMALL, &query, Time::MIN).run_by(strategies);
    let mut execution = Execution::Join(Box::new(joiner));
    let mut directory = Directory::default();
    let quantity = directory.add_quantity("t").unwrap();
    let arrivals = Vec::from_iter(readings.into_iter().map(|(sensor, second, value)| {
        let sensor = directory.add_sensor(&sensor.to_string()).unwrap();
        Arrival::from(Reading { sensor, quantity, time: Time::from_secs(second), value })
    }));
    let mut rows = 0;
    let outcome = execution.feed(&arrivals, &directory, &mut |_| rows += 1);
    (execution, outcome.map(|()| rows))
}

#[test]
fn an_invented_pair_is_a_fault_and_never_a_row() {
    let readings = [(0, 0, 1.0), (1, 5, 1.0), (2, 6, 2.0), (3, 7, 1.0), (3, 10, 1.0)];
    let cases: [(Script, &str); 6] = [
        (|id| if id == 4 { vec![1, 0] } else { vec![] }, "not an earlier, live reading"),
        (|id| if id == 3 { vec![4] } else { vec![] }, "not an earlier, live reading"),
        (|id| if id == 3 { vec![3] } else { vec![] }, "not an earlier, live reading"),
        (|id| if id == 4 { vec![1, 2] } else { vec![] }, "out of range"),
        (|id| if id == 4 { vec![1, 3] } else { vec![] }, "a single sensor"),
        (|id| if id == 4 { vec![1, 1] } else { vec![] }, "twice"),
    ];
    for (partners, problem) in cases {
        let (execution, outcome) = run(1.0, partners, readings);
        let fault = outcome.unwrap_err().to_string();
        assert!(fault.contains(problem), "{fault}");
        assert_eq!(execution.live(), 0);
    }
    let (_, outcome) = run(1.0, |id| if id == 4 { vec![1] } else { vec![] }, readings);
    assert_eq!(outcome, Ok(1));
}

#[test]
fn a_key_that_is_not_a_number_is_a_fault() {
    for key in [f64::NAN, f64::INFINITY] {
        let fault = run(key, |_| Vec::new(), [(0, 0, 1.0)]).1.unwrap_err();
        assert!(matches!(fault.cause, Cause::Nonsense(_)), "{fault}");
    }
}

#[test]
fn a_snapshot_that_faults_is_reported_and_a_candidate_knows_its_joiner() {
    let joiner = || match run(1.0, |_| Vec::new(), []).0 {
        Execution::Join(joiner) => joiner,
        _ => unreachable!(),
    };
    let (mut ours, theirs, directory) = (joiner(), joiner(), Directory::default());
    let puppet =
        || Box::new(Puppet { key: 1.0, arrivals: VecDeque::new(), partners: |_| Vec::new() });
    let strategies = Strategies { similarity: puppet(), join: puppet() };
    let candidate = ours.draft(theirs.query(), strategies, Keying::Keep, &directory);
    assert!(ours.drafted(&candidate) && !theirs.drafted(&candidate));
    let fault = ours.settle(Time::default(), &directory, &mut drop).unwrap_err();
    assert!(fault.to_string().contains("secrets") && !ours.is_running());
}

#[test]
fn a_full_window_counts_what_it_turns_away() {
    for extra in [0, 1] {
        let (execution, _) =
            run(1.0, |_| Vec::new(), (0..SMALL.readings + extra).map(|n| (n, 0, 1.0)));
        assert_eq!(execution.losses().overflow, extra as u64);
    }
}

#[test]
fn a_full_list_of_pairs_counts_the_readings_whose_pairs_it_turns_away() {
    // 316 readings make 49,770 pairs, and one more would pass the limit of 50,000.
    for (readings, overflow) in [(316, 0), (317, 1)] {
        let (execution, rows) =
            run(1.0, |id| (0..id).collect(), (0..readings).map(|n| (n, 0, 1.0)));
        assert_eq!((rows, execution.losses().overflow), (Ok(49_770), overflow));
    }
}

#[test]
fn a_long_file_in_one_batch_does_not_fill_the_window() {
    let readings = (0..3 * SMALL.readings).map(|n| (0, n as i64, 1.0));
    assert_eq!(run(1.0, |_| Vec::new(), readings).0.losses().overflow, 0);
}

#[test]
fn a_swap_s_difference_comes_in_slices_and_a_newcomer_agrees_with_each() {
    let readings = (0..100).map(|sensor| (sensor, 0, 1.0));
    let Execution::Join(mut joiner) = run(1.0, |id| (0..id).collect(), readings).0 else {
        unreachable!()
    };
    let mut directory = Directory::default();
    (0..100).for_each(|sensor| _ = directory.add_sensor(&sensor.to_string()).unwrap());
    let partners = |id| (0..id).step_by(2).collect();
    let puppet = || Box::new(Puppet { key: 1.0, arrivals: VecDeque::new(), partners });
    let strategies = Strategies { similarity: puppet(), join: puppet() };
    let (query, now) = (joiner.query().clone(), Time::default());
    let candidate = joiner.draft(&query, strategies, Keying::Anew, &directory);

    let mut live = 4950;
    joiner.cut_over(now, candidate, &directory, &mut |_| live -= 1).unwrap();
    assert_eq!(live, 4950);
    while joiner.deadline() == Some(now) {
        let (before, mut restated) = (live, 0);
        joiner.settle(now, &directory, &mut |_| live -= 1).unwrap();
        joiner.restate(&directory, &mut |_| restated += 1);
        assert!(before - live < SLICE + 100 && restated == live);
    }
    assert_eq!((live, joiner.live()), (2500, 2500));
}
