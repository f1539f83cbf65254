//! Bundle manifests, life cycle, signatures and the WASM sandbox.

pub mod driver;
