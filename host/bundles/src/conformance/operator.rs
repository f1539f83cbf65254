//! The rules for an operator. The sandbox checks each answer, so most only have to call it.

use isotherm_core::service::{Operator, Samples};
use isotherm_core::{Span, Time};

use super::{Outcome, Rule, START, require};
use crate::{Binding, Sandbox};

pub(super) const RULES: &[Rule] = &[
    ("gives finite readings of the sensors that it was given", answers_are_sound),
    ("gives the same readings whatever the size of the batch", ignores_batch_size),
    ("keeps its entries apart", keeps_entries_apart),
    ("moves its timer on when it is woken", keeps_its_timer),
    ("copes with extreme values and late readings", survives_extremes),
    ("takes over from its own snapshot, and survives a foreign one", can_be_swapped_in),
];

/// Two sensors, and then two quantities.
const NAMES: [&str; 4] = ["bed-1", "bed-2", "temperature", "humidity"];
const SECONDS: i64 = 60;
const END: Time = Time::from_micros(START.micros() + SECONDS * 1_000_000);

/// The numbers in [`NAMES`] of a sensor and a quantity, a time and a value.
type Row = (u32, u32, i64, f64);

/// Noisy readings with the odd spike, each series once a second.
fn stream() -> Vec<Row> {
    let mut random = fastrand::Rng::with_seed(4);
    let mut rows = Vec::new();
    for second in 0..SECONDS {
        for (sensor, quantity, level) in [(0, 2, 20.0), (0, 3, 60.0), (1, 2, -4.0)] {
            let spike = if random.u8(..20) == 0 { 65.0 } else { 0.0 };
            let value = level + f64::from(random.i8(-5..=5)) / 10.0 + spike;
            rows.push((sensor, quantity, (START + Span::from_secs(second)).micros(), value));
        }
    }
    rows
}

/// Gives what comes out, each reading as text, and the timer.
fn process(
    operator: &mut dyn Operator,
    now: Time,
    rows: &[Row],
) -> Outcome<(Vec<String>, Option<Time>)> {
    let (sensor, quantity, time, value) = rows.iter().copied().collect();
    let given = Samples { names: NAMES.map(String::from).into(), sensor, quantity, time, value };
    let (out, timer) = operator.process(now, &given)?;
    let describe = |row: usize| {
        let [sensor, quantity] =
            [&out.sensor, &out.quantity].map(|it| &out.names[it[row] as usize]);
        format!("{sensor} {quantity} {} {}", Time::from_micros(out.time[row]), out.value[row])
    };
    Ok(((0..out.value.len()).map(describe).collect(), timer))
}

fn answers_are_sound(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (mut operator, stream) = (sandbox.operator(binding)?, stream());
    process(&mut *operator, START, &[])?;
    let (out, _) = process(&mut *operator, END, &stream)?;
    Ok(Some(format!("{} readings in, {} out", stream.len(), out.len())))
}

fn ignores_batch_size(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (at_once, timer) = process(&mut *sandbox.operator(binding)?, END, &stream())?;
    let (mut operator, mut singly) = (sandbox.operator(binding)?, Vec::new());
    let mut timed = timer.is_some();
    for row in stream() {
        let (out, timer) = process(&mut *operator, Time::from_micros(row.2), &[row])?;
        singly.extend(out);
        timed |= timer.is_some();
    }
    if timed {
        return Ok(Some("not compared, as a timer may fire between batches".into()));
    }
    let differs = (0..singly.len().max(at_once.len())).find(|&n| singly.get(n) != at_once.get(n));
    let [alone, batched] =
        [&singly, &at_once].map(|out| differs.and_then(|n| out.get(n)).map_or("nothing", |it| it));
    require!(differs.is_none(), "one at a time it gave {alone}, where a batch gave {batched}");
    Ok(None)
}

fn keeps_entries_apart(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let (alone, _) = process(&mut *sandbox.operator(binding)?, END, &stream())?;
    let (mut first, mut second) = (sandbox.operator(binding)?, sandbox.operator(binding)?);
    process(&mut *first, END, &stream())?;
    let (beside, _) = process(&mut *second, END, &stream())?;
    let fix = "keep all state in the operator itself, or leave out `shared: true`";
    let is_shared = binding.bundle().manifest().shared;
    require!(!is_shared || beside == alone, "one entry's readings changed another's; {fix}");
    Ok((!is_shared).then(|| "each has its own".into()))
}

fn keeps_its_timer(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let mut operator = sandbox.operator(binding)?;
    let (_, mut timer) = process(&mut *operator, END, &stream())?;
    let mut wakings = 0;
    while let Some(due) = timer.filter(|_| wakings < 100) {
        (_, timer) = process(&mut *operator, due.max(END), &[])?;
        wakings += 1;
    }
    Ok((wakings == 0).then(|| "it sets none".into()))
}

fn survives_extremes(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let mut random = fastrand::Rng::with_seed(5);
    let extremes = [0.0, -0.0, f64::MIN_POSITIVE, -1e30, 1e30, 20.0];
    let disturb = |(sensor, quantity, time, _): Row| {
        let time = time - Span::from_secs(random.i64(0..10)).micros();
        (sensor, quantity, time, extremes[random.usize(..extremes.len())])
    };
    let rows: Vec<_> = stream().into_iter().map(disturb).collect();
    process(&mut *sandbox.operator(binding)?, END, &rows)?;
    Ok(None)
}

fn can_be_swapped_in(sandbox: &Sandbox, binding: &Binding) -> Outcome {
    let stream = stream();
    let (before, after) = stream.split_at(stream.len() / 2);
    let mut old = sandbox.operator(binding)?;
    process(&mut *old, Time::from_micros(after[0].2), before)?;

    let (mut heir, mut stranger) = (sandbox.operator(binding)?, sandbox.operator(binding)?);
    heir.restore(&old.snapshot()?)?;
    super::offer_foreign_snapshots(&mut *stranger)?;
    for mut operator in [heir, stranger] {
        process(&mut *operator, END, after)?;
    }
    Ok(None)
}
