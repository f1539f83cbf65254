//! Carries an operator's calls across the sandbox.

use std::sync::Arc;

use isotherm_core::Time;
use isotherm_core::service::{Cause, Fault, Operator, Samples, Service};

use super::exports::{entries, operator as wit};
use super::no_imports;
use crate::Binding;
use crate::sandbox::shared::Share;
use crate::sandbox::{Instance, Sandbox, StartError};

/// The most entries in one instance, and so the most that one fault can disturb.
const MAX_ENTRIES: usize = 256;

pub(in crate::sandbox) struct Api {
    guest: wit::Guest,
    /// Only if the bundle is shared.
    entries: Option<entries::Guest>,
}

/// An operator, as one entry runs it.
struct Entry(Share<Api>);

pub(in crate::sandbox) fn start(
    sandbox: &Sandbox,
    binding: &Binding,
) -> Result<impl Operator + use<>, StartError> {
    let is_shared = binding.bundle().manifest().shared;
    let vacancy = if is_shared { sandbox.operators.of(binding.bundle()) } else { Arc::default() };
    let entry = Entry(vacancy.take(MAX_ENTRIES, || {
        sandbox.instantiate(binding, (), no_imports, |store, linked, instance| {
            let guest = wit::GuestIndices::new(linked)?.load(&mut *store, instance)?;
            let entries = || entries::GuestIndices::new(linked)?.load(store, instance);
            Ok(Api { guest, entries: is_shared.then(entries).transpose()? })
        })
    })?);
    let parameters = super::parameters(binding);
    let answer = entry.call(|it| it.call(|api, store| api.guest.call_start(store, &parameters)))?;
    answer.map(|()| entry).map_err(|reason| StartError::refused(binding, &reason))
}

impl Entry {
    fn call<R>(
        &self,
        call: impl FnOnce(&mut Instance<Api>) -> Result<R, Fault>,
    ) -> Result<R, Fault> {
        self.0.call(|instance| {
            instance.call(|api, store| {
                api.entries.as_ref().map_or(Ok(()), |it| it.call_select(store, self.0.entry))
            })?;
            call(instance)
        })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        let close = |api: &Api, store: &mut super::PlainStore| {
            api.entries.as_ref().map_or(Ok(()), |it| it.call_close(store, self.0.entry))
        };
        self.0.call(|instance| instance.call(close)).ok();
    }
}

impl Service for Entry {
    fn fault(&self, cause: Cause) -> Fault {
        self.0.with(|instance| instance.fault(cause))
    }

    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        self.call(Service::snapshot)
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        self.call(|instance| instance.restore(snapshot))
    }
}

impl Operator for Entry {
    fn process(&mut self, now: Time, samples: &Samples) -> Result<(Samples, Option<Time>), Fault> {
        let Samples { names, sensor, quantity, time, value } = samples;
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let given = wit::SamplesParam { names: &names, sensor, quantity, time, value };
        let outcome = self
            .call(|it| it.call(|api, store| api.guest.call_process(store, now.micros(), given)))?;
        let wit::SamplesResult { names, sensor, quantity, time, value } = outcome.samples;
        Ok((Samples { names, sensor, quantity, time, value }, outcome.wake.map(Time::from_micros)))
    }
}

super::stateful!(Api, guest);
