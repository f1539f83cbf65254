//! The operators of one sensor entry.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use foldhash::HashMap;
use isotherm_bundles::Binding;
use isotherm_core::service::{Fault, Operator, Samples};
use isotherm_core::{Directory, Reading, Span, Time};

/// The most readings that wait for an operator that is down.
const MAX_HELD: usize = 10_000;
const BATCH: usize = 1024;

/// An operator is never bypassed, since readings that skipped a calibration would be wrong.
#[derive(Default)]
pub(super) struct Stage {
    running: Option<(Binding, Box<dyn Operator>)>,
    input: VecDeque<Reading>,
    wake: Option<Time>,
    /// After a fault readings go one by one, to find and drop any that kills it twice.
    wary: bool,
    pub(super) busy: Duration,
}

impl Stage {
    /// Puts a new instance in charge. Another version of the same bundle hands over its state.
    pub(super) fn replace(
        &mut self,
        binding: Binding,
        mut operator: Box<dyn Operator>,
    ) -> Result<(), Fault> {
        if let Some((_, old)) =
            self.running.as_mut().filter(|(old, _)| old.name() == binding.name())
            && let Ok(snapshot) = old.snapshot()
            && !snapshot.is_empty()
        {
            operator.restore(&snapshot)?;
        }
        self.running = Some((binding, operator));
        Ok(())
    }

    pub(super) fn push(&mut self, reading: Reading) {
        self.input.push_back(reading);
    }

    pub(super) fn shut_down(&mut self) {
        self.running = None;
    }

    fn run(
        &mut self,
        now: Time,
        directory: &mut Directory,
        out: &mut Vec<Reading>,
        lost: &mut u64,
    ) -> Result<(), Fault> {
        while let Some((_, operator)) = &mut self.running
            && (!self.input.is_empty() || self.wake.is_some_and(|wake| wake <= now))
        {
            let count = self.input.len().min(if self.wary { 1 } else { BATCH });
            let began = Instant::now();
            let outcome = operator.process(now, &samples(self.input.range(..count), directory));
            self.busy += began.elapsed();
            let (samples, wake) = outcome.inspect_err(|_| {
                if std::mem::replace(&mut self.wary, true) {
                    *lost += self.input.drain(..count).len() as u64;
                }
                self.running = None;
            })?;
            self.input.drain(..count);
            self.wary &= !self.input.is_empty();
            // A timer that is always due must not spin the gateway.
            self.wake = wake.map(|wake| wake.max(now + Span::from_millis(1)));
            readings(&samples, directory, out, lost);
        }
        Ok(())
    }
}

#[derive(Default)]
pub(super) struct Pipeline {
    pub(super) stages: Vec<Stage>,
}

impl Pipeline {
    /// Takes out all that waits, each with the index of the operator that it waits for.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (usize, Reading)> {
        let stages = self.stages.iter_mut().enumerate();
        stages.flat_map(|(index, stage)| stage.input.drain(..).map(move |it| (index, it)))
    }

    /// Moves what waits as far as it will go, and gives what comes out at the end.
    pub(super) fn run(
        &mut self,
        now: Time,
        directory: &mut Directory,
        lost: &mut u64,
        mut on_fault: impl FnMut(usize, Fault),
    ) -> Vec<Reading> {
        let mut flow = Vec::new();
        for (index, stage) in self.stages.iter_mut().enumerate() {
            stage.input.extend(flow.drain(..));
            if let Err(fault) = stage.run(now, directory, &mut flow, lost) {
                on_fault(index, fault);
            }
            *lost += stage.input.drain(..stage.input.len().saturating_sub(MAX_HELD)).len() as u64;
        }
        flow
    }

    /// When an operator has asked to be called.
    pub(super) fn wake(&self) -> Option<Time> {
        self.stages.iter().filter(|stage| stage.running.is_some()).filter_map(|it| it.wake).min()
    }

    pub(super) fn is_down(&self) -> bool {
        self.stages.iter().any(|stage| stage.running.is_none())
    }
}

fn samples<'a>(readings: impl Iterator<Item = &'a Reading>, directory: &Directory) -> Samples {
    let (mut samples, mut numbers) = (Samples::default(), HashMap::default());
    let mut number = |name| {
        *numbers.entry(name).or_insert_with(|| {
            samples.names.push(str::to_owned(name));
            samples.names.len() as u32 - 1
        })
    };
    for reading in readings {
        samples.sensor.push(number(directory.name(reading.sensor)));
        samples.quantity.push(number(directory.quantity(reading.quantity)));
        samples.time.push(reading.time.micros());
        samples.value.push(reading.value);
    }
    samples
}

/// The sandbox has checked the columns. Only a full directory can still refuse a row.
fn readings(samples: &Samples, directory: &mut Directory, out: &mut Vec<Reading>, lost: &mut u64) {
    for (row, &value) in samples.value.iter().enumerate() {
        let name = |column: &[u32]| &samples.names[column[row] as usize];
        let time = Time::from_micros(samples.time[row]);
        match (
            directory.find_sensor(name(&samples.sensor)),
            directory.add_quantity(name(&samples.quantity)),
        ) {
            (Some(sensor), Ok(quantity)) => out.push(Reading { sensor, quantity, time, value }),
            _ => *lost += 1,
        }
    }
}
