//! One instance of the JavaScript engine, with one script in it.

use std::sync::LazyLock;

use isotherm_core::Time;
use isotherm_core::service::{Cause, Fault};
use tracing::Level;
use wasmtime::component::HasSelf;

use self::bindings::{EngineImports, EngineIndices, Exception};
use crate::digest::digest_of;
use crate::sandbox::{Host, Instance, Sandbox, StartError};
use crate::text::printable;
use crate::{Binding, Bundle, Digest};

mod bindings {
    wasmtime::component::bindgen!({ path: "script/engine.wit" });
}

static COMPONENT: &[u8] = include_bytes!("../../../script/engine.wasm");
const PRELUDE: &str = include_str!("../../../script/prelude.js");

/// The engine's digest and component.
pub(in crate::sandbox) fn engine() -> (Digest, &'static [u8]) {
    static DIGEST: LazyLock<Digest> = LazyLock::new(|| digest_of(&[COMPONENT]));
    (*DIGEST, COMPONENT)
}

impl EngineImports for Host<()> {
    fn write(&mut self, level: u8, message: String) {
        let levels = [Level::DEBUG, Level::INFO, Level::WARN];
        self.log.write(*levels.get(usize::from(level)).unwrap_or(&Level::ERROR), &message);
    }

    fn is_overdue(&mut self) -> bool {
        self.limits.is_overdue()
    }
}

pub(in crate::sandbox) struct Engine {
    guest: bindings::Engine,
    bundle: Bundle,
}

impl Engine {
    /// Compiles the script, and runs none of it.
    pub(super) fn start(
        sandbox: &Sandbox,
        binding: &Binding,
    ) -> Result<Instance<Self>, StartError> {
        let bundle = binding.bundle();
        let mut instance = sandbox.instantiate(
            binding,
            (),
            |linker| bindings::Engine::add_to_linker::<_, HasSelf<_>>(linker, |host| host),
            |store, linked, instance| {
                let guest = EngineIndices::new(linked)?.load(store, instance)?;
                Ok(Self { guest, bundle: bundle.clone() })
            },
        )?;
        let ((file, source), manifest) = (bundle.script().unwrap_or_default(), bundle.manifest());
        let function = manifest.kind.function().unwrap_or_default();
        // Each entry runs the script anew, and so has its own variables. No line is added above it.
        let script = format!(
            "(state, parameters, console) => (function () {{ {source}\n\
             ;return [typeof {function} === 'function' && {function}, () => state]; }})()"
        );
        let prelude = format!("(() => {{ {PRELUDE}\nreturn prelude; }})()");
        // The rest is for the engine's stack, and for gaps in its heap.
        let heap = u32::try_from(manifest.memory() / 2).unwrap_or(u32::MAX);
        let loaded = instance.call(|Self { guest, .. }, store| {
            match guest.call_check(&mut *store, file, source)? {
                Ok(()) => guest.call_load(store, &prelude, file, &script, heap),
                mistake => Ok(mistake),
            }
        })?;
        match loaded {
            Ok(()) => Ok(instance),
            Err(error) => {
                let reason = instance.guest.in_words(&error);
                Err(StartError::Invalid { bundle: bundle.build(), reason })
            }
        }
    }

    /// Calls one of the prelude's functions. The inner fault is the script's, and leaves the engine
    /// whole.
    pub(super) fn call(
        instance: &mut Instance<Self>,
        (name, entry): (&str, u32),
        now: Time,
        text: &str,
        bytes: Option<&[u8]>,
    ) -> Result<Result<String, Fault>, Fault> {
        let answer = instance
            .call(|it, store| it.guest.call_call(store, name, entry, now.micros(), text, bytes))?;
        Ok(answer.map_err(|error| {
            let manifest = instance.guest.bundle.manifest();
            instance.fault(match &*error.message {
                _ if instance.is_overdue() => Cause::Deadline(manifest.deadline()),
                // It is null when there is no room even for an error.
                "InternalError: out of memory" | "null" => Cause::Memory(manifest.memory()),
                _ => Cause::Exception(instance.guest.in_words(&error)),
            })
        }))
    }

    /// What was thrown, with the script's file and the innermost line of it.
    fn in_words(&self, Exception { message, stack }: &Exception) -> String {
        let (file, _) = self.bundle.script().unwrap_or_default();
        let place = stack.split_once(&format!("{file}:")).map(|(_, place)| place);
        let line = place.and_then(|place| place.split(|c: char| !c.is_ascii_digit()).next());
        printable(&format!(
            "{message}, at {file}{}",
            line.map(|it| format!(":{it}")).unwrap_or_default()
        ))
    }
}
