//! File replay and the field and network simulators.

pub mod field;
pub mod files;
pub mod network;
pub mod replay;
