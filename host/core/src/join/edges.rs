//! Which sensors are joined by an edge, and until when, without keeping their pairs. The manual
//! calls such sensors linked; in code, a link is always between gateways.
//!
//! A reading *supports* an edge until it or its latest partner on the other side expires. So an edge
//! of strength S lasts until the S-th longest support on either side ends, and the S longest of
//! each side are all that need be kept, however long the window.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::{black_box, select_unpredictable};

use smallvec::SmallVec;

use super::observer::Observer;
use super::pairing::Partner;
use super::sparse::Sparse;
use super::window::Entry;
use crate::row::Sign;
use crate::{SensorId, Span, Time};

/// The most pairs of sensors that have a live match.
const MAX_COUPLES: usize = 2_000_000;

/// Times here are those of readings; adding the window gives expiries.
#[derive(Clone, Copy, Debug)]
struct Support {
    /// Identifies the reading among its sensor's.
    reading: Time,
    /// Its own time or its latest partner's, whichever is earlier.
    until: Time,
}

impl Support {
    #[inline(always)]
    fn either(first: bool, a: Self, b: Self) -> Self {
        Self {
            reading: select_unpredictable(first, a.reading, b.reading),
            until: select_unpredictable(first, a.until, b.until),
        }
    }
}

/// One sensor's longest supports, longest first.
#[derive(Debug, Default)]
struct Side(SmallVec<[Support; 3]>);

impl Side {
    /// Each place keeps the longer of two supports and passes the other down. Where `new` belongs
    /// is a coin toss, so this has no branch on it.
    #[inline(always)]
    fn offer(&mut self, new: Support, strength: usize) {
        let mut passed = new;
        for kept in &mut self.0 {
            let (old, gives_way) = (*kept, passed.until >= kept.until);
            *kept = Support::either(gives_way, passed, old);
            passed = Support::either(gives_way, old, passed);
            // A reading has one support, so the shorter of its two goes no further.
            passed.until =
                select_unpredictable(old.reading == new.reading, Time::MIN, passed.until);
        }
        // Supports only ever lengthen, so one that falls off the end will never be needed.
        if self.0.len() < strength && passed.until > Time::MIN {
            self.0.push(passed);
        }
    }

    /// When fewer than `count` supports will be left.
    fn holds(&self, count: usize) -> Time {
        self.0.get(count - 1).map_or(Time::MIN, |support| support.until)
    }
}

/// Two sensors that have a live match, with an edge or without. It fills two cache lines.
#[derive(Debug)]
#[repr(C, align(128))]
struct Couple {
    /// Ascending; `sides` is in the same order.
    sensors: [SensorId; 2],
    sides: [Side; 2],
    /// When to look at it again. Timers with another time are stale.
    due: Time,
}

impl Couple {
    /// The side of `sensor`, and then the other.
    fn sides_from(&mut self, sensor: SensorId) -> [&mut Side; 2] {
        let [first, second] = &mut self.sides;
        if sensor == self.sensors[0] { [first, second] } else { [second, first] }
    }

    fn holds(&self, count: usize) -> Time {
        self.sides[0].holds(count).min(self.sides[1].holds(count))
    }
}

pub(super) struct Edges {
    strength: usize,
    window: Span,
    couples: Vec<Couple>,
    /// For each couple.
    has_edge: Vec<bool>,
    vacant: Vec<u32>,
    /// For each sensor its couples, in order of the other sensor.
    index: Sparse<Vec<(SensorId, u32)>>,
    timers: BinaryHeap<Reverse<(Time, u32)>>,
    len: usize,
    /// For each run of an arrival's partners that are of one sensor: the couple, and its length.
    runs: Vec<(u32, usize)>,
}

impl Edges {
    pub(super) fn new(strength: u32, window: Span) -> Self {
        Self {
            strength: strength.max(1) as usize,
            window,
            couples: Vec::new(),
            has_edge: Vec::new(),
            vacant: Vec::new(),
            index: Sparse::default(),
            timers: BinaryHeap::new(),
            len: 0,
            runs: Vec::new(),
        }
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }

    /// Roughly, with the index and the timers.
    pub(super) fn bytes(&self) -> usize {
        let spilled = if self.strength > 3 { 2 * self.strength * size_of::<Support>() } else { 0 };
        (self.couples.len() - self.vacant.len()) * (size_of::<Couple>() * 3 / 2 + spilled)
    }

    /// Adds an arrival's pairs, or none of them if there is no room.
    pub(super) fn add(
        &mut self,
        arrival: &Entry,
        partners: &[Partner],
        observer: &mut impl Observer,
    ) -> bool {
        if self.couples.len() - self.vacant.len() >= MAX_COUPLES {
            return partners.is_empty();
        }
        let (here, strength) = (arrival.sensor, self.strength);
        let mut runs = std::mem::take(&mut self.runs);
        let by_sensor = partners.chunk_by(|a, b| a.sensor == b.sensor);
        runs.extend(by_sensor.map(|run| (self.couple(here, run[0].sensor), run.len())));
        // In a large field each couple waits for memory. In a loop of their own, the waits overlap.
        for &(number, _) in &runs {
            let couple = &self.couples[number as usize];
            black_box((couple.sensors, couple.due));
        }
        let mut rest = partners;
        for (number, length) in runs.drain(..) {
            let [own, theirs] = self.couples[number as usize].sides_from(here);
            let (to_beat, mut longest) = (theirs.holds(strength), Time::MIN);
            for partner in rest.split_off(..length).unwrap_or_default() {
                let until = partner.time.min(arrival.time);
                longest = longest.max(until);
                if until > to_beat {
                    theirs.offer(Support { reading: partner.time, until }, strength);
                }
            }
            own.offer(Support { reading: arrival.time, until: longest }, strength);
            if !self.has_edge[number as usize] {
                self.review(number, arrival.at, observer);
            }
        }
        self.runs = runs;
        true
    }

    #[inline]
    fn couple(&mut self, here: SensorId, other: SensorId) -> u32 {
        self.find(here, other).unwrap_or_else(|| self.add_couple(here, other))
    }

    #[inline]
    fn find(&self, here: SensorId, other: SensorId) -> Option<u32> {
        let filed = self.index.get(here)?;
        filed.binary_search_by_key(&other, |it| it.0).ok().map(|at| filed[at].1)
    }

    #[inline(never)]
    fn add_couple(&mut self, a: SensorId, b: SensorId) -> u32 {
        let new =
            Couple { sensors: [a.min(b), a.max(b)], sides: Default::default(), due: Time::MAX };
        let number = self.vacant.pop().unwrap_or(self.couples.len() as u32);
        match self.couples.get_mut(number as usize) {
            Some(vacant) => *vacant = new,
            None => self.couples.push(new),
        }
        self.has_edge.resize(self.couples.len(), false);
        for (one, other) in [(a, b), (b, a)] {
            let filed = &mut self.index[one];
            filed.insert(filed.partition_point(|it| it.0 < other), (other, number));
        }
        number
    }

    /// Gives a couple an edge, takes it away or forgets the couple, and sees that a timer is set for its next change.
    fn review(&mut self, number: u32, now: Time, observer: &mut impl Observer) {
        let couple = &mut self.couples[number as usize];
        let [a, b] = couple.sensors;
        let has_edge = couple.holds(self.strength) + self.window > now;
        if has_edge != std::mem::replace(&mut self.has_edge[number as usize], has_edge) {
            self.len = if has_edge { self.len + 1 } else { self.len - 1 };
            observer.edge(if has_edge { Sign::Plus } else { Sign::Minus }, a, b);
        }
        let due = couple.holds(if has_edge { self.strength } else { 1 }) + self.window;
        if due <= now {
            for (one, other) in [(a, b), (b, a)] {
                let filed = &mut self.index[one];
                filed.remove(filed.partition_point(|it| it.0 < other));
                if filed.is_empty() {
                    filed.shrink_to_fit();
                }
            }
            self.vacant.push(number);
        } else if due < couple.due {
            couple.due = due;
            self.timers.push(Reverse((due, number)));
        }
    }

    /// No edge ends before this, though none need end then.
    pub(super) fn next_expiry(&self) -> Option<Time> {
        self.timers.peek().map(|&Reverse((due, _))| due)
    }

    pub(super) fn expire(&mut self, now: Time, observer: &mut impl Observer) {
        while let Some(&Reverse((due, number))) = self.timers.peek().filter(|next| next.0.0 <= now)
        {
            self.timers.pop();
            let couple = &mut self.couples[number as usize];
            if couple.due == due {
                couple.due = Time::MAX;
                self.review(number, now, observer);
            }
        }
    }

    /// Every edge.
    pub(super) fn iter(&self) -> impl Iterator<Item = [SensorId; 2]> {
        let couples = self.couples.iter().zip(&self.has_edge);
        couples.filter_map(|(couple, has_edge)| has_edge.then_some(couple.sensors))
    }

    fn has(&self, [low, high]: [SensorId; 2]) -> bool {
        self.find(low, high).is_some_and(|number| self.has_edge[number as usize])
    }

    /// Ends the edges that `next` lacks, and forms those that only it has.
    pub(super) fn difference(&self, next: &Self, observer: &mut impl Observer) {
        for (sign, these, those) in [(Sign::Minus, self, next), (Sign::Plus, next, self)] {
            these
                .iter()
                .filter(|&edge| !those.has(edge))
                .for_each(|[a, b]| observer.edge(sign, a, b));
        }
    }
}
