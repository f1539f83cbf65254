//! Which sensors are joined by an edge, and until when, without keeping their pairs. The manual
//! calls such sensors linked; in code, a link is always between gateways.
//!
//! A reading *supports* an edge until it or its latest partner on the other side expires. So an edge
//! of strength S lasts until the S-th longest support on either side ends, and the S longest of
//! each side are all that need be kept, however long the window.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use foldhash::HashMap;
use smallvec::SmallVec;

use super::observer::Observer;
use super::pairing::Partner;
use super::window::Entry;
use crate::directory::slot;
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
#[repr(align(128))]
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

/// What the arrival being added has to do with another sensor.
#[derive(Clone, Copy, Debug)]
struct Touch {
    couple: u32,
    latest_partner: Time,
    /// What a support on the other sensor's side must outlast to be kept.
    to_beat: Time,
}

pub(super) struct Edges {
    strength: usize,
    window: Span,
    couples: Vec<Couple>,
    /// For each couple.
    has_edge: Vec<bool>,
    vacant: Vec<u32>,
    /// By the lower sensor, and then the higher. One table for all would not stay in the cache.
    index: Vec<HashMap<SensorId, u32>>,
    timers: BinaryHeap<Reverse<(Time, u32)>>,
    len: usize,
    /// By sensor, so that an arrival costs one lookup for each sensor and not for each pair.
    touches: Vec<Option<Touch>>,
    touched: Vec<SensorId>,
}

impl Edges {
    pub(super) fn new(strength: u32, window: Span) -> Self {
        Self {
            strength: strength.max(1) as usize,
            window,
            couples: Vec::new(),
            has_edge: Vec::new(),
            vacant: Vec::new(),
            index: Vec::new(),
            timers: BinaryHeap::new(),
            len: 0,
            touches: Vec::new(),
            touched: Vec::new(),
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
        // In a large field each lookup waits for memory. In a loop of their own, the waits overlap.
        for partner in partners {
            let touch = match self.touches.get_mut(partner.sensor.index()) {
                Some(Some(touch)) => touch,
                _ => self.touch(here, partner.sensor),
            };
            touch.latest_partner = touch.latest_partner.max(partner.time);
        }
        for &other in &self.touched {
            let Some(touch) = &mut self.touches[other.index()] else { continue };
            let [own, theirs] = self.couples[touch.couple as usize].sides_from(here);
            let until = touch.latest_partner.min(arrival.time);
            own.offer(Support { reading: arrival.time, until }, strength);
            touch.to_beat = theirs.holds(strength);
        }
        self.offer_partners(arrival, partners);
        while let Some(other) = self.touched.pop() {
            let Some(touch) = self.touches[other.index()].take() else { continue };
            if !self.has_edge[touch.couple as usize] {
                self.review(touch.couple, arrival.at, observer);
            }
        }
        true
    }

    /// Most partners are too old to matter. Which ones is a coin toss, so they are sifted first.
    fn offer_partners(&mut self, arrival: &Entry, partners: &[Partner]) {
        const AT_ONCE: usize = 64;
        let support = |reading: Time| Support { reading, until: reading.min(arrival.time) };
        for partners in partners.chunks(AT_ONCE) {
            let (mut useful, mut count) = ([(0, 0); AT_ONCE], 0);
            for (n, partner) in partners.iter().enumerate() {
                let Some(touch) = self.touches[partner.sensor.index()] else { continue };
                useful[count % AT_ONCE] = (n as u32, touch.couple);
                count += usize::from(support(partner.time).until > touch.to_beat);
            }
            for &(n, couple) in &useful[..count] {
                let Partner { sensor, time, .. } = partners[n as usize];
                let [theirs, _] = self.couples[couple as usize].sides_from(sensor);
                theirs.offer(support(time), self.strength);
            }
        }
    }

    fn touch(&mut self, here: SensorId, other: SensorId) -> &mut Touch {
        let sensors = [here.min(other), here.max(other)];
        let couple = *slot(&mut self.index, sensors[0]).entry(sensors[1]).or_insert_with(|| {
            let new = Couple { sensors, sides: Default::default(), due: Time::MAX };
            let number = self.vacant.pop().unwrap_or(self.couples.len() as u32);
            match self.couples.get_mut(number as usize) {
                Some(vacant) => *vacant = new,
                None => self.couples.push(new),
            }
            self.has_edge.resize(self.couples.len(), false);
            number
        });
        self.touched.push(other);
        slot(&mut self.touches, other).insert(Touch {
            couple,
            latest_partner: Time::MIN,
            to_beat: Time::MIN,
        })
    }

    /// Gives a couple an edge, takes it away or forgets the couple, and sees that a timer is set for its next change.
    fn review(&mut self, number: u32, now: Time, observer: &mut impl Observer) {
        let couple = &mut self.couples[number as usize];
        let has_edge = couple.holds(self.strength) + self.window > now;
        if has_edge != std::mem::replace(&mut self.has_edge[number as usize], has_edge) {
            self.len = if has_edge { self.len + 1 } else { self.len - 1 };
            let [a, b] = couple.sensors;
            observer.edge(if has_edge { Sign::Plus } else { Sign::Minus }, a, b);
        }
        let due = couple.holds(if has_edge { self.strength } else { 1 }) + self.window;
        if due <= now {
            let filed = &mut self.index[couple.sensors[0].index()];
            filed.remove(&couple.sensors[1]);
            if filed.is_empty() {
                filed.shrink_to_fit();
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
        let number = self.index.get(low.index()).and_then(|filed| filed.get(&high));
        number.is_some_and(|&number| self.has_edge[number as usize])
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
