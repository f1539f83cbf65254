//! A contact or an alert pin: 1 while active and 0 while not, once its level has settled.

use std::time::Duration;

use isotherm_sdk::driver::embedded_hal::digital::InputPin;
use isotherm_sdk::driver::{Cause, Description, Driver, Fault, Pin, Step};
use isotherm_sdk::{Error, Parameters};

/// How many more looks, spread over the debounce time, must confirm a new level.
const CONFIRMATIONS: u32 = 4;
/// The looks after which a pin that has never settled is given up on.
const PATIENCE: u32 = 10 * CONFIRMATIONS;

struct GpioInput {
    quantity: String,
    active_low: bool,
    debounce: Duration,
    settled: Option<bool>,
    /// A level that is not yet believed, and how often it has been confirmed.
    candidate: Option<(bool, u32)>,
    looks: u32,
}

impl Driver for GpioInput {
    type Device = Pin;

    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self {
            quantity: parameters.text("quantity")?,
            active_low: parameters.flag("active_low")?,
            debounce: parameters.duration("debounce")?,
            settled: None,
            candidate: None,
            looks: 0,
        })
    }

    fn describe(&self) -> Description {
        Description::new(&[&self.quantity], self.debounce.max(Duration::from_millis(10)))
    }

    fn advance(&mut self, pin: &mut Pin) -> Result<Step, Fault> {
        let active = pin.is_high()? != self.active_low;
        let confirmed = match self.candidate {
            Some((level, confirmed)) if level == active => confirmed + 1,
            _ => 0,
        };
        if self.settled == Some(active) || confirmed == CONFIRMATIONS {
            (self.settled, self.candidate, self.looks) = (Some(active), None, 0);
            return Ok(Step::done([active.into()]));
        }
        self.candidate = Some((active, confirmed));
        self.looks += 1;
        if self.looks > PATIENCE {
            return Err(Fault::new(Cause::Implausible, "the pin's level does not settle")
                .with_hint("it may be floating: set `pull` to up or down"));
        }
        Ok(Step::Wait(self.debounce / CONFIRMATIONS))
    }
}

isotherm_sdk::export_driver!(GpioInput);

#[cfg(test)]
mod tests {
    use super::*;

    /// The samples that come of looking at these levels in turn, where 1 is high.
    fn samples(levels: &str) -> Result<Vec<f64>, Fault> {
        let parameters = Parameters::new()
            .with("quantity", "contact")
            .with("active_low", true)
            .with("debounce", Duration::from_millis(20));
        let mut driver = GpioInput::start(&parameters).unwrap();
        let mut samples = Vec::new();
        for level in levels.chars().filter(char::is_ascii_digit) {
            if let Step::Done(values) = driver.advance(&mut Pin::fake(move || Ok(level == '1')))? {
                samples.extend(values[0]);
            }
        }
        Ok(samples)
    }

    #[test]
    fn a_level_counts_only_once_it_has_held() {
        assert_eq!(samples("11111 1 00001 00000 0"), Ok(vec![0.0, 0.0, 0.0, 1.0, 1.0]));
    }

    #[test]
    fn a_pin_that_never_settles_is_a_fault() {
        assert_eq!(samples(&"01".repeat(21)).unwrap_err().cause, Cause::Implausible);
    }
}
