//! Where results and states go: the broker, those who watch, and outputs.

pub(crate) mod broker;
pub mod outputs;
