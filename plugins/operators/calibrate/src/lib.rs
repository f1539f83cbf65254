//! Corrects a sensor against a reference: value x `scale` + `offset`.

use isotherm_sdk::operator::{Operator, Reading};
use isotherm_sdk::{Error, Parameters, log};

struct Calibrate {
    scale: f64,
    offset: f64,
    quantity: Option<String>,
}

impl Operator for Calibrate {
    fn start(parameters: &Parameters) -> Result<Self, Error> {
        Ok(Self {
            scale: parameters.number("scale")?,
            offset: parameters.number("offset")?,
            quantity: parameters.text("quantity").ok(),
        })
    }

    fn quantity(&self) -> Option<&str> {
        self.quantity.as_deref()
    }

    fn process(&mut self, reading: Reading, out: &mut Vec<Reading>) {
        let value = reading.value * self.scale + self.offset;
        if value.is_finite() {
            out.push(Reading { value, ..reading });
        } else {
            log::warn("dropped a reading that is too large to scale");
        }
    }
}

isotherm_sdk::export_operator!(Calibrate);

#[cfg(test)]
mod tests {
    use isotherm_sdk::Time;
    use isotherm_sdk::operator::Series;

    use super::*;

    fn calibrated(value: f64) -> Option<f64> {
        let (series, mut out) = (Series::new("a", "temperature"), Vec::new());
        let mut calibrate = Calibrate { scale: 1.8, offset: 32.0, quantity: None };
        calibrate.process(Reading { series, time: Time(0), value }, &mut out);
        out.pop().map(|reading| reading.value)
    }

    #[test]
    fn the_scale_applies_before_the_offset() {
        assert_eq!(calibrated(100.0), Some(212.0));
    }

    #[test]
    fn a_value_that_overflows_is_dropped() {
        assert_eq!(calibrated(f64::MAX), None);
    }
}
