//! Carries an operator's calls across the sandbox.

use isotherm_core::Time;
use isotherm_core::service::{Fault, Operator, Samples};

use super::exports::operator as wit;
use super::no_imports;
use crate::Binding;
use crate::sandbox::{Instance, Sandbox, StartError};

pub(in crate::sandbox) fn start(
    sandbox: &Sandbox,
    binding: &Binding,
) -> Result<impl Operator + use<>, StartError> {
    let mut instance =
        sandbox.instantiate(binding, (), no_imports, |store, linked, instance| {
            wit::GuestIndices::new(linked)?.load(store, instance)
        })?;
    instance.start(|it, store, parameters| it.call_start(store, parameters))?;
    Ok(instance)
}

impl Operator for Instance<wit::Guest> {
    fn process(&mut self, now: Time, samples: &Samples) -> Result<(Samples, Option<Time>), Fault> {
        let Samples { names, sensor, quantity, time, value } = samples;
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let given = wit::SamplesParam { names: &names, sensor, quantity, time, value };
        let outcome = self.call(|it, store| it.call_process(store, now.micros(), given))?;
        let wit::SamplesResult { names, sensor, quantity, time, value } = outcome.samples;
        Ok((Samples { names, sensor, quantity, time, value }, outcome.wake.map(Time::from_micros)))
    }
}

super::stateful!(wit::Guest);
