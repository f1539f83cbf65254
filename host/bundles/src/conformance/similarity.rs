//! The rules for a similarity.

use isotherm_core::Span;
use isotherm_core::service::{Pass, Places, Readings, Similarity};

use super::{Outcome, Rule, SENSORS, START, WINDOW, nowhere, places, require};
use crate::{Binding, Sandbox};

pub(super) const RULES: &[Rule] = &[
    ("gives each reading a finite key inside its own range", keys_are_sound),
    ("is symmetric", is_symmetric),
    ("claims single keys only if its ranges hold one key", single_keys_are_single),
    ("gives the same keys whatever the size of the batch", ignores_batch_size),
    ("copes with extreme values, late readings and sensors without a position", survives_extremes),
    ("takes over from its own snapshot, and survives a foreign one", can_be_swapped_in),
];

const SECONDS: i64 = 24;
/// How far rounding may move the end of a range, as a share of the key.
const ROUNDING: f64 = 1e-9;

#[derive(Clone, Copy)]
struct Reading {
    sensor: u32,
    time: i64,
    value: f64,
}

#[derive(Clone, Copy)]
struct Keyed {
    reading: Reading,
    key: f64,
    low: f64,
    high: f64,
}

impl Keyed {
    fn reaches(&self, other: &Self) -> bool {
        (self.low..=self.high).contains(&other.key)
    }

    fn nearly_reaches(&self, other: &Self) -> bool {
        let slack = ROUNDING * other.key.abs().max(1.0);
        (self.low - slack..=self.high + slack).contains(&other.key)
    }

    fn is_like_nothing(&self) -> bool {
        self.low > self.high
    }
}

/// Random walks around values of several sizes and both signs, each sensor once a second.
fn field() -> Vec<Reading> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut values = [20.0, 21.0, 0.0, -8.0, 55.0, 1013.0, 20.0, -0.5].repeat(2);
    let mut readings = Vec::new();
    for second in 0..SECONDS {
        let time = (START + Span::from_secs(second)).micros();
        for (sensor, value) in (0..SENSORS).zip(&mut values) {
            let step = f64::from(random.i8(-10..=10)) * if sensor < 8 { 0.01 } else { 0.3 };
            *value = ((*value + step) * 100.0_f64).round() / 100.0;
            readings.push(Reading { sensor, time, value: *value });
        }
    }
    readings
}

fn columns(readings: impl Iterator<Item = Reading>) -> Readings {
    let (sensor, time, value) = readings.map(|it| (it.sensor, it.time, it.value)).collect();
    Readings { sensor, time, value }
}

fn start(sandbox: &Sandbox, binding: &Binding, places: &Places) -> Outcome<Box<dyn Similarity>> {
    let (mut similarity, _) = sandbox.similarity(binding, WINDOW)?;
    similarity.place(places)?;
    Ok(similarity)
}

fn measure(
    similarity: &mut dyn Similarity,
    readings: &[Reading],
    pass: Pass,
) -> Outcome<Vec<Keyed>> {
    let keys = similarity.measure(&columns(readings.iter().copied()), pass)?;
    let (lengths, rows) = ([keys.key.len(), keys.low.len(), keys.high.len()], readings.len());
    require!(lengths == [rows; 3], "{rows} readings got columns of {lengths:?} rows");
    let keyed = |(row, &reading): (usize, &Reading)| {
        let (key, low, high) = (keys.key[row], keys.low[row], keys.high[row]);
        let keyed = Keyed { reading, key, low, high };
        require!(
            keyed.is_like_nothing() || (key.is_finite() && keyed.reaches(&keyed)),
            "the value {:?} got the key {key:?} and the range {low:?} to {high:?}",
            reading.value
        );
        Ok(keyed)
    };
    readings.iter().enumerate().map(keyed).collect()
}

fn keys_are_sound(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let mut similarity = start(sandbox, binding, &places())?;
    measure(&mut *similarity, &[], Pass::Live)?;
    measure(&mut *similarity, &field(), Pass::Live)?;
    Ok(None)
}

fn is_symmetric(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let mut similarity = start(sandbox, binding, &places())?;
    let mut keyed = measure(&mut *similarity, &field(), Pass::Live)?;
    keyed.retain(|it| !it.is_like_nothing());
    let mut candidates = Vec::new();
    for a in &keyed {
        for b in keyed.iter().filter(|b| b.reading.sensor != a.reading.sensor && a.reaches(b)) {
            let (x, y) = (a.reading.value, b.reading.value);
            require!(
                b.nearly_reaches(a),
                "{y} is similar to {x}, but {x} is not to {y}: its key, {}, is outside {} to {}",
                a.key,
                b.low,
                b.high
            );
            candidates.push((a.reading, b.reading));
        }
    }
    let similar = if similarity.refines() {
        refine(&mut *similarity, &candidates)?
    } else {
        candidates.len()
    };
    Ok(Some(format!("{} similar pairs", similar / 2)))
}

/// Asks about every candidate both ways round, and counts those that stand.
fn refine(similarity: &mut dyn Similarity, candidates: &[(Reading, Reading)]) -> Outcome<usize> {
    let mut standing = 0;
    for batch in candidates.chunks(4096) {
        let left = columns(batch.iter().map(|pair| pair.0));
        let right = columns(batch.iter().map(|pair| pair.1));
        let (forth, back) = (similarity.refine(&left, &right)?, similarity.refine(&right, &left)?);
        let is_verdicts = |it: &[u8]| it.len() == batch.len() && it.iter().all(|&byte| byte <= 1);
        require!(
            is_verdicts(&forth) && is_verdicts(&back),
            "`refine` must give 0 or 1 for each row"
        );
        for ((a, b), (forth, back)) in batch.iter().zip(forth.iter().zip(&back)) {
            require!(forth == back, "`refine` depends on the order of {} and {}", a.value, b.value);
            standing += usize::from(*forth);
        }
    }
    Ok(standing)
}

fn single_keys_are_single(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (mut similarity, single_keys) = sandbox.similarity(binding, WINDOW)?;
    similarity.place(&places())?;
    for Keyed { reading, key, low, high } in measure(&mut *similarity, &field(), Pass::Live)? {
        // The ABI allows 1e-9 either way, and that sum is rounded in its turn.
        let single = low > high || (key - low).max(high - key) <= 2e-9;
        require!(single || !single_keys, "{} got the range {low} to {high}", reading.value);
    }
    Ok(None)
}

fn ignores_batch_size(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let at_once = measure(&mut *start(sandbox, binding, &places())?, &field(), Pass::Live)?;
    let mut similarity = start(sandbox, binding, &places())?;
    for expected in at_once {
        let alone = measure(&mut *similarity, &[expected.reading], Pass::Live)?[0];
        let [alone, batched] = [alone, expected].map(|it| [it.key, it.low, it.high]);
        require!(
            alone.map(f64::to_bits) == batched.map(f64::to_bits),
            "{} got the key and range {alone:?} alone, but {batched:?} in a batch",
            expected.reading.value
        );
    }
    Ok(None)
}

fn survives_extremes(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let mut random = fastrand::Rng::with_seed(2);
    let extremes = [0.0, -0.0, f64::MIN_POSITIVE, 1e-30, -1e30, 1e30, 20.0];
    let disturb = |reading: Reading| Reading {
        time: reading.time - random.i64(0..WINDOW.micros()),
        value: extremes[random.usize(..extremes.len())],
        ..reading
    };
    let readings: Vec<_> = field().into_iter().map(disturb).collect();
    measure(&mut *start(sandbox, binding, &nowhere())?, &readings, Pass::Live)?;
    Ok(None)
}

fn can_be_swapped_in(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let field = field();
    let (before, after) = field.split_at(field.len() / 3);
    let mut old = start(sandbox, binding, &places())?;
    measure(&mut *old, before, Pass::Live)?;

    let (mut heir, _) = sandbox.similarity(binding, WINDOW)?;
    heir.restore(&old.snapshot()?)?;
    let (mut stranger, _) = sandbox.similarity(binding, WINDOW)?;
    super::offer_foreign_snapshots(&mut *stranger)?;
    for mut similarity in [heir, stranger] {
        similarity.place(&places())?;
        measure(&mut *similarity, before, Pass::Replay)?;
        measure(&mut *similarity, after, Pass::Live)?;
    }
    Ok(None)
}
