//! A source's readings as operators leave them.

use std::ops::RangeInclusive;

use isotherm_bundles::{Binding, Sandbox};
use isotherm_core::service::{Fault, Operator, Samples};
use isotherm_core::{Directory, Reading, Span, Time};
use isotherm_csv::Counts;

use super::{ReplayError, Source};

/// An operator may name new quantities and change times, so all of it is done first, in memory.
const MAX_READINGS: usize = 10_000_000;
const BATCH: usize = 4096;

/// Each sensor has its own instances, as if it were an entry of a manifest.
pub struct Operated {
    source: Box<dyn Source>,
    /// In order of time.
    pub readings: Vec<Reading>,
    /// How many the operators were given.
    pub given: usize,
    quantities: Vec<String>,
    played: usize,
}

fn check_room(readings: &[Reading]) -> Result<(), ReplayError> {
    let message =
        || format!("operators are tried on at most {MAX_READINGS} readings; give fewer").into();
    if readings.len() > MAX_READINGS { Err(ReplayError::Source(message())) } else { Ok(()) }
}

impl Operated {
    /// Takes all of `source` through `operators`, in order.
    pub fn new(
        mut source: Box<dyn Source>,
        operators: &[Binding],
        sandbox: &Sandbox,
        directory: &mut Directory,
    ) -> Result<Self, ReplayError> {
        let mut given = Vec::new();
        while let Some(batch) = source.next_batch_until(Time::MAX)? {
            given.extend_from_slice(batch);
            check_room(&given)?;
        }
        let end = source.period().map_or(Time::MIN, |period| *period.end());
        given.sort_by_key(|reading| reading.sensor);
        // While one instance is left, a script's engine is not started anew for each sensor.
        let _first: Vec<_> =
            operators.iter().map(|it| sandbox.operator(it)).collect::<Result<_, _>>()?;
        let mut readings = Vec::new();
        for of_sensor in given.chunk_by(|a, b| a.sensor == b.sensor) {
            let mut flow = of_sensor.to_vec();
            for binding in operators {
                flow = operate(&mut *sandbox.operator(binding)?, &flow, end, directory)?;
            }
            readings.extend(flow);
            check_room(&readings)?;
        }
        let identity = |it: &Reading| (it.time, it.sensor, it.quantity);
        readings.sort_by_key(identity);
        readings.dedup_by_key(|reading| identity(reading));
        let quantities = directory.quantities().map(str::to_owned).collect();
        Ok(Self { source, readings, given: given.len(), quantities, played: 0 })
    }
}

/// Each reading comes at its own time, and the operator's timer runs until `end`.
fn operate(
    operator: &mut dyn Operator,
    readings: &[Reading],
    end: Time,
    directory: &mut Directory,
) -> Result<Vec<Reading>, Fault> {
    let (mut out, mut wake, mut now) = (Vec::new(), None, Time::MIN);
    let mut instants = readings.chunk_by(|a, b| a.time == b.time).peekable();
    while out.len() <= MAX_READINGS {
        let instant =
            instants.next_if(|it| wake.is_none_or(|wake| it[0].time <= wake)).unwrap_or_default();
        let Some(time) = instant.first().map(|it| it.time).or(wake.filter(|&wake| wake <= end))
        else {
            break;
        };
        now = now.max(time);
        let (samples, next) = operator.process(now, &Samples::of(instant.iter(), directory))?;
        samples.append_to(&mut out, directory);
        wake = next.map(|next| next.max(now + Span::from_millis(1)));
    }
    Ok(out)
}

impl Source for Operated {
    fn period(&self) -> Option<RangeInclusive<Time>> {
        let end = self.readings.last()?.time.max(*self.source.period()?.end());
        Some(self.readings.first()?.time..=end)
    }

    fn quantities(&self) -> &[String] {
        &self.quantities
    }

    fn next_batch_until(&mut self, until: Time) -> Result<Option<&[Reading]>, ReplayError> {
        let rest = &self.readings[self.played..];
        let until = rest.get(BATCH).map_or(until, |reading| reading.time.min(until));
        let due = &rest[..rest.partition_point(|reading| reading.time <= until)];
        self.played += due.len();
        Ok((!due.is_empty()).then_some(due))
    }

    fn counts(&self) -> Counts {
        self.source.counts()
    }

    fn notices(&self) -> &[String] {
        self.source.notices()
    }

    fn gaps(&self) -> Vec<String> {
        self.source.gaps()
    }
}
