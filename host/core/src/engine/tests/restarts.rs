//! What clocks and restarts must not disturb.

use super::site::Site;
use crate::engine::State;
use crate::{Span, Stage};

const LOG: &str = "SELECT * FROM t";

#[test]
fn the_readings_of_a_child_whose_clock_is_ahead_stay_the_childs_and_cross_once() {
    for millis in [50, 500, 2000] {
        let mut site = Site::of("a b>a", |name, it| {
            it.lead = Span::from_millis(if name == "b" { millis } else { 0 })
        });
        site.add_query("a", "log", LOG);
        site.add_query("b", "log", LOG);
        for value in 0..3 {
            site.run(3);
            site.sense("b", "s.t", value);
        }
        // The last is still waiting for its time.
        site.run_for(Span::from_millis(40));
        site.restart("a");
        site.run(10);
        assert_eq!(site["a"].values("log"), [0, 1, 2]);
        let parent = &site["a"].engine().overlay;
        assert_eq!((parent.links()[0].sent.readings, parent.advertised().count()), (0, 0));
        assert_eq!(parent.problems(), []);
    }
}

#[test]
fn a_window_longer_than_the_history_doubles_nothing_at_a_restart() {
    let mut site = Site::of("a b>a", |_, it| it.config.overlay.history = Span::from_secs(3));
    site.add_query("a", "log", "SELECT * FROM t WINDOW 90 s");
    for value in 0..12 {
        site.run(1);
        site.sense("b", "s.t", value);
    }
    for name in ["a", "b"] {
        site.run(2);
        site.restart(name);
    }
    site.run(10);
    assert_eq!(site["a"].values("log"), Vec::from_iter(0..12));
}

#[test]
fn a_longer_window_or_history_does_not_bring_back_what_was_forgotten() {
    let lengthenings: [fn(&mut Site); 2] = [
        |site| site.add_query("a", "long", "SELECT * FROM t WINDOW 1 h"),
        |site| site["a"].config.overlay.history = Span::from_secs(3600),
    ];
    for lengthen in lengthenings {
        let mut site = Site::plain("a b>a");
        site["a"].config.overlay.history = Span::from_secs(3);
        site.restart("a");
        site.add_query("a", "log", LOG);
        site.run(1);
        site.sense("b", "s.t", 7);
        site.run(30);
        lengthen(&mut site);
        site.restart("a");
        site.run(10);
        assert_eq!(site["a"].values("log"), [7]);
    }
}

fn with_a_phenomenon() -> Site {
    let mut site = Site::plain("a");
    site.add_query("a", "hot", "DETECT PHENOMENA IN t WINDOW 10 min");
    ["s.t", "r.t"].into_iter().for_each(|series| site.sense("a", series, 30));
    site.run(20);
    site
}

#[test]
fn a_live_phenomenon_keeps_its_since_and_its_steps_through_any_restart() {
    for is_crash in [false, true] {
        let mut site = with_a_phenomenon();
        let before = site["a"].query("hot").report().unwrap();
        assert_eq!(before.state, State::Active);
        site["a"].engine.take_if(|_| is_crash);
        site.restart("a");
        site.run(1);
        let query = site["a"].query("hot");
        assert_eq!(query.report(), Some(before));
        let steps = query.execution.steps();
        assert!(steps.iter().all(|step| step.count > 0), "{steps:?}");
        assert_eq!(steps.last().map(|step| (step.stage, step.count)), Some((Stage::Tracker, 1)));
        // Only after a crash is it said again, in a new epoch.
        let epochs = Vec::from_iter(site["a"].published.iter().map(|it| it.epoch));
        assert_eq!(
            (epochs.len(), epochs.is_sorted_by(|a, b| a < b)),
            (1 + usize::from(is_crash), true)
        );
    }
}

#[test]
fn live_pairs_are_not_said_again_after_a_clean_restart() {
    let mut site = Site::plain("a");
    site.add_query(
        "a",
        "pairs",
        "SELECT i, j, value, ts FROM t SN WHERE SN[i].value ~ SN[j].value AND i <> j WINDOW 1 min",
    );
    ["s.t", "r.t", "q.t"].into_iter().for_each(|series| site.sense("a", series, 30));
    site.restart("a");
    site.run(70);
    let published = &site["a"].published;
    assert_eq!(Vec::from_iter(published.iter().map(|it| it.seq)), [1, 2, 3, 4, 5, 6]);
    assert_eq!(published[0].epoch, published[5].epoch);
}

#[test]
fn a_step_back_drops_the_future_and_starts_a_new_epoch_running_or_not() {
    for is_stopped in [false, true] {
        let mut site = with_a_phenomenon();
        site["a"].lead = Span::from_secs(-86_400);
        if is_stopped {
            site.restart("a");
        }
        site.run(1);
        assert_eq!(site["a"].engine().input_losses().future, 2);
        assert_eq!(site["a"].query("hot").execution.live(), 0);
        ["s.t", "r.t"].into_iter().for_each(|series| site.sense("a", series, 30));
        let [first, last] = &site["a"].published[..] else { panic!("{:?}", site["a"].published) };
        assert!(first.epoch < last.epoch && first.seq < last.seq);
    }
}
