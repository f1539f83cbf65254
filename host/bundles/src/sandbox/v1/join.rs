//! Carries a join's calls across the sandbox.

use isotherm_core::service::{Arrivals, Fault, Join, Note, Pairs, Pass, Places};
use isotherm_core::{SensorId, Time};

use super::exports::{join as wit, quota};
use super::no_imports;
use crate::Binding;
use crate::sandbox::{Instance, Sandbox, Setting, StartError};

struct Api {
    guest: wit::Guest,
    /// A join may do without it.
    quota: Option<quota::Guest>,
    wants_notes: bool,
}

pub(in crate::sandbox) fn start(
    sandbox: &Sandbox,
    binding: &Binding,
    Setting { window, radius, single_keys, quota }: Setting,
) -> Result<Box<dyn Join>, StartError> {
    let mut instance =
        sandbox.instantiate(binding, (), no_imports, |store, linked, instance| {
            let guest = wit::GuestIndices::new(linked)?.load(&mut *store, instance)?;
            let quota = quota::GuestIndices::new(linked).ok().map(|it| it.load(store, instance));
            Ok(Api { guest, quota: quota.transpose()?, wants_notes: false })
        })?;
    let setting = wit::Setting { window: window.micros(), radius, single_keys };
    instance.start(|it, store, parameters| it.guest.call_start(store, parameters, setting))?;
    instance.call(|it, store| match it.quota.as_ref().zip(quota) {
        Some((quota, count)) => quota.call_set(store, count),
        None => Ok(()),
    })?;
    instance.guest.wants_notes = instance.call(|it, store| it.guest.call_wants_notes(store))?;
    Ok(Box::new(instance))
}

impl Join for Instance<Api> {
    fn place(&mut self, places: &Places) -> Result<(), Fault> {
        self.call(|it, store| it.guest.call_place(store, places.into()))
    }

    fn push(&mut self, arrivals: &Arrivals, pass: Pass) -> Result<(), Fault> {
        let Arrivals { id, sensor, now, expiry, key, low, high } = arrivals;
        let arrivals = wit::Arrivals { id, sensor, now, expiry, key, low, high };
        self.call(|it, store| it.guest.call_push(store, arrivals, pass.into()))
    }

    fn pull(&mut self, limit: u32) -> Result<Pairs, Fault> {
        let wit::Pairs { counts, partners, probes } =
            self.call(|it, store| it.guest.call_pull(store, limit))?;
        Ok(Pairs { counts, partners, probes })
    }

    fn wants_notes(&self) -> bool {
        self.guest.wants_notes
    }

    fn notify(&mut self, now: Time, notes: &[Note]) -> Result<(), Fault> {
        let number = |sensor: SensorId| sensor.index() as u32;
        let lower = |note: &Note| match *note {
            Note::EdgeFormed(a, b) => wit::Note::Linked((number(a), number(b))),
            Note::EdgeEnded(a, b) => wit::Note::Unlinked((number(a), number(b))),
            Note::Joined(sensor, phenomenon) => wit::Note::Joined((number(sensor), phenomenon)),
            Note::Left(sensor) => wit::Note::Left(number(sensor)),
        };
        let notes: Vec<_> = notes.iter().map(lower).collect();
        self.call(|it, store| it.guest.call_notify(store, now.micros(), &notes))
    }
}

super::stateful!(Api, guest);
