//! The equi-join: one table of live readings by key, shared by all sensors.

use std::time::Duration;

use foldhash::HashMap;
use isotherm_sdk::join::{Arrival, Found, Join, ReadingId, Setting};
use isotherm_sdk::{Error, Parameters, Pass, SensorId, Time};

/// A single key reaches 1e-9 to either side, so keys are filed by narrow slot and not by their
/// bits. A slot is over a hundred times as wide as a range, which therefore seldom straddles two.
const SLOTS_PER_UNIT: f64 = (1 << 22) as f64;

const NEEDS_SINGLE_KEYS: &str = "it finds equal keys only, and this similarity gives ranges of \
    keys; use `STRATEGY indexed` or `STRATEGY probe`, or else `SIMILARITY cluster` or \
    `SIMILARITY distance(epsilon = 0)`";

struct Entry {
    key: f64,
    expiry: Time,
    sensor: SensorId,
    id: ReadingId,
}

struct Hash {
    table: HashMap<u64, Vec<Entry>>,
    quota: Option<usize>,
    window: Duration,
    next_sweep: Time,
}

impl Join for Hash {
    fn start(_: &Parameters, setting: Setting) -> Result<Self, Error> {
        if !setting.single_keys {
            return Err(NEEDS_SINGLE_KEYS.into());
        }
        let (table, window) = (HashMap::default(), setting.window);
        Ok(Self { table, quota: None, window, next_sweep: Time(i64::MIN) })
    }

    fn set_quota(&mut self, count: usize) {
        self.quota = Some(count);
    }

    fn arrive(&mut self, arrival: Arrival, _: Pass, found: &mut Found) {
        let Arrival { id, sensor, now, expiry, key } = arrival;
        if now >= self.next_sweep {
            self.sweep(now);
        }
        self.look_up(slot(key.low), arrival, found);
        if slot(key.high) != slot(key.low) {
            self.look_up(slot(key.high), arrival, found);
        }
        let entries = self.table.entry(slot(key.key)).or_default();
        entries.push(Entry { key: key.key, expiry, sensor, id });
        let Some(quota) = self.quota else { return };
        // Of one sensor's readings with one key, only those that expire last will ever be needed.
        let twins = entries.iter().enumerate();
        let twins = twins.filter(|(_, it)| it.sensor == sensor && it.key == key.key);
        if twins.clone().count() > quota
            && let Some((first, _)) = twins.min_by_key(|(_, it)| it.expiry)
        {
            entries.swap_remove(first);
        }
    }
}

impl Hash {
    fn look_up(&self, slot: u64, Arrival { sensor, now, key, .. }: Arrival, found: &mut Found) {
        let matches = |other: &&Entry| {
            other.expiry > now
                && other.sensor != sensor
                && (key.low..=key.high).contains(&other.key)
        };
        let entries = self.table.get(&slot).into_iter().flatten();
        found.partners.extend(entries.filter(matches).map(|other| other.id));
        found.probes += 1;
    }

    fn sweep(&mut self, now: Time) {
        self.table.retain(|_, entries| {
            entries.retain(|entry| entry.expiry > now);
            !entries.is_empty()
        });
        self.next_sweep = now + self.window / 4;
    }
}

fn slot(key: f64) -> u64 {
    // Adding zero turns -0.0, whose bits differ, into 0.0.
    ((key * SLOTS_PER_UNIT).round() + 0.0).to_bits()
}

isotherm_sdk::export_join!(Hash);

#[cfg(test)]
mod tests {
    use isotherm_sdk::similarity::Key;

    use super::*;

    fn start() -> Hash {
        let setting = Setting { window: Duration::from_secs(8), radius: None, single_keys: true };
        Hash::start(&Parameters::new(), setting).unwrap()
    }

    /// How many partners a reading of `value` from a new sensor finds at second `second`.
    fn arrive(hash: &mut Hash, n: u32, second: i64, value: f64) -> usize {
        let (now, key) = (Time::from_secs(second), Key::around(value, 1e-9));
        let (id, sensor, expiry) = (ReadingId(n), SensorId(n), now + hash.window);
        let mut found = Found::default();
        hash.arrive(Arrival { id, sensor, now, expiry, key }, Pass::Live, &mut found);
        found.partners.len()
    }

    #[test]
    fn keys_within_the_slack_are_equal_wherever_the_slots_divide() {
        let border = 0.5 / SLOTS_PER_UNIT;
        for (a, b, equal) in [
            (0.0, -0.0, true),
            (-4e-10, 4e-10, true),
            (0.1 + 0.2, 0.3, true),
            (border - 4e-10, border + 4e-10, true),
            (border + 4e-10, border - 4e-10, true),
            (f64::MAX, f64::MAX, true),
            (f64::MAX, f64::MAX / 2.0, false),
            (1.0, 1.0 + 2e-9, false),
        ] {
            let mut hash = start();
            arrive(&mut hash, 0, 0, a);
            assert_eq!(arrive(&mut hash, 1, 0, b), usize::from(equal), "{a} and {b}");
        }
    }

    #[test]
    fn keys_that_never_come_again_are_forgotten() {
        let mut hash = start();
        for n in 0..1000 {
            arrive(&mut hash, n, n.into(), n.into());
        }
        assert!(hash.table.len() <= 10, "{}", hash.table.len());
    }
}
