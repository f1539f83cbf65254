//! Readings come out sorted, and each once.

use std::collections::BTreeMap;

use isotherm_core::{Directory, Time};
use proptest::prelude::*;

use super::{read, saved};
use crate::{Options, Recording};

proptest! {
    #![proptest_config(super::seeded(100))]

    #[test]
    fn the_first_valid_of_each_reading_comes_out_in_order_of_time(
        mut rows in prop::collection::vec((0..12_i64, 0..4, 0..3, any::<bool>()), 0..150),
        sorted_share in 0..=4_usize,
    ) {
        let sorted = rows.len() * sorted_share / 4;
        rows[..sorted].sort_by_key(|row| row.0);
        let (mut text, mut first, mut repeated) = ("time,sensor,quantity,value\n".to_owned(), BTreeMap::new(), 0);
        for (number, &(time, sensor, quantity, valid)) in rows.iter().enumerate() {
            let value = if valid { number.to_string() } else { "NaN".into() };
            text += &format!("{time},s{sensor},q{quantity},{value}\n");
            if valid && *first.entry((time, sensor, quantity)).or_insert(number) != number {
                repeated += 1;
            }
        }
        let mut read = read(text).unwrap();
        prop_assert!(read.readings.is_sorted_by_key(|line| line[..20].to_owned()));
        read.readings.sort();
        let expected = first.iter().map(|(&(time, s, q), value)| format!("{} s{s} q{q} {value}", Time::from_secs(time)));
        prop_assert_eq!(read.readings, expected.collect::<Vec<_>>());
        prop_assert_eq!(read.counts.repeated, repeated);
    }
}

#[test]
fn the_period_ends_at_the_last_valid_reading_even_if_it_is_not_kept() {
    let file = saved("time,id,kept,other\n1,a,1,\n5,a,,1\n9,a,NaN,inf\n");
    let options = Options { keep: vec!["kept".into()], ..Options::default() };
    let mut recording = Recording::read(file.path(), &options, &mut Directory::default()).unwrap();
    assert_eq!(recording.period(), Some(Time::from_secs(1)..=Time::from_secs(5)));
    assert_eq!(recording.next_batch().unwrap().map(<[_]>::len), Some(1));
    assert_eq!(recording.next_batch().unwrap(), None);
}
