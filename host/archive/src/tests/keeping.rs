//! What goes, and when.

use super::*;

fn seconds(readings: &Readings) -> Vec<i64> {
    readings.keys().map(|(time, ..)| time / 1_000_000).collect()
}

fn size(rig: &Rig) -> u64 {
    files(rig.folder.path()).iter().map(|path| path.metadata().unwrap().len()).sum()
}

#[test]
fn what_was_written_first_goes_first_whatever_its_date() {
    let mut rig = Rig::new(Limits { bytes: 64 << 10, age: None, arrival_bytes: 0 });
    // Each round is dated before the last, as after a boot with an earlier clock.
    for round in (0..60).rev() {
        rig.feed(&["a"], round * 1000..round * 1000 + 1000);
        rig.archive().settle().unwrap();
        assert!(size(&rig) <= 64 << 10);
    }
    let kept = seconds(&rig.readings());
    assert!((20_000..32_000).contains(&kept.len()), "{}", kept.len());
    assert_eq!(kept, Vec::from_iter(0..kept.len() as i64));
}

#[test]
fn a_chatty_query_takes_a_tenth_and_pushes_out_no_reading() {
    let mut rig = Rig::new(Limits { bytes: 256 << 10, age: None, arrival_bytes: 0 });
    let mut rng = fastrand::Rng::with_seed(1);
    for round in 0..80 {
        let noise = String::from_iter((0..6000).map(|_| rng.alphanumeric()));
        rig.archive().add_line("chatty", line(round, &noise));
        rig.feed(&["a"], round..round + 1);
    }
    rig.archive().settle().unwrap();
    let bytes = rig.archive().status().result_bytes;
    assert!((10_000..=26_214).contains(&bytes), "{bytes}");
    assert_eq!(lines(&rig.archive().reader(), "chatty").last().unwrap().time.micros(), 79);
    assert_eq!(rig.readings().len(), 80);
}

#[test]
fn age_counts_the_time_that_the_archive_has_run_also_across_restarts() {
    let hours = |count: i64| Span::from_secs(count * 3600);
    let mut rig = Rig::new(Limits { age: Some(hours(16)), ..ROOMY });
    for hour in 0..10 {
        rig.run_until(hours(hour));
        rig.archive().add_line("q", line(hour, "said"));
        rig.feed(&["a"], hour..hour + 1);
    }
    rig.restart();
    rig.run_until(hours(7));
    assert_eq!(seconds(&rig.readings()), Vec::from_iter(0..10));
    rig.run_until(hours(13));
    assert_eq!(seconds(&rig.readings()), [6, 7, 8, 9]);
    assert_eq!(lines(&rig.archive().reader(), "q").len(), 4);
    rig.run_until(hours(17));
    assert_eq!(rig.readings(), Readings::new());
}

#[test]
fn journals_stay_only_while_windows_need_them_and_far_readings_go_with_them() {
    let mut rig = Rig::new(ROOMY);
    for round in 0..4 {
        rig.feed(&["a", "far"], round * 10..round * 10 + 10);
        rig.archive().compact().unwrap();
    }
    assert!(rig.archive().status().journal_bytes < 2000, "the padding has gone");
    rig.archive().maintain(ROOMY, Time::from_secs(25), Span::ZERO);
    rig.archive().settle().unwrap();
    assert_eq!((rig.recalled().len(), rig.readings().len()), (40, 40));
    assert_eq!(rig.archive().latest(), Some(Time::from_secs(39)));
    assert_eq!(rig.archive().status().journals_cut, 0);

    rig.limits.arrival_bytes = 1;
    rig.run_until(Span::ZERO);
    assert_eq!((rig.recalled().len(), rig.archive().status().journals_cut), (0, 2));
}

#[test]
fn a_scan_is_not_disturbed_by_what_is_merged_or_evicted_meanwhile() {
    let mut rig = Rig::new(ROOMY);
    rig.feed(&["a"], 0..10);
    rig.archive().compact().unwrap();
    rig.feed(&["a"], 10..20);
    let mut scan = rig.archive().reader().scan(&Selection::default()).unwrap();
    rig.feed(&["a"], 20..30);
    rig.archive().compact().unwrap();
    rig.limits.bytes = 1;
    rig.run_until(Span::ZERO);
    assert_eq!((drain(&mut scan).len(), rig.readings().len()), (20, 0));
    drop(scan);
    rig.archive().settle().unwrap();
    assert_eq!(rig.files("readings").len(), 0);
}

#[test]
fn an_import_says_when_it_has_pushed_readings_out() {
    let mut rig = Rig::new(Limits { bytes: 32 << 10, ..ROOMY });
    let mut rng = fastrand::Rng::with_seed(1);
    let readings = Vec::from_iter((0..8000).map(|time| ("a", "t", time, rng.f64())));
    assert!(!rig.import(&readings[..1000]).has_evicted);
    assert!(rig.import(&readings).has_evicted);
    assert!(size(&rig) <= 32 << 10);
}
