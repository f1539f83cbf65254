//! End-to-end tests: the real binary, run as a user would run it.
#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod authoring;
mod binary;
mod engine;
mod reference;
mod replay;
mod simulate_field;
mod simulate_network;
