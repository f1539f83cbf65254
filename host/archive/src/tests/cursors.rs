//! Exports: every reading is delivered, through sealing, merges, imports and restarts.

use super::*;
use crate::Cursor;

fn deliver(cursor: &mut Cursor, most: usize, into: &mut Vec<Identity>) {
    for _ in 0..most {
        let Some(delivery) = cursor.peek().unwrap() else { return };
        into.extend(delivery.readings.iter().map(|it| identity(it, &delivery.directory)));
        cursor.pass(&delivery);
    }
}

#[test]
fn every_reading_is_delivered_and_only_a_kill_repeats_any() {
    for seed in 0..12_u64 {
        let (mut rng, has_kills) = (fastrand::Rng::with_seed(seed), seed.is_multiple_of(3));
        let mut rig = Rig::new(ROOMY);
        let (mut cursor, mut delivered) = (rig.archive().cursor("c").unwrap(), Vec::new());
        for round in 0..50 {
            match rng.u8(..10) {
                0..4 => rig.feed(&["a", "far", "b"], round * 3..round * 3 + 3),
                4 => drop(rig.import(&[("a", "t", -round - 1, 1.0)])),
                5 => rig.archive().compact().unwrap(),
                6 => {
                    if !has_kills {
                        cursor.save().unwrap();
                    }
                    rig.restart();
                    cursor = rig.archive().cursor("c").unwrap();
                }
                _ => deliver(&mut cursor, rng.usize(..4), &mut delivered),
            }
        }
        deliver(&mut cursor, usize::MAX, &mut delivered);
        delivered.sort();
        if has_kills {
            delivered.dedup();
        }
        assert_eq!(delivered, Vec::from_iter(rig.readings().into_keys()), "seed {seed}");
    }
}

#[test]
fn a_large_file_is_delivered_in_parts_and_a_restart_resumes_within_it() {
    for is_live in [false, true] {
        let mut rig = Rig::new(ROOMY);
        rig.feed(&["a", "b", "c"], 0..5000);
        if !is_live {
            rig.archive().compact().unwrap();
        }
        let (mut cursor, mut delivered) = (rig.archive().cursor("c").unwrap(), Vec::new());
        deliver(&mut cursor, 1, &mut delivered);
        assert!((4096..=8192).contains(&delivered.len()));
        cursor.save().unwrap();
        rig.restart();
        rig.archive().settle().unwrap();
        deliver(&mut rig.archive().cursor("c").unwrap(), usize::MAX, &mut delivered);
        delivered.sort();
        assert_eq!(delivered, Vec::from_iter(rig.readings().into_keys()));
    }
}

#[test]
fn a_cursor_counts_what_is_evicted_before_it_gets_there() {
    let mut rig = Rig::new(ROOMY);
    let cursor = rig.archive().cursor("c").unwrap();
    rig.import(&[("a", "t", 1, 1.0)]);
    rig.limits.bytes = 1;
    rig.run_until(Span::ZERO);
    assert_eq!((cursor.missed(), cursor.peek().unwrap().is_none()), (1, true));
}
