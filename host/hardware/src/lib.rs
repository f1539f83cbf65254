//! I2C, GPIO and 1-Wire buses, real and simulated.

mod wiring;

pub use wiring::{GpioWiring, I2cWiring, Mux, Pull, W1IdError, W1Wiring, Wiring, header_pin};
