//! The shedder and its governor.

use super::*;

/// 200 sensors, of which 20 are members, 6 are beside them and 174 are idle.
struct Site {
    directory: Directory,
    ranking: Ranking,
    shedder: Shedder,
}

impl Site {
    fn new() -> Self {
        let directory = line(200);
        let mut ranking = ranking(HOT, &directory);
        ranking.hear(&phenomenon(1, ids(100..120)));
        ranking.notes(secs(0), &directory);
        Self { directory, ranking, shedder: Shedder::new(&query(HOT)) }
    }

    /// The sensors kept out of one reading from each.
    fn round(&mut self) -> Vec<SensorId> {
        let Self { directory, ranking, shedder } = self;
        let all: Vec<_> = directory.sensors().map(|id| arrival(id, secs(1), 20.0)).collect();
        let mut kept = Vec::new();
        shedder
            .sift(&all, ranking, directory, &mut kept)
            .iter()
            .map(|it| it.reading.sensor)
            .collect()
    }

    /// Each sensor's kept readings in 300 rounds at `share`, which the total never exceeds.
    fn kept_at(&mut self, share: f64) -> [u32; 200] {
        self.shedder.allow(share);
        let mut kept = [0; 200];
        for round in 1..=300 {
            self.round().iter().for_each(|sensor| kept[sensor.index()] += 1);
            assert!(f64::from(kept.iter().sum::<u32>()) <= share * f64::from(200 * round));
        }
        kept
    }
}

#[test]
fn idle_sensors_are_shed_first_and_the_share_is_used_up() {
    let mut site = Site::new();
    let kept = site.kept_at(0.3);
    assert!(kept[97..123].iter().all(|&count| count > 290), "{kept:?}");
    assert!(kept[..97].iter().all(|count| (45..75).contains(count)), "{kept:?}");
    let total = u64::from(kept.iter().sum::<u32>());
    assert!(total > 17_500, "{total}");
    assert_eq!(site.shedder.shed().total(), 60_000 - total);
    let members = kept[100..120].iter().map(|&count| 300 - u64::from(count));
    assert_eq!(site.shedder.shed().member, members.sum::<u64>());
}

#[test]
fn no_sensor_starves_even_when_the_members_alone_exceed_the_share() {
    let kept = Site::new().kept_at(0.06);
    assert!(kept.iter().all(|&count| count >= 5), "{kept:?}");
    assert!(kept[100..120].iter().all(|&count| count > 80), "{kept:?}");
}

#[test]
fn readings_that_the_query_does_not_read_are_not_counted_as_shed() {
    let mut site = Site::new();
    site.shedder = Shedder::new(&query(&HOT.replace("WHERE", "WHERE x < 10 AND")));
    let kept = site.kept_at(0.5);
    assert_eq!(site.shedder.shed().total() + u64::from(kept.iter().sum::<u32>()), 3000);
}

/// An engine with a queue, a tenth of a second at a time.
#[derive(Default)]
struct Engine {
    governor: Governor,
    /// In seconds of arrivals.
    backlog: f64,
}

impl Engine {
    /// The share and the backlog after each step. At a share, the query takes `cost` of the
    /// engine's time, and other queries take `others`.
    fn run(&mut self, seconds: usize, cost: impl Fn(f64) -> f64, others: f64) -> Vec<(f64, f64)> {
        let span = |secs| Span::from_secs(1).scaled(secs);
        let mut share = self.governor.observe(Load::default());
        let step = |_| {
            let arrived = self.backlog + 0.1;
            let done = arrived.min(0.1 / (cost(share) + others));
            self.backlog = arrived - done;
            let (spent, busy) = (span(done * cost(share)), span(done * (cost(share) + others)));
            let load = Load { elapsed: span(0.1), busy, spent, behind: span(self.backlog) };
            share = self.governor.observe(load);
            (share, self.backlog)
        };
        (0..seconds * 10).map(step).collect()
    }
}

#[test]
fn under_overload_the_wait_stays_bounded_and_afterwards_nothing_is_shed() {
    for (overload, power) in [(2.0, 1), (10.0, 1), (10.0, 2), (50.0, 2)] {
        let mut engine = Engine::default();
        let cost = |share: f64| overload * share.powi(power);
        let steps = engine.run(60, cost, 0.1);
        assert!(steps.iter().all(|&(_, backlog)| backlog < 2.5), "{steps:?}");
        for &(share, backlog) in &steps[200..] {
            assert!(backlog < 0.1 && cost(share) > 0.6, "{overload}: {share}, {backlog}");
        }
        assert_eq!(engine.run(10, |share| 0.3 * share, 0.1).last(), Some(&(1.0, 0.0)));
    }
}

#[test]
fn nothing_is_shed_while_the_engine_keeps_up_nor_for_the_load_of_other_queries() {
    for (own, others) in [(0.95, 0.0), (0.01, 2.0)] {
        let steps = Engine::default().run(30, |share| own * share, others);
        assert!(steps.iter().all(|&(share, _)| share == 1.0));
    }
}
