//! Compiles each bundle when it is needed, and keeps the code for as long as it runs.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use wasmtime::component::Component;
use wasmtime::{Config, Engine};

use super::cache::Cache;
use super::per_bundle::PerBundle;
use super::ticker::Ticker;
use super::{StartError, script};
use crate::text::printable;
use crate::{Bundle, Kind};

/// The address space that a small reservation starts with. A memory that outgrows it moves.
const SMALL_RESERVATION: u64 = 16 << 20;
const SMALL_GUARD: u64 = 64 << 10;
/// The code of so many bundles stays with no instance, as between a check and a start.
const MAX_IDLE: usize = 4;

/// How much address space an instance's memory takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reservation {
    /// Little more than it uses, at the price of a bounds check on each access.
    Small,
    /// All 4 GiB that it can address. A Pi 3 or 4 has room for about 126.
    Large,
}

impl Reservation {
    /// Only joins and the engine of scripts spend long enough in their own loops to repay a large one.
    pub(super) fn first_for(bundle: &Bundle) -> Self {
        if bundle.manifest().kind == Kind::Join || bundle.manifest().script.is_some() {
            Self::Large
        } else {
            Self::Small
        }
    }

    fn config(self) -> Config {
        let mut config = Config::new();
        // Bundles are stripped, so a backtrace would cost time and say nothing.
        config.epoch_interruption(true).wasm_backtrace_max_frames(None).generate_address_map(false);
        // A replay must give the same rows on a Pi as on a laptop.
        config.relaxed_simd_deterministic(true);
        // An image would hold a file descriptor for each bundle, to save copying a few KiB.
        config.memory_init_cow(false);
        if self == Self::Small {
            config.memory_reservation(SMALL_RESERVATION).memory_guard_size(SMALL_GUARD);
            config.memory_reservation_for_growth(SMALL_RESERVATION);
        }
        config
    }
}

/// An engine, and the clock of its deadlines.
pub(super) struct Runtime {
    pub(super) engine: Engine,
    pub(super) ticker: Arc<Ticker>,
}

/// Something that is made at most once for each [`Reservation`].
type Twice<T> = [OnceLock<Result<T, String>>; 2];

pub(super) struct Compiler {
    cache: Option<Cache>,
    runtimes: Twice<Runtime>,
    /// For each [`Reservation`].
    code: PerBundle<[Mutex<Weak<Component>>; 2]>,
    /// What was last asked for, the latest first.
    recent: Mutex<VecDeque<Arc<Component>>>,
    /// The engine that runs every script.
    of_scripts: Twice<Arc<Component>>,
}

impl Compiler {
    pub(super) fn new(cache: Option<Cache>) -> Self {
        Self {
            cache,
            runtimes: Twice::default(),
            code: PerBundle::default(),
            recent: Mutex::default(),
            of_scripts: Twice::default(),
        }
    }

    pub(super) fn runtime(
        &self,
        bundle: &Bundle,
        reservation: Reservation,
    ) -> Result<&Runtime, StartError> {
        let runtime = self.runtimes[reservation as usize].get_or_init(|| {
            let engine =
                Engine::new(&reservation.config()).map_err(|error| format!("{error:#}"))?;
            let ticker = Ticker::spawn(engine.clone()).map_err(|error| error.to_string())?;
            Ok(Runtime { engine, ticker: Arc::new(ticker) })
        });
        let failed =
            |reason: &String| StartError::Host { bundle: bundle.build(), reason: reason.clone() };
        runtime.as_ref().map_err(failed)
    }

    /// Whether `bundle` is a script, and the engine has yet to be compiled.
    pub(super) fn is_slow(&self, bundle: &Bundle) -> bool {
        let reservation = Reservation::first_for(bundle);
        let is_cached = || {
            let both = self.cache.as_ref().zip(self.runtime(bundle, reservation).ok());
            both.is_some_and(|(cache, runtime)| cache.has(&runtime.engine, script::engine().0))
        };
        let is_compiled = self.of_scripts[reservation as usize].get().is_some();
        bundle.manifest().script.is_some() && !is_compiled && !is_cached()
    }

    pub(super) fn compile(
        &self,
        bundle: &Bundle,
        reservation: Reservation,
    ) -> Result<Arc<Component>, StartError> {
        let engine = &self.runtime(bundle, reservation)?.engine;
        let compile = |code @ (_, bytes)| {
            let component = match &self.cache {
                Some(cache) => cache.compile(engine, code),
                None => Component::from_binary(engine, bytes),
            };
            component.map(Arc::new).map_err(|error| printable(&format!("{error:#}")))
        };
        let invalid = |reason| StartError::Invalid { bundle: bundle.build(), reason };
        if bundle.manifest().script.is_some() {
            let code =
                self.of_scripts[reservation as usize].get_or_init(|| compile(script::engine()));
            return code.clone().map_err(invalid);
        }
        let slots = self.code.of(bundle);
        // Only those who want this very code wait for it here.
        let mut slot = slots[reservation as usize].lock().unwrap_or_else(PoisonError::into_inner);
        let code =
            slot.upgrade().map_or_else(|| compile((bundle.digest(), bundle.component())), Ok);
        let code = code.map_err(invalid)?;
        *slot = Arc::downgrade(&code);
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|other| !Arc::ptr_eq(other, &code));
        recent.push_front(code.clone());
        recent.truncate(MAX_IDLE);
        Ok(code)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::hollow;

    #[test]
    fn code_is_compiled_once_while_it_is_used_and_not_kept_for_a_superseded_bundle() {
        let compiler = Compiler::new(None);
        let bundles =
            Vec::from_iter((0..MAX_IDLE + 2).map(|n| hollow(&format!("near@{n}.0.0"), "")));
        let compile = |bundle| compiler.compile(bundle, Reservation::Small).unwrap();
        let (running, superseded) = (compile(&bundles[0]), Arc::downgrade(&compile(&bundles[1])));
        assert!(superseded.upgrade().is_some());
        bundles[2..].iter().for_each(|bundle| drop(compile(bundle)));
        assert!(superseded.upgrade().is_none());
        assert!(Arc::ptr_eq(&running, &compile(&bundles[0])));
    }
}
