//! The gateway daemon: MQTT, store, HTTP API and dashboard.

pub mod manifest;
pub mod mqtt;
pub mod outputs;
pub mod sources;
