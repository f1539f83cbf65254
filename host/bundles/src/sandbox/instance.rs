//! One instance of a bundle of any kind: its limits, its calls and its faults.

use std::sync::Arc;

use isotherm_core::service::{Cause, Fault};
use wasmtime::component::{self, Component, InstancePre, Linker};
use wasmtime::{Store, Trap};

use super::compiler::Reservation;
use super::limits::{LargeReservation, Limits, MAX_OUTPUT};
use super::log::Log;
use super::ticker::Ticker;
use super::{Sandbox, StartError, v1};
use crate::Binding;
use crate::text::printable;

/// What the host keeps for an instance. `T` is the state behind the imports of its kind.
pub(crate) struct Host<T> {
    pub(crate) devices: T,
    pub(super) log: Log,
    pub(super) limits: Limits,
}

/// A live instance, whose exports are `G`.
pub(crate) struct Instance<G, T: 'static = ()> {
    pub(crate) guest: G,
    cell: Cell<T>,
}

/// All of an instance but its exports, which it takes a guarded call to get.
struct Cell<T: 'static> {
    binding: Binding,
    store: Store<Host<T>>,
    ticker: Arc<Ticker>,
    _code: Arc<Component>,
    _large: Option<LargeReservation>,
}

impl Sandbox {
    /// Instantiates a bundle. `link` adds the imports beyond `log`, and `load` finds the exports.
    pub(crate) fn instantiate<G, T: Send + 'static>(
        &self,
        binding: &Binding,
        devices: T,
        link: impl FnOnce(&mut Linker<Host<T>>) -> wasmtime::Result<()>,
        load: impl FnOnce(
            &mut Store<Host<T>>,
            &InstancePre<Host<T>>,
            &component::Instance,
        ) -> wasmtime::Result<G>,
    ) -> Result<Instance<G, T>, StartError> {
        let bundle = binding.bundle();
        let invalid = |reason| StartError::Invalid { bundle: bundle.build(), reason };
        let mismatch = |error: wasmtime::Error| invalid(printable(&format!("{error:#}")));

        let wanted = Reservation::first_for(bundle) == Reservation::Large;
        let large = wanted.then(LargeReservation::take).flatten();
        let reservation = if large.is_some() { Reservation::Large } else { Reservation::Small };
        let runtime = self.compiler.runtime(bundle, reservation)?;
        let component = self.compiler.compile(bundle, reservation)?;
        if bundle.manifest().script.is_none() {
            v1::check_shape(&component, bundle.manifest()).map_err(invalid)?;
        }

        let mut linker = Linker::new(&runtime.engine);
        v1::link_log(&mut linker).and_then(|()| link(&mut linker)).map_err(mismatch)?;
        let linked = linker.instantiate_pre(&component).map_err(mismatch)?;

        let log = Log::new(bundle.to_string(), self.logs.of(bundle));
        let host = Host { devices, log, limits: Limits::of(bundle.manifest()) };
        let store = host.into_store(&runtime.engine);
        let ticker = runtime.ticker.clone();
        let mut cell =
            Cell { binding: binding.clone(), store, ticker, _code: component, _large: large };
        let instance = cell.guarded(|store| linked.instantiate(store)).map_err(|error| {
            if error.is::<Cause>() || error.is::<Trap>() {
                return cell.diagnose(&error).into();
            }
            StartError::Host { bundle: bundle.build(), reason: format!("{error:#}") }
        })?;
        let guest = load(&mut cell.store, &linked, &instance).map_err(mismatch)?;
        Ok(Instance { guest, cell })
    }
}

impl<G, T> Instance<G, T> {
    /// Makes one call, under a fresh deadline.
    pub(crate) fn call<R>(
        &mut self,
        call: impl FnOnce(&G, &mut Store<Host<T>>) -> wasmtime::Result<R>,
    ) -> Result<R, Fault> {
        let answer = self.cell.guarded(|store| call(&self.guest, store));
        answer.map_err(|error| self.cell.diagnose(&error))
    }

    /// Makes the call that hands over the parameters, and that the bundle may refuse.
    pub(crate) fn start<R>(
        &mut self,
        start: impl FnOnce(
            &G,
            &mut Store<Host<T>>,
            v1::types::Parameters<'_>,
        ) -> wasmtime::Result<Result<R, String>>,
    ) -> Result<R, StartError> {
        let binding = self.cell.binding.clone();
        let answer = self.call(|guest, store| start(guest, store, &v1::parameters(&binding)))?;
        answer.map_err(|reason| StartError::refused(&binding, &reason))
    }

    /// A fault of this instance, with its name and log lines.
    pub(crate) fn fault(&self, cause: Cause) -> Fault {
        self.cell.fault(cause)
    }

    pub(crate) fn devices(&mut self) -> &mut T {
        &mut self.cell.store.data_mut().devices
    }

    /// Its latest log lines, oldest first.
    pub(crate) fn log_lines(&self) -> Vec<String> {
        self.cell.store.data().log.lines()
    }

    /// Whether its latest call used up its time.
    pub(super) fn is_overdue(&self) -> bool {
        self.cell.store.data().limits.is_overdue()
    }

    pub(super) fn log(&mut self) -> &mut Log {
        &mut self.cell.store.data_mut().log
    }
}

impl<T> Cell<T> {
    fn guarded<R>(&mut self, call: impl FnOnce(&mut Store<Host<T>>) -> R) -> R {
        let host = self.store.data_mut();
        host.limits.begin_call();
        host.log.last_error = None;
        self.store.set_epoch_deadline(1);
        let _ticking = self.ticker.during_call();
        call(&mut self.store)
    }

    fn diagnose(&self, error: &wasmtime::Error) -> Fault {
        let cause = if let Some(cause) = error.downcast_ref::<Cause>() {
            cause.clone()
        } else if let Some(trap) = error.downcast_ref::<Trap>() {
            let panic = self.store.data().log.last_error.clone();
            let panic = panic.filter(|_| *trap == Trap::UnreachableCodeReached);
            Cause::Trap(panic.unwrap_or_else(|| trap.to_string().replace("wasm trap: ", "")))
        } else {
            // What is left is an answer that could not be read: too large, or out of bounds.
            Cause::Nonsense(printable(&error.root_cause().to_string()))
        };
        self.fault(cause)
    }

    fn fault(&self, cause: Cause) -> Fault {
        Fault { bundle: self.binding.bundle().build(), cause, log: self.store.data().log.lines() }
    }
}

impl<T: Send> Host<T> {
    fn into_store(self, engine: &wasmtime::Engine) -> Store<Self> {
        let mut store = Store::new(engine, self);
        store.limiter(|host| &mut host.limits);
        store.epoch_deadline_callback(|mut store| store.data_mut().limits.tick());
        store.set_hostcall_fuel(MAX_OUTPUT);
        store
    }
}
