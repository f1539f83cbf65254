//! Values in order of time, packed so that an hour of them takes little memory.
//!
//! All but the latest lie in blocks, where a time is the gap since the one before: three bytes at
//! one reading a second. Values nearly always come in order, and so seldom disturb a block.

use std::collections::VecDeque;
use std::ops::RangeInclusive;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Time;

/// What a [`Series`] can hold.
pub(crate) trait Value: Copy + Default {
    type Packed: Serialize + DeserializeOwned;

    fn pack(self) -> Self::Packed;

    fn unpack(packed: Self::Packed) -> Self;
}

impl Value for () {
    type Packed = ();

    fn pack(self) {}

    fn unpack((): ()) {}
}

/// Sensors mostly report a few decimals, which take less than half the room of any number.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) enum Number {
    Hundredths(i32),
    /// Also holds the sixteenths of most digital thermometers.
    TenThousandths(i32),
    Other(f64),
}

impl Value for f64 {
    type Packed = Number;

    fn pack(self) -> Number {
        let scaled = |by: f64| (self * by).round() as i32;
        [Number::Hundredths(scaled(1e2)), Number::TenThousandths(scaled(1e4))]
            .into_iter()
            .find(|&short| Self::unpack(short).to_bits() == self.to_bits())
            .unwrap_or(Number::Other(self))
    }

    fn unpack(packed: Number) -> Self {
        match packed {
            Number::Hundredths(count) => f64::from(count) / 1e2,
            Number::TenThousandths(count) => f64::from(count) / 1e4,
            Number::Other(value) => value,
        }
    }
}

/// Some consecutive values, and at least one.
#[derive(Debug)]
struct Block {
    first: Time,
    last: Time,
    len: usize,
    bytes: Box<[u8]>,
}

impl Block {
    fn pack<V: Value>(values: &[(Time, V)]) -> Option<Self> {
        let (first, last) = (values.first()?.0, values.last()?.0);
        let mut before = first;
        let gaps = Vec::from_iter(values.iter().map(|&(time, value)| {
            (time.micros().abs_diff(std::mem::replace(&mut before, time).micros()), value.pack())
        }));
        let bytes = postcard::to_stdvec(&gaps).expect("numbers can be written");
        // A copy, since shrinking the buffer would leave a small hole behind each block.
        Some(Self { first, last, len: values.len(), bytes: bytes[..].into() })
    }

    fn unpack<V: Value>(&self) -> impl Iterator<Item = (Time, V)> + use<V> {
        let gaps: Vec<(u64, V::Packed)> =
            postcard::from_bytes(&self.bytes).expect("`pack` wrote this");
        gaps.into_iter().scan(self.first.micros(), |micros, (gap, value)| {
            *micros = micros.wrapping_add_unsigned(gap);
            Some((Time::from_micros(*micros), V::unpack(value)))
        })
    }
}

/// At most one value for each time. `BLOCK` values are packed together, and late ones may swell a
/// block to twice that.
#[derive(Debug, Default)]
pub(crate) struct Series<V, const BLOCK: usize = 64> {
    blocks: VecDeque<Block>,
    /// Later than all that is in the blocks.
    latest: Vec<(Time, V)>,
}

impl<V: Value, const BLOCK: usize> Series<V, BLOCK> {
    pub(crate) fn len(&self) -> usize {
        self.blocks.iter().map(|block| block.len).sum::<usize>() + self.latest.len()
    }

    /// Adds `value`, unless there is one for `time` already, and says whether it did.
    #[inline]
    pub(crate) fn insert(&mut self, time: Time, value: V) -> bool {
        if self.blocks.back().is_some_and(|block| time <= block.last) {
            return self.insert_late(time, value);
        }
        let is_new = insert(&mut self.latest, time, value);
        if self.latest.len() >= BLOCK {
            self.blocks.extend(Block::pack(self.latest.drain(..BLOCK - 1).as_slice()));
        }
        is_new
    }

    fn insert_late(&mut self, time: Time, value: V) -> bool {
        let place = self.blocks.partition_point(|block| block.last < time);
        let mut values = Vec::from_iter(self.blocks[place].unpack());
        let is_new = insert(&mut values, time, value);
        if is_new {
            self.blocks.remove(place);
            let size = if values.len() < 2 * BLOCK { values.len() } else { BLOCK };
            let blocks = values.chunks(size).rev().filter_map(Block::pack);
            blocks.for_each(|block| self.blocks.insert(place, block));
        }
        is_new
    }

    /// The values timed within `times`, oldest first.
    pub(crate) fn within(&self, times: RangeInclusive<Time>) -> impl Iterator<Item = (Time, V)> {
        let (first, last) = times.into_inner();
        let blocks = self.blocks.range(self.blocks.partition_point(|block| block.last < first)..);
        (blocks.flat_map(Block::unpack).chain(self.latest.iter().copied()))
            .skip_while(move |&(time, _)| time < first)
            .take_while(move |&(time, _)| time <= last)
    }

    /// Drops the values that are not timed within `times`.
    pub(crate) fn keep(&mut self, times: &RangeInclusive<Time>) {
        let stays = |&(time, _): &(Time, V)| times.contains(&time);
        self.blocks.retain_mut(|block| {
            if times.contains(&block.first) && times.contains(&block.last) {
                return true;
            }
            let rest = Block::pack(&Vec::from_iter(block.unpack().filter(stays)));
            rest.map(|rest| *block = rest).is_some()
        });
        self.blocks.shrink_to(2 * self.blocks.len());
        self.latest.retain(stays);
    }

    /// Drops the oldest block, or with none left the oldest value, if the latest time in it
    /// `may_go`. Returns how many values went. The very latest always stays.
    pub(crate) fn drop_oldest(&mut self, may_go: impl Fn(Time) -> bool) -> usize {
        match self.latest[..] {
            [(oldest, _), _, ..] if self.blocks.is_empty() && may_go(oldest) => {
                self.latest.remove(0);
                1
            }
            [] => 0,
            _ => self.blocks.pop_front_if(|block| may_go(block.last)).map_or(0, |block| block.len),
        }
    }
}

#[inline]
fn insert<V>(values: &mut Vec<(Time, V)>, time: Time, value: V) -> bool {
    if values.last().is_none_or(|&(last, _)| last < time) {
        values.push((time, value));
        return true;
    }
    let place = values.binary_search_by_key(&time, |&(time, _)| time).err();
    place.map(|place| values.insert(place, (time, value))).is_some()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    const ALWAYS: RangeInclusive<Time> = Time::MIN..=Time::MAX;

    #[test]
    fn every_number_comes_back_bit_for_bit_and_readings_take_little_room() {
        let room = |value: f64| {
            assert_eq!(f64::unpack(value.pack()).to_bits(), value.to_bits(), "{value}");
            postcard::to_stdvec(&value.pack()).unwrap().len()
        };
        assert_eq!([0.0, 21.37, -40.5, 21.0625, 1013.25].map(room), [2, 3, 3, 4, 4]);
        assert_eq!([-0.0, 0.1 + 0.2, 1e-9, 3e9, f64::MIN].map(room), [9; 5]);
    }

    #[test]
    fn a_series_holds_what_a_plain_map_would() {
        for seed in 0..200 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let (mut series, mut map) = (Series::<f64, 4>::default(), BTreeMap::new());
            for step in 0..200 {
                let mut time = || match rng.u8(..50) {
                    0 => Time::MIN,
                    1 if seed % 2 == 0 => Time::MAX,
                    2..25 => Time::from_secs(step),
                    _ => Time::from_secs(rng.i64(-20..=step)),
                };
                let (one, other) = (time(), time());
                let times = one.min(other)..=one.max(other);
                match rng.u8(..40) {
                    0 => {
                        series.keep(&times);
                        map.retain(|time, _| times.contains(time));
                    }
                    1..4 => {
                        for _ in 0..series.drop_oldest(|time| time < one) {
                            assert!(map.pop_first().unwrap().0 < one && !map.is_empty());
                        }
                    }
                    _ => {
                        let value = (rng.f64() * 1e6).round() / 10_f64.powi(rng.i32(0..8));
                        assert_eq!(series.insert(one, value), !map.contains_key(&one));
                        map.entry(one).or_insert(value);
                    }
                }
                assert_eq!(series.len(), map.len());
                for times in [times, ALWAYS] {
                    let expected = map.range(times.clone()).map(|(&time, &value)| (time, value));
                    assert!(series.within(times).eq(expected), "seed {seed}, step {step}");
                }
            }
        }
    }
}
