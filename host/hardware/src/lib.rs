//! I2C, GPIO and 1-Wire buses, real and simulated.
