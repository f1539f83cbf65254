//! Bundle manifests, life cycle, signatures and the WASM sandbox.
//!
//! A [`Bundle`] is installed in a [`Registry`]. A query or a sensor binds to it by name, which
//! gives a [`Binding`], and the [`Sandbox`] starts that as a service for the engine.

pub mod author;
mod binding;
mod bundle;
pub mod conformance;
mod digest;
pub mod driver;
#[cfg(test)]
mod fixture;
mod key;
mod manifest;
mod packed;
mod parameter;
mod registry;
mod sandbox;
mod standard;
mod text;

pub use binding::Binding;
pub use bundle::{Bundle, BundleError, OpenError};
pub use isotherm_core::Digest;
pub use key::{KeyError, KeyFormatError, PublicKey, SecretKey, Signature};
pub use manifest::{Capability, Kind, Manifest, ManifestError};
pub use parameter::{Parameter, Type, Value};
pub use registry::{Listing, Record, RecordError, Registry, RegistryError, Selector, State, User};
pub use sandbox::{Sandbox, StartError};
