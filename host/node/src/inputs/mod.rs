//! Where readings come from. Each kind of input turns what it gets into samples for the engine.

pub mod mqtt;
