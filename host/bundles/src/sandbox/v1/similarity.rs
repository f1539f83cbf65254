//! Carries a similarity's calls across the sandbox.

use isotherm_core::Span;
use isotherm_core::service::{Fault, Keys, Pass, Places, Readings, Similarity};

use super::exports::similarity as wit;
use super::no_imports;
use crate::Binding;
use crate::sandbox::{Instance, Sandbox, StartError};

struct Api {
    guest: wit::Guest,
    refines: bool,
}

pub(in crate::sandbox) fn start(
    sandbox: &Sandbox,
    binding: &Binding,
    window: Span,
) -> Result<(Box<dyn Similarity>, bool), StartError> {
    let mut instance =
        sandbox.instantiate(binding, (), no_imports, |store, linked, instance| {
            let guest = wit::GuestIndices::new(linked)?.load(store, instance)?;
            Ok(Api { guest, refines: false })
        })?;
    let traits = instance
        .start(|it, store, parameters| it.guest.call_start(store, parameters, window.micros()))?;
    instance.guest.refines = traits.refines;
    Ok((Box::new(instance), traits.single_keys))
}

impl Similarity for Instance<Api> {
    fn place(&mut self, places: &Places) -> Result<(), Fault> {
        self.call(|it, store| it.guest.call_place(store, places.into()))
    }

    fn measure(&mut self, readings: &Readings, pass: Pass) -> Result<Keys, Fault> {
        let wit::Keys { key, low, high } =
            self.call(|it, store| it.guest.call_measure(store, readings.into(), pass.into()))?;
        Ok(Keys { key, low, high })
    }

    fn refines(&self) -> bool {
        self.guest.refines
    }

    fn refine(&mut self, left: &Readings, right: &Readings) -> Result<Vec<u8>, Fault> {
        self.call(|it, store| it.guest.call_refine(store, left.into(), right.into()))
    }
}

impl<'a> From<&'a Readings> for wit::Readings<'a> {
    fn from(Readings { sensor, time, value }: &'a Readings) -> Self {
        Self { sensor, time, value }
    }
}

super::stateful!(Api, guest);
