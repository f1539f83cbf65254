//! Version 1 of the ABI: the bindings, and what its kinds of bundle share.

pub(super) mod decoder;
pub(super) mod join;
pub(super) mod operator;
pub(super) mod similarity;

use isotherm_core::service::{Cause, Fault, Pass, Places, Service};
use tracing::Level;
use wasmtime::Store;
use wasmtime::component::{Component, HasSelf, Linker};

use self::bindings::exports::isotherm::bundle as exports;
#[expect(unreachable_pub, reason = "the bindings for drivers re-export these")]
pub use self::bindings::isotherm::bundle::{log, types};
use super::{Host, Instance};
use crate::text::printable;
use crate::{Binding, Kind, Manifest, Value};

mod bindings {
    // One world for four kinds gives them the same types. Each loads only its own interface.
    wasmtime::component::bindgen!({
        path: "../../sdk/wit",
        inline: "
            package isotherm:host;
            world any-bundle {
                import isotherm:bundle/log@1.0.0;
                export isotherm:bundle/decoder@1.0.0;
                export isotherm:bundle/entries@1.0.0;
                export isotherm:bundle/join@1.0.0;
                export isotherm:bundle/operator@1.0.0;
                export isotherm:bundle/quota@1.0.0;
                export isotherm:bundle/similarity@1.0.0;
            }",
        world: "isotherm:host/any-bundle",
        // Columns are then copied once, straight into the guest.
        ownership: Borrowing { duplicate_if_necessary: true },
    });
}

/// The largest snapshot, in bytes.
pub(super) const MAX_SNAPSHOT: usize = 16 << 20;

/// The store of an instance that has no devices.
type PlainStore = Store<Host<()>>;

/// The two exports that all kinds but drivers have alike.
trait Stateful: Send {
    fn snapshot(&self, store: &mut PlainStore) -> wasmtime::Result<Vec<u8>>;

    fn restore(
        &self,
        store: &mut PlainStore,
        snapshot: &[u8],
    ) -> wasmtime::Result<Result<(), String>>;
}

/// Each interface has its own generated type for them. `$field` says where that is, if wrapped.
macro_rules! stateful {
    ($exports:ty $(, $field:ident)?) => {
        impl super::Stateful for $exports {
            fn snapshot(&self, store: &mut super::PlainStore) -> wasmtime::Result<Vec<u8>> {
                self$(.$field)?.call_snapshot(store)
            }

            fn restore(
                &self,
                store: &mut super::PlainStore,
                snapshot: &[u8],
            ) -> wasmtime::Result<Result<(), String>> {
                self$(.$field)?.call_restore(store, snapshot)
            }
        }
    };
}
use stateful;

/// For the kinds that import nothing but `log`.
fn no_imports(_: &mut Linker<Host<()>>) -> wasmtime::Result<()> {
    Ok(())
}

impl<G: Stateful> Service for Instance<G> {
    fn fault(&self, cause: Cause) -> Fault {
        Instance::fault(self, cause)
    }

    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        let snapshot = self.call(G::snapshot)?;
        if snapshot.len() > MAX_SNAPSHOT {
            let problem = format!("a snapshot of more than {} MiB", MAX_SNAPSHOT >> 20);
            return Err(self.fault(Cause::Nonsense(problem)));
        }
        Ok(snapshot)
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        if let Err(reason) = self.call(|guest, store| guest.restore(store, snapshot))? {
            self.log()
                .write(Level::WARN, &format!("declined a snapshot, so starts afresh: {reason}"));
        }
        Ok(())
    }
}

impl<T> log::Host for Host<T> {
    fn write(&mut self, level: log::Level, message: String) {
        let level = match level {
            log::Level::Debug => Level::DEBUG,
            log::Level::Info => Level::INFO,
            log::Level::Warn => Level::WARN,
            log::Level::Error => Level::ERROR,
        };
        self.log.write(level, &message);
    }
}

pub(super) fn link_log<T>(linker: &mut Linker<Host<T>>) -> wasmtime::Result<()> {
    log::add_to_linker::<_, HasSelf<_>>(linker, |host| host)
}

/// Says in plain words what wasmtime would report as a failure to link.
pub(super) fn check_shape(component: &Component, manifest: &Manifest) -> Result<(), String> {
    let (shape, engine, kind) = (component.component_type(), component.engine(), manifest.kind);
    let is =
        |name: &str, interface: &str| name.starts_with(&format!("isotherm:bundle/{interface}@1."));
    if !shape.exports(engine).any(|(name, _)| is(name, &kind.to_string())) {
        return Err(format!(
            "its bundle.yaml says `kind: {kind}` and `abi: 1`, but it exports no such interface"
        ));
    }
    if manifest.shared && !shape.exports(engine).any(|(name, _)| is(name, "entries")) {
        let fix = "build it again with this release's SDK, or leave that out";
        return Err(format!(
            "its bundle.yaml says `shared: true`, but it exports no `entries`; {fix}"
        ));
    }
    let offered = |name: &str| match kind {
        Kind::Driver => name.starts_with("isotherm:bundle/"),
        _ => is(name, "log") || is(name, "types"),
    };
    match shape.imports(engine).find(|(name, _)| !offered(name)) {
        Some((name, _)) => Err(format!(
            "it imports `{}`, which no {kind} is given; bundles have no WASI, and only drivers \
             reach hardware",
            printable(name)
        )),
        None => Ok(()),
    }
}

pub(super) fn parameters(binding: &Binding) -> Vec<(&str, types::Value<'_>)> {
    let lower = |value| match value {
        &Value::Number(number) => types::Value::Number(number),
        &Value::Integer(integer) => types::Value::Integer(integer),
        &Value::Flag(flag) => types::Value::Flag(flag),
        Value::Text(text) => types::Value::Text(text),
        Value::Duration(span) => types::Value::Duration(span.micros()),
    };
    binding.values().iter().map(|(name, value)| (name.as_str(), lower(value))).collect()
}

impl<'a> From<&'a Places> for types::Places<'a> {
    fn from(Places { sensor, x, y, z }: &'a Places) -> Self {
        Self { sensor, x, y, z }
    }
}

impl From<Pass> for types::Pass {
    fn from(pass: Pass) -> Self {
        match pass {
            Pass::Live => Self::Live,
            Pass::Replay => Self::Replay,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{SANDBOX, bind, faulty};

    /// Has a snapshot of this many bytes, and declines any.
    struct Hoarder(usize);

    impl Stateful for Hoarder {
        fn snapshot(&self, _: &mut PlainStore) -> wasmtime::Result<Vec<u8>> {
            Ok(vec![0; self.0])
        }

        fn restore(&self, _: &mut PlainStore, _: &[u8]) -> wasmtime::Result<Result<(), String>> {
            Ok(Err("not mine".into()))
        }
    }

    fn hoarder(bytes: usize) -> Instance<Hoarder> {
        let binding = bind(&faulty("operator"), "");
        SANDBOX.instantiate(&binding, (), no_imports, |_, _, _| Ok(Hoarder(bytes))).unwrap()
    }

    #[test]
    fn a_snapshot_may_fill_its_limit_and_not_a_byte_more() {
        assert!(hoarder(MAX_SNAPSHOT).snapshot().is_ok());
        assert!(hoarder(MAX_SNAPSHOT + 1).snapshot().is_err());
    }

    #[test]
    fn a_declined_snapshot_is_logged_and_is_no_fault() {
        let mut hoarder = hoarder(0);
        assert_eq!(hoarder.restore(b"old"), Ok(()));
        assert_eq!(hoarder.log_lines(), ["warn: declined a snapshot, so starts afresh: not mine"]);
    }
}
