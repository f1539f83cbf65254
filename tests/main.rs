//! End-to-end tests: the real binary, run as a user would run it.
#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod authoring;
mod binary;
mod dashboard;
mod engine;
mod fuzzed;
mod gateway;
mod history;
mod reference;
mod replay;
mod sensors;
mod simulate_field;
mod simulate_network;
mod site;
mod soak;
mod stored;
