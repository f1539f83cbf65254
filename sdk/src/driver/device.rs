//! The devices that a host lends to drivers, apart from I2C.

use embedded_hal::digital;

use super::Fault;
use super::glue::isotherm::bundle::{gpio, thermal, w1};

/// What a driver talks through: [`I2c`](super::I2c), [`Pin`], [`OneWire`] or [`Thermal`].
pub trait Device: Sized {
    /// The device that the host has granted.
    #[doc(hidden)]
    fn granted() -> Result<Self, Fault>;
}

type Read<T> = Box<dyn FnMut() -> Result<T, Fault>>;

/// One input pin (capability `gpio`). It is an embedded-hal [`InputPin`](digital::InputPin).
pub struct Pin(Read<bool>);

impl Pin {
    /// For tests: a pin that is high when `is_high` says so.
    pub fn fake(is_high: impl FnMut() -> Result<bool, Fault> + 'static) -> Self {
        Self(Box::new(is_high))
    }
}

impl Device for Pin {
    fn granted() -> Result<Self, Fault> {
        let pin = gpio::pin()?;
        Ok(Self(Box::new(move || Ok(gpio::is_high(pin)?))))
    }
}

impl digital::Error for Fault {
    fn kind(&self) -> digital::ErrorKind {
        digital::ErrorKind::Other
    }
}

impl digital::ErrorType for Pin {
    type Error = Fault;
}

impl digital::InputPin for Pin {
    fn is_high(&mut self) -> Result<bool, Fault> {
        (self.0)()
    }

    fn is_low(&mut self) -> Result<bool, Fault> {
        Ok(!self.is_high()?)
    }
}

/// One thermometer on the 1-Wire bus (capability `w1`).
pub struct OneWire(Read<String>);

impl OneWire {
    /// For tests: a device whose file holds what `read` gives.
    pub fn fake(read: impl FnMut() -> Result<String, Fault> + 'static) -> Self {
        Self(Box::new(read))
    }

    /// What Linux has in the device's `w1_slave` file after a fresh conversion.
    pub fn read(&mut self) -> Result<String, Fault> {
        (self.0)()
    }
}

impl Device for OneWire {
    fn granted() -> Result<Self, Fault> {
        Ok(Self(Box::new(|| Ok(w1::read()?))))
    }
}

/// The processor's own thermometer (capability `thermal`).
pub struct Thermal(Read<i32>);

impl Thermal {
    /// For tests: a thermometer that shows what `millidegrees` gives.
    pub fn fake(millidegrees: impl FnMut() -> Result<i32, Fault> + 'static) -> Self {
        Self(Box::new(millidegrees))
    }

    /// The temperature, in thousandths of a degree Celsius.
    pub fn millidegrees(&mut self) -> Result<i32, Fault> {
        (self.0)()
    }
}

impl Device for Thermal {
    fn granted() -> Result<Self, Fault> {
        Ok(Self(Box::new(|| Ok(thermal::read()?))))
    }
}
