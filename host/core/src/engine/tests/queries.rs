//! Numbering and shedding.

use super::site::Site;
use crate::Span;
use crate::engine::{Input, Sample};
use crate::feedback::Load;

#[test]
fn a_name_that_is_used_again_goes_on_counting_in_a_new_epoch() {
    let mut site = Site::plain("a");
    for sql in ["SELECT * FROM t", "SELECT * FROM t WHERE value > 0"] {
        site.add_query("a", "q", sql);
        site.sense("a", "s.t", 1);
        site.restart("a");
    }
    let [first, second] = &site["a"].published[..] else { panic!("{:?}", site["a"].published) };
    assert_eq!((first.seq, second.seq, first.epoch < second.epoch), (1, 2, true));
}

#[test]
fn only_an_adaptive_query_sheds_under_overload_and_what_it_sheds_is_counted() {
    const SENSORS: u64 = 100;
    let mut site = Site::plain("a");
    site.add_query("a", "adaptive", "DETECT PHENOMENA IN t WINDOW 1 h SAMPLING ADAPTIVE");
    site.add_query("a", "exact", "DETECT PHENOMENA IN t WHERE sensor IN ('s0', 's1') WINDOW 1 h");
    // Every reading matches every other, so each round costs more than the last.
    let (period, mut behind, mut shed) = (Span::from_millis(50), Span::ZERO, Vec::new());
    for _ in 0..22 {
        let before = site["a"].cost.total();
        site.turn("a", |engine| {
            for sensor in (0..SENSORS).map(|n| format!("s{n}")) {
                engine.take(
                    0,
                    Input::Sample(Sample {
                        sensor: &sensor,
                        quantity: "t",
                        time: None,
                        value: 35.0,
                    }),
                );
            }
        });
        let busy = site["a"].cost.total() - before;
        behind = (behind + busy - period).max(Span::ZERO);
        let queries = &mut site["a"].engine().queries;
        shed.push((behind, queries.losses().shed));
        queries.govern(Load { elapsed: busy.max(period), busy, behind, ..Load::default() });
        site.run_for(busy.max(period));
    }
    let (sent, &(_, total)) = (22 * SENSORS, shed.last().unwrap());
    assert!(
        total > 0 && shed.iter().all(|&(behind, shed)| shed == 0 || behind > Span::ZERO),
        "{shed:?}"
    );
    let scanned =
        ["adaptive", "exact"].map(|name| site["a"].query(name).execution.steps()[0].count);
    assert_eq!(scanned, [sent - total, sent]);

    site["a"].engine().set_queries(Default::default());
    assert_eq!(site["a"].engine().queries.losses().shed, total);
}
