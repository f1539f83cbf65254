//! What an aggregate keeps of some values. States merge in any order, and are never subtracted.

use serde::{Deserialize, Serialize};

use crate::query::summary::{Fold, Measure, Statistic, Value, Variable, run};
use crate::{Directory, SensorId, Time};

const SECONDS_IN_AN_HOUR: f64 = 3600.0;

/// One value for an aggregate, and where and when it is from.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Sample<S = SensorId> {
    pub(super) value: f64,
    pub(super) sensor: S,
    pub(super) time: Time,
    /// What `ts` says of it, which for the sum of a period is the period's start.
    pub(super) stamp: Time,
}

/// The value that `measure` takes, if it passes the filter and is not null.
#[inline]
pub(super) fn measured<'a>(
    measure: &'a Measure,
    load: impl Fn(&'a Variable) -> Value<'a>,
) -> Option<f64> {
    if measure.filter.as_ref().is_some_and(|filter| !run(filter, &load).is_true()) {
        return None;
    }
    match run(&measure.argument, &load) {
        Value::Number(number) => Some(number),
        // Only `count` takes other types.
        other => (!other.is_null()).then_some(0.0),
    }
}

/// One or more values, folded. Between gateways `S`, which stands for a sensor, is its id.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum State<S = SensorId> {
    Total {
        count: f64,
        sum: f64,
    },
    /// `squares` sums the squared deviations from the mean.
    Spread {
        count: f64,
        mean: f64,
        squares: f64,
    },
    Trend(Trend),
    Pick(Fold, Sample<S>),
}

/// The sums for a least-squares line. Times are seconds from `origin`, so that they stay small.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Trend {
    count: f64,
    origin: Time,
    mean_time: f64,
    mean_value: f64,
    time_squares: f64,
    products: f64,
}

impl<S> State<S> {
    pub(super) fn fold(&self) -> Option<Fold> {
        match *self {
            Self::Total { .. } => Some(Fold::Total),
            Self::Spread { .. } => Some(Fold::Spread),
            Self::Trend(_) => Some(Fold::Trend),
            Self::Pick(fold @ (Fold::Least | Fold::Greatest | Fold::First | Fold::Last), _) => {
                Some(fold)
            }
            // Only a faulty neighbour could send this.
            Self::Pick(..) => None,
        }
    }

    /// The same, with its sensor given in another way.
    pub(super) fn with_sensor<T>(self, other: impl FnOnce(S) -> Option<T>) -> Option<State<T>> {
        Some(match self {
            Self::Total { count, sum } => State::Total { count, sum },
            Self::Spread { count, mean, squares } => State::Spread { count, mean, squares },
            Self::Trend(trend) => State::Trend(trend),
            Self::Pick(fold, Sample { value, sensor, time, stamp }) => {
                State::Pick(fold, Sample { value, sensor: other(sensor)?, time, stamp })
            }
        })
    }
}

impl State {
    #[inline]
    pub(super) fn of(fold: Fold, sample: Sample) -> Self {
        match fold {
            Fold::Total => Self::Total { count: 1.0, sum: sample.value },
            Fold::Spread => Self::Spread { count: 1.0, mean: sample.value, squares: 0.0 },
            Fold::Trend => Self::Trend(Trend {
                count: 1.0,
                origin: sample.time,
                mean_time: 0.0,
                mean_value: sample.value,
                time_squares: 0.0,
                products: 0.0,
            }),
            _ => Self::Pick(fold, sample),
        }
    }

    /// Takes in one more value. The commonest folds need no state made of it.
    #[inline(always)]
    pub(super) fn add(&mut self, fold: Fold, sample: &Sample, directory: &Directory) {
        match self {
            Self::Total { count, sum } => (*count, *sum) = (*count + 1.0, *sum + sample.value),
            Self::Pick(_, picked) if prefers(fold, sample, picked, directory) => *picked = *sample,
            Self::Pick(..) => {}
            _ => self.merge(&Self::of(fold, *sample), directory),
        }
    }

    /// Takes in a state of the same fold.
    pub(super) fn merge(&mut self, other: &Self, directory: &Directory) {
        match (self, other) {
            (Self::Total { count, sum }, Self::Total { count: more, sum: added }) => {
                *count += more;
                *sum += added;
            }
            (
                Self::Spread { count, mean, squares },
                Self::Spread { count: more, mean: their_mean, squares: their_squares },
            ) => {
                let (gap, share) = (their_mean - *mean, more / (*count + more));
                *squares += their_squares + gap * gap * *count * share;
                *mean += gap * share;
                *count += more;
            }
            (Self::Trend(trend), Self::Trend(other)) => trend.merge(other),
            (Self::Pick(fold, picked), Self::Pick(_, rival)) => {
                if prefers(*fold, rival, picked, directory) {
                    *picked = *rival;
                }
            }
            _ => unreachable!("the states of one measure have one fold"),
        }
    }

    /// All of `states` as one.
    #[inline]
    pub(super) fn merged(
        states: impl IntoIterator<Item = Self>,
        directory: &Directory,
    ) -> Option<Self> {
        let mut states = states.into_iter();
        let mut all = states.next()?;
        states.for_each(|state| all.merge(&state, directory));
        Some(all)
    }
}

impl Trend {
    fn merge(&mut self, other: &Self) {
        let share = other.count / (self.count + other.count);
        let time_gap = (other.origin - self.origin).secs_f64() + other.mean_time - self.mean_time;
        let value_gap = other.mean_value - self.mean_value;
        self.time_squares += other.time_squares + time_gap * time_gap * self.count * share;
        self.products += other.products + time_gap * value_gap * self.count * share;
        self.mean_time += time_gap * share;
        self.mean_value += value_gap * share;
        self.count += other.count;
    }
}

/// Whether `fold` picks `rival` rather than `picked`. Ties go by time, and then by sensor id.
#[inline(always)]
fn prefers(fold: Fold, rival: &Sample, picked: &Sample, directory: &Directory) -> bool {
    let order = || {
        let by_name = || directory.name(rival.sensor).cmp(directory.name(picked.sensor));
        rival.time.cmp(&picked.time).then_with(by_name)
    };
    match fold {
        Fold::Least if rival.value != picked.value => rival.value < picked.value,
        Fold::Greatest if rival.value != picked.value => rival.value > picked.value,
        Fold::Last => order().is_gt(),
        _ => order().is_lt(),
    }
}

/// What `statistic` makes of a state, or of no values at all.
pub(super) fn finish(
    statistic: Statistic,
    state: Option<State>,
    directory: &Directory,
) -> Value<'_> {
    Value::number(match (statistic, state) {
        (Statistic::Count, None) => 0.0,
        (Statistic::Count, Some(State::Total { count, .. })) => count,
        (Statistic::Sum, Some(State::Total { sum, .. })) => sum,
        (Statistic::Mean, Some(State::Total { count, sum })) => sum / count,
        // With one value, or one time, these two divide by zero and so are null.
        (_, Some(State::Spread { count, squares, .. })) => (squares / (count - 1.0)).sqrt(),
        (_, Some(State::Trend(it))) => it.products / it.time_squares * SECONDS_IN_AN_HOUR,
        (Statistic::PickedSensor, Some(State::Pick(_, picked))) => {
            return Value::Text(directory.name(picked.sensor));
        }
        (Statistic::PickedTime, Some(State::Pick(_, picked))) => return Value::Time(picked.stamp),
        (_, Some(State::Pick(_, picked))) => picked.value,
        _ => return Value::Null,
    })
}

/// What `statistic` makes of `samples`, of which nothing is kept.
pub(super) fn fold_at_once(
    fold: Fold,
    statistic: Statistic,
    samples: impl Iterator<Item = Sample>,
    directory: &Directory,
) -> Value<'_> {
    if let Statistic::Percentile(percent) = statistic {
        return percentile(samples.map(|sample| sample.value).collect(), percent);
    }
    finish(statistic, State::merged(samples.map(|it| State::of(fold, it)), directory), directory)
}

/// The percentile of `values`, which are in any order.
pub(super) fn percentile(mut values: Vec<f64>, percent: f64) -> Value<'static> {
    interpolate(values.len(), percent, |rank| {
        *values.select_nth_unstable_by(rank, f64::total_cmp).1
    })
}

/// The percentile of `count` values, given a way to find the one of each rank.
pub(super) fn interpolate(
    count: usize,
    percent: f64,
    mut ranked: impl FnMut(usize) -> f64,
) -> Value<'static> {
    let Some(last) = count.checked_sub(1) else { return Value::Null };
    let rank = last as f64 * percent / 100.0;
    let below = ranked(rank as usize);
    if rank.fract() == 0.0 {
        return Value::Number(below);
    }
    Value::number(below + (ranked(last.min(rank as usize + 1)) - below) * rank.fract())
}
