//! Drivers in the sandbox, each lent one device and checked in all that it answers.

mod description;
mod device;
mod fault;
mod imports;

use std::sync::Arc;

use isotherm_core::Span;
use isotherm_core::service::Cause::Nonsense;

pub use self::description::{Description, Part};
pub use self::device::Device;
pub use self::fault::{Cause, Fault};
use self::imports::Loan;
use self::wit::exports::isotherm::bundle::driver as guest;
use crate::sandbox::Instance;
use crate::{Binding, Sandbox, StartError};

mod wit {
    wasmtime::component::bindgen!({
        path: "../../sdk/wit",
        world: "driver-bundle",
        with: {
            "isotherm:bundle/log": crate::sandbox::v1::log,
            "isotherm:bundle/types": crate::sandbox::v1::types,
        },
        imports: { default: trappable },
        ownership: Borrowing { duplicate_if_necessary: true },
    });
}

/// The most that one sample may wait, in all.
const MAX_WAIT: Span = Span::from_secs(60);
/// The most times that one sample may wait.
const MAX_WAITS: u32 = 1000;

/// A running driver. It can be advanced after any fault, and then begins afresh.
pub struct Driver {
    sandbox: Sandbox,
    binding: Binding,
    instance: Instance<guest::Guest, Loan>,
    description: Arc<Description>,
    stage: Stage,
    /// How often and how long the present sample has waited.
    waited: (u32, Span),
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// The instance misbehaved, and must be replaced.
    Crashed,
    /// It must be started again.
    Faulted,
    /// It has not finished a sample since it started.
    Started,
    Running,
}

/// How far a sample has come.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Advance again after at least this long.
    Wait(Span),
    /// An item for each quantity of each part of the description. Every value is finite.
    Done(Vec<Option<f64>>),
}

impl Sandbox {
    /// Starts a driver, without touching its device.
    pub fn driver(&self, binding: &Binding, device: Device) -> Result<Driver, StartError> {
        let mut instance = self.driver_instance(binding, device)?;
        start(&mut instance)?;
        Ok(Driver {
            sandbox: self.clone(),
            binding: binding.clone(),
            description: Arc::new(description::ask(&mut instance)?),
            instance,
            stage: Stage::Started,
            waited: (0, Span::ZERO),
        })
    }

    fn driver_instance(
        &self,
        binding: &Binding,
        device: Device,
    ) -> Result<Instance<guest::Guest, Loan>, StartError> {
        let loan = Loan::new(binding, device);
        self.instantiate(binding, loan, imports::link, |store, linked, instance| {
            guest::GuestIndices::new(linked)?.load(store, instance)
        })
    }
}

fn start(instance: &mut Instance<guest::Guest, Loan>) -> Result<(), StartError> {
    instance.start(|guest, store, parameters| guest.call_start(store, parameters))
}

impl Driver {
    /// What it runs.
    pub fn binding(&self) -> &Binding {
        &self.binding
    }

    /// What its samples hold. This may change when a sample is done, and then describes that one.
    pub fn description(&self) -> &Arc<Description> {
        &self.description
    }

    /// Its latest log lines, oldest first.
    pub fn log(&self) -> Vec<String> {
        self.instance.log_lines()
    }

    /// Makes it set up its chip again, as it must after another driver has had it.
    pub fn reset(&mut self) {
        if self.stage != Stage::Crashed {
            self.stage = Stage::Faulted;
        }
    }

    /// Begins a sample, or goes on with one. It blocks for as long as the device does.
    pub fn advance(&mut self) -> Result<Step, Fault> {
        let step = self.restart_if_needed().and_then(|()| self.step());
        if !matches!(step, Ok(Step::Wait(_))) {
            self.waited = (0, Span::ZERO);
        }
        if let Err(fault) = &step {
            self.stage = if fault.cause == Cause::Driver { Stage::Crashed } else { Stage::Faulted };
        }
        step
    }

    fn restart_if_needed(&mut self) -> Result<(), Fault> {
        if self.stage == Stage::Crashed {
            let device = self.instance.devices().device();
            self.instance = self.sandbox.driver_instance(&self.binding, device)?;
        }
        if matches!(self.stage, Stage::Crashed | Stage::Faulted) {
            start(&mut self.instance)?;
            (self.stage, self.waited) = (Stage::Started, (0, Span::ZERO));
        }
        Ok(())
    }

    fn step(&mut self) -> Result<Step, Fault> {
        self.instance.devices().open();
        let answer = self.instance.call(|guest, store| guest.call_advance(store));
        self.instance.devices().close();
        match answer?? {
            guest::Step::Wait(micros) => self.wait(Span::from_micros(micros.max(0))),
            guest::Step::Done(values) => self.finish(values),
        }
    }

    fn wait(&mut self, span: Span) -> Result<Step, Fault> {
        self.waited = (self.waited.0 + 1, self.waited.1 + span);
        if self.waited.0 > MAX_WAITS || self.waited.1 > MAX_WAIT {
            let problem = format!("a sample that waits over {MAX_WAITS} times or {MAX_WAIT}");
            return Err(self.instance.fault(Nonsense(problem)).into());
        }
        Ok(Step::Wait(span))
    }

    fn finish(&mut self, values: Vec<Option<f64>>) -> Result<Step, Fault> {
        if self.stage == Stage::Started {
            self.description = Arc::new(description::ask(&mut self.instance)?);
            self.stage = Stage::Running;
        }
        let expected = self.description.width();
        if values.len() != expected {
            let problem = format!("{} values, having described {expected}", values.len());
            return Err(self.instance.fault(Nonsense(problem)).into());
        }
        if let Some(value) = values.iter().flatten().find(|value| !value.is_finite()) {
            return Err(Fault::new(Cause::Implausible, format!("the driver gave {value}")));
        }
        Ok(Step::Done(values))
    }
}
