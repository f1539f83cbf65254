//! The operators of one sensor entry.

use std::collections::VecDeque;

use crate::engine::clock::Clock;
use crate::service::{Cause, Configured, Fault, Operator, Samples};
use crate::{Directory, Reading, Span, Time};

/// The most readings that wait for an operator that is down.
const MAX_HELD: usize = 10_000;

type Instance = (Configured, Box<dyn Operator>);

/// An operator is never bypassed, since readings that skipped a calibration would be wrong.
#[derive(Default)]
pub(super) struct Stage {
    running: Option<Instance>,
    /// A script that has thrown, for the sake of its state. Few stages ever have one.
    fallen: Option<Box<Instance>>,
    input: VecDeque<Reading>,
    wake: Option<Time>,
    /// After a fault readings go one by one, to find and drop any that kills it twice.
    wary: bool,
    pub(super) busy: Span,
}

impl Stage {
    /// Puts a new instance in charge. Another version of the same bundle hands over its state.
    /// Without one, readings wait.
    pub(super) fn replace(&mut self, new: Option<Instance>) -> Result<(), Fault> {
        let Some((bundle, mut operator)) = new else {
            self.running = None;
            return Ok(());
        };
        if let Some((_, old)) = self.instance().filter(|(old, _)| old.name == bundle.name)
            && let Ok(snapshot) = old.snapshot()
            && !snapshot.is_empty()
        {
            operator.restore(&snapshot)?;
        }
        (self.running, self.fallen) = (Some((bundle, operator)), None);
        Ok(())
    }

    /// The instance that has its state.
    pub(super) fn instance(&mut self) -> Option<&mut Instance> {
        self.running.as_mut().or(self.fallen.as_deref_mut())
    }

    pub(super) fn push(&mut self, reading: Reading) {
        self.input.push_back(reading);
    }

    fn run(
        &mut self,
        clock: &Clock,
        directory: &mut Directory,
        out: &mut Vec<Reading>,
        lost: &mut u64,
    ) -> Result<(), Fault> {
        let now = clock.time;
        while let Some((_, operator)) = &mut self.running
            && (!self.input.is_empty() || self.wake.is_some_and(|wake| wake <= now))
        {
            let count = self.input.len().min(if self.wary { 1 } else { operator.batch() });
            let input = Samples::of(self.input.range(..count), directory);
            let outcome = clock.timed(&mut self.busy, || operator.process(now, &input));
            let (samples, wake) = outcome.inspect_err(|fault| {
                if std::mem::replace(&mut self.wary, true) {
                    *lost += self.input.drain(..count).len() as u64;
                }
                let has_thrown = matches!(fault.cause, Cause::Exception(_));
                self.fallen = self.running.take().filter(|_| has_thrown).map(Box::new);
            })?;
            self.input.drain(..count);
            self.wary &= !self.input.is_empty();
            // A timer that is always due must not spin the gateway.
            self.wake = wake.map(|wake| wake.max(now + Span::from_millis(1)));
            *lost += samples.append_to(out, directory);
        }
        Ok(())
    }
}

pub(super) struct Pipeline {
    /// The names of the operators' bundles.
    pub(super) names: Vec<String>,
    pub(super) stages: Vec<Stage>,
    /// From the operators that the entry had before.
    inherited: Vec<Reading>,
}

impl Pipeline {
    pub(super) fn new(names: &[String]) -> Self {
        let stages = names.iter().map(|_| Stage::default()).collect();
        Self { names: names.to_vec(), stages, inherited: Vec::new() }
    }

    /// Takes out all that waits, each with the index of the operator that it waits for.
    pub(super) fn drain(&mut self) -> impl Iterator<Item = (usize, Reading)> {
        let stages = self.stages.iter_mut().enumerate();
        let queued =
            stages.flat_map(|(index, stage)| stage.input.drain(..).map(move |it| (index, it)));
        self.inherited.drain(..).map(|it| (0, it)).chain(queued)
    }

    /// Takes what no operator of `old` has touched, since only that can start over among
    /// different ones. Gives how many readings are lost.
    pub(super) fn take_over(&mut self, mut old: Self) -> u64 {
        let (untouched, lost): (Vec<_>, Vec<_>) = old.drain().partition(|&(stage, _)| stage == 0);
        self.inherited.extend(untouched.into_iter().map(|(_, reading)| reading));
        lost.len() as u64
    }

    /// Moves what waits as far as it will go, and gives what comes out at the end.
    pub(super) fn run(
        &mut self,
        clock: &Clock,
        directory: &mut Directory,
        lost: &mut u64,
        mut on_fault: impl FnMut(usize, Fault),
    ) -> Vec<Reading> {
        let mut flow = std::mem::take(&mut self.inherited);
        for (index, stage) in self.stages.iter_mut().enumerate() {
            stage.input.extend(flow.drain(..));
            if let Err(fault) = stage.run(clock, directory, &mut flow, lost) {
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
