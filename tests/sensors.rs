//! Sensors and outputs, as the user of a running gateway meets them.

mod chips;
mod messages;
mod modbus;
mod outputs;
mod sources;
