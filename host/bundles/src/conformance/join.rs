//! The rules for a join, which is held against a brute-force one.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use isotherm_core::service::{Arrivals, Join, Note, Pass};
use isotherm_core::{Directory, Span, Time};

use super::{Outcome, Rule, SENSORS, START, WINDOW, nowhere, places, require};
use crate::sandbox::Setting;
use crate::{Binding, Sandbox, StartError};

pub(super) const RULES: &[Rule] = &[
    ("finds pairs and invents none, with a radius", within_a_radius),
    ("finds pairs and invents none, among sensors without a position", without_positions),
    ("finds pairs and invents none, on single keys", on_single_keys),
    ("under a quota, leaves out only partners that expire first", keeps_its_quota),
    ("hands over a dense batch in pieces", drains_in_pieces),
    ("takes over from its own snapshot, and survives a foreign one", can_be_swapped_in),
];

const ARRIVALS: usize = 600;
const BATCH: usize = 50;
/// The join on which the rules that are not about settings are tried. Every join should take it.
const PLAIN: Setting =
    Setting { window: WINDOW, radius: Some(2.0), single_keys: true, quota: None };

/// A run of arrivals, some of them late, whose ids wrap around halfway.
struct Scene {
    setting: Setting,
    arrivals: Arrivals,
}

impl Scene {
    const FIRST_ID: u32 = u32::MAX - ARRIVALS as u32 / 2;

    fn new(setting: Setting) -> Self {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut arrivals, mut now) = (Arrivals::default(), START);
        let reach = if setting.single_keys { 0.0 } else { 0.5 };
        for row in 0..ARRIVALS as u32 {
            // Whole steps make readings expire at the very instant of an arrival.
            now = now + Span::from_millis(250 * random.i64(0..2));
            let lateness =
                Span::from_secs(if random.u8(..10) == 0 { random.i64(1..10) } else { 0 });
            let key = f64::from(random.i8(-4..=4)) / 2.0;
            arrivals.id.push(Self::FIRST_ID.wrapping_add(row));
            arrivals.sensor.push(random.u32(..SENSORS));
            arrivals.now.push(now.micros());
            arrivals.expiry.push((now - lateness + WINDOW).micros());
            arrivals.key.push(key);
            arrivals.low.push(key - reach);
            arrivals.high.push(key + reach);
        }
        Self { setting, arrivals }
    }

    fn rows(&self, rows: Range<usize>) -> Arrivals {
        let all = &self.arrivals;
        Arrivals {
            id: all.id[rows.clone()].to_vec(),
            sensor: all.sensor[rows.clone()].to_vec(),
            now: all.now[rows.clone()].to_vec(),
            expiry: all.expiry[rows.clone()].to_vec(),
            key: all.key[rows.clone()].to_vec(),
            low: all.low[rows.clone()].to_vec(),
            high: all.high[rows].to_vec(),
        }
    }

    /// Why the arrival at `partner` may not be named for the one at `row`, if it may not.
    fn objection(&self, row: usize, partner: usize) -> Option<&'static str> {
        let all = &self.arrivals;
        if partner >= row {
            Some("had not arrived before it")
        } else if all.expiry[partner] <= all.now[row] {
            Some("had expired")
        } else if all.sensor[partner] == all.sensor[row] {
            Some("is from the same sensor")
        } else if !(all.low[row]..=all.high[row]).contains(&all.key[partner]) {
            Some("has a key outside its range")
        } else {
            None
        }
    }

    /// The pairs of rows that an exact join must find.
    fn pairs(&self) -> BTreeSet<(usize, usize)> {
        let places = places();
        let near = |row: usize, partner: usize| {
            let [a, b] = [row, partner].map(|row| self.arrivals.sensor[row] as usize);
            let [x, y, z] = [&places.x, &places.y, &places.z].map(|axis| axis[a] - axis[b]);
            self.setting.radius.is_none_or(|radius| x * x + y * y + z * z <= radius * radius)
        };
        let all = (0..ARRIVALS).flat_map(|row| (0..row).map(move |partner| (row, partner)));
        all.filter(|&(row, partner)| self.objection(row, partner).is_none() && near(row, partner))
            .collect()
    }

    fn place(&self, join: &mut dyn Join) -> Outcome<()> {
        Ok(join.place(&if self.setting.radius.is_some() { places() } else { nowhere() })?)
    }

    /// Pushes `rows`, pulls them all back `limit` partners at a time, and gives the pairs.
    fn feed(
        &self,
        join: &mut dyn Join,
        rows: Range<usize>,
        pass: Pass,
        limit: u32,
    ) -> Outcome<BTreeSet<(usize, usize)>> {
        join.push(&self.rows(rows.clone()), pass)?;
        let (mut row, mut found) = (rows.start, BTreeSet::new());
        while row < rows.end {
            let pairs = join.pull(limit)?;
            check_counts(&pairs.counts, pairs.partners.len(), rows.end - row, limit)?;
            let mut ids = pairs.partners.iter();
            for &count in &pairs.counts {
                for id in ids.by_ref().take(count as usize) {
                    let partner = id.wrapping_sub(Self::FIRST_ID) as usize;
                    let objection = self.objection(row, partner).unwrap_or_default();
                    require!(objection.is_empty(), "arrival {row} got a partner that {objection}");
                    require!(found.insert((row, partner)), "arrival {row} got one partner twice");
                }
                row += 1;
            }
        }
        Ok(found)
    }
}

fn check_counts(counts: &[u32], partners: usize, queued: usize, limit: u32) -> Outcome<()> {
    let dealt = counts.len();
    require!((1..=queued).contains(&dealt), "a pull dealt with {dealt} of {queued} arrivals");
    let total = |counts: &[u32]| counts.iter().map(|&count| u64::from(count)).sum::<u64>();
    require!(total(counts) == partners as u64, "`counts` does not add up to {partners} partners");
    let before_last = total(&counts[..dealt - 1]);
    require!(before_last < limit.into(), "a pull went on past its limit of {limit} partners");
    Ok(())
}

/// Tells a join that learns from the tracker about two sensors coming together and parting.
fn send_notes(join: &mut dyn Join, now: Time) -> Outcome<()> {
    let mut directory = Directory::default();
    if let (true, Ok(a), Ok(b)) =
        (join.wants_notes(), directory.add_sensor("a"), directory.add_sensor("b"))
    {
        join.notify(now, &[Note::EdgeFormed(a, b), Note::Joined(a, 1), Note::Joined(b, 1)])?;
        join.notify(now, &[Note::EdgeEnded(a, b), Note::Left(a), Note::Left(b)])?;
    }
    Ok(())
}

fn against_brute_force(sandbox: &Sandbox, binding: &Binding, setting: Setting) -> Outcome {
    let mut join = match sandbox.join(binding, setting) {
        Err(StartError::Refused { reason, .. }) => return Ok(Some(format!("declined: {reason}"))),
        started => started?,
    };
    let (scene, mut found) = (Scene::new(setting), BTreeSet::new());
    scene.place(&mut *join)?;
    for start in (0..ARRIVALS).step_by(BATCH) {
        found.extend(scene.feed(&mut *join, start..start + BATCH, Pass::Live, 10_000)?);
        send_notes(&mut *join, Time::from_micros(scene.arrivals.now[start + BATCH - 1]))?;
    }
    let pairs = scene.pairs();
    let (found, all) = (pairs.intersection(&found).count(), pairs.len());
    require!(found > 0, "it found none of {all} pairs");
    Ok(Some(if found == all {
        format!("all {all} pairs")
    } else {
        format!("{found} of {all} pairs")
    }))
}

fn within_a_radius(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    against_brute_force(sandbox, binding, Setting { single_keys: false, ..PLAIN })
}

fn without_positions(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    against_brute_force(sandbox, binding, Setting { single_keys: false, radius: None, ..PLAIN })
}

fn on_single_keys(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    against_brute_force(sandbox, binding, PLAIN)
}

fn keeps_its_quota(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    const QUOTA: usize = 2;
    let mut scene = Scene::new(PLAIN);
    // With fewer sensors and keys, each arrival has more partners than it needs.
    let Arrivals { sensor, key, low, high, .. } = &mut scene.arrivals;
    sensor.iter_mut().for_each(|sensor| *sensor %= 3);
    [key, low, high].into_iter().flatten().for_each(|key| *key = key.signum());
    // By arrival and other sensor, the expiries of the partners that matter.
    let run = |quota| -> Outcome<_> {
        let (mut join, all) = (sandbox.join(binding, Setting { quota, ..PLAIN })?, &scene.arrivals);
        scene.place(&mut *join)?;
        let found = scene.feed(&mut *join, 0..ARRIVALS, Pass::Live, 10_000)?;
        let mut last = BTreeMap::<_, Vec<i64>>::new();
        for &(row, partner) in &found {
            let expiries = last.entry((row, all.sensor[partner])).or_default();
            expiries.push(all.expiry[partner]);
            expiries.sort_by(|a, b| b.cmp(a));
            expiries.truncate(QUOTA);
        }
        Ok((found.len(), last))
    };
    let ((all, wanted), (named, given)) = (run(None)?, run(Some(QUOTA as u32))?);
    let differs = |key: &&_| given.get(key).is_some_and(|given| *given != wanted[key]);
    let (row, _) = wanted.keys().find(differs).copied().unwrap_or((ARRIVALS, 0));
    require!(row == ARRIVALS, "arrival {row} lacks one of the {QUOTA} partners that expire last");
    Ok(Some(format!("{named} pairs in place of {all}")))
}

fn drains_in_pieces(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (scene, mut join) = (Scene::new(PLAIN), sandbox.join(binding, PLAIN)?);
    scene.place(&mut *join)?;
    scene.feed(&mut *join, 0..ARRIVALS, Pass::Live, 1)?;
    Ok(None)
}

fn can_be_swapped_in(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (scene, mut old) = (Scene::new(PLAIN), sandbox.join(binding, PLAIN)?);
    scene.place(&mut *old)?;
    scene.feed(&mut *old, 0..BATCH, Pass::Live, 10_000)?;

    let (mut heir, mut stranger) = (sandbox.join(binding, PLAIN)?, sandbox.join(binding, PLAIN)?);
    heir.restore(&old.snapshot()?)?;
    super::offer_foreign_snapshots(&mut *stranger)?;
    for mut join in [heir, stranger] {
        scene.place(&mut *join)?;
        scene.feed(&mut *join, 0..BATCH, Pass::Replay, 10_000)?;
        scene.feed(&mut *join, BATCH..ARRIVALS, Pass::Live, 10_000)?;
    }
    Ok(None)
}
