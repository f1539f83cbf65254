//! The one device that a sensor's entry lends to its driver.

use std::sync::Arc;

use super::Fault;

type Read<T> = Arc<dyn Fn() -> Result<T, Fault> + Send + Sync>;
type Transfer = Arc<dyn Fn(&[u8], &mut [u8]) -> Result<(), Fault> + Send + Sync>;

/// Each function is already tied to its chip, so nothing that a driver says can point it elsewhere.
#[derive(Clone)]
pub enum Device {
    /// An address, and a function that writes to it and then reads.
    I2c(u8, Transfer),
    /// A pin's number, and whether it is high.
    Gpio(u8, Read<bool>),
    /// The text of a `w1_slave` file.
    W1(Read<String>),
    /// The processor's temperature in millidegrees.
    Thermal(Read<i32>),
}
