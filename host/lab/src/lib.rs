//! File replay and the field and network simulators.

pub mod chart;
pub mod field;
pub mod network;
pub mod replay;
