//! Checks what an operator returns, before anything else sees it.

use std::collections::HashSet;

use isotherm_core::service::{Cause, Fault, Operator, Samples, Service};
use isotherm_core::{Directory, Time};

use crate::text::printable;

/// How many readings a call may return beyond [`MAX_GROWTH`] for each that it was given.
const MAX_EXTRA: usize = 10_000;
const MAX_GROWTH: usize = 16;
/// How many quantities of its own an instance may name. The host never forgets a name.
const MAX_NEW_QUANTITIES: usize = 64;

/// An operator whose answers are known to make sense.
pub(super) struct Checked<O> {
    operator: O,
    known: Known,
}

/// The names that an instance has met.
#[derive(Default)]
struct Known {
    sensors: HashSet<String>,
    quantities: HashSet<String>,
    invented: usize,
}

impl<O> Checked<O> {
    pub(super) fn new(operator: O) -> Self {
        Self { operator, known: Known::default() }
    }
}

impl<O: Service> Service for Checked<O> {
    fn fault(&self, cause: Cause) -> Fault {
        self.operator.fault(cause)
    }

    fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
        self.operator.snapshot()
    }

    fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
        self.operator.restore(snapshot)
    }
}

impl<O: Operator> Operator for Checked<O> {
    fn process(&mut self, now: Time, given: &Samples) -> Result<(Samples, Option<Time>), Fault> {
        self.known.learn(given);
        let (samples, wake) = self.operator.process(now, given)?;
        let nonsense = |problem: String| self.operator.fault(Cause::Nonsense(printable(&problem)));
        self.known.check(&samples, given.value.len()).map_err(nonsense)?;
        // Asking again for the present would have the host call it without end.
        if given.value.is_empty() && wake.is_some_and(|wake| wake <= now) {
            return Err(nonsense("a timer that is already due, when woken by its timer".into()));
        }
        Ok((samples, wake))
    }

    fn batch(&self) -> usize {
        self.operator.batch()
    }
}

impl Known {
    fn learn(&mut self, given: &Samples) {
        let columns = [(&given.sensor, &mut self.sensors), (&given.quantity, &mut self.quantities)];
        for (column, known) in columns {
            for name in column.iter().filter_map(|&index| given.names.get(index as usize)) {
                if !known.contains(name) {
                    known.insert(name.clone());
                }
            }
        }
    }

    fn check(&mut self, samples: &Samples, given: usize) -> Result<(), String> {
        let Samples { names, sensor, quantity, time, value } = samples;
        let (rows, most) = (value.len(), MAX_GROWTH * given + MAX_EXTRA);
        if [sensor.len(), quantity.len(), time.len()] != [rows; 3] {
            return Err("columns of different lengths".into());
        }
        if rows > most {
            return Err(format!("{rows} readings for {given}, where {most} is the limit"));
        }
        if let Some(value) = value.iter().find(|value| !value.is_finite()) {
            return Err(format!("the value {value}"));
        }
        let name = |index: u32| {
            let name = names.get(index as usize);
            name.ok_or_else(|| format!("name number {index}, of {} names", names.len()))
        };
        for (&sensor, &quantity) in sensor.iter().zip(quantity) {
            let sensor = name(sensor)?;
            if !self.sensors.contains(sensor) {
                return Err(format!("a reading of `{sensor}`, a sensor that it was never given"));
            }
            self.admit(name(quantity)?)?;
        }
        Ok(())
    }

    fn admit(&mut self, quantity: &str) -> Result<(), String> {
        if self.quantities.contains(quantity) {
            return Ok(());
        }
        if !(1..=Directory::MAX_NAME).contains(&quantity.len()) {
            return Err(format!("a quantity whose name has {} bytes", quantity.len()));
        }
        if self.invented == MAX_NEW_QUANTITIES {
            return Err(format!("more than {MAX_NEW_QUANTITIES} new quantities"));
        }
        self.invented += 1;
        self.quantities.insert(quantity.to_owned());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{SANDBOX, bind, faulty};

    fn readings(rows: usize, quantity: &str) -> Samples {
        let (names, time, value) =
            (vec!["a".into(), quantity.into()], vec![0; rows], vec![1.0; rows]);
        Samples { names, sensor: vec![0; rows], quantity: vec![1; rows], time, value }
    }

    fn known() -> Known {
        let mut known = Known::default();
        known.learn(&readings(1, "temperature"));
        known
    }

    #[test]
    fn malformed_answers_are_named() {
        let sound = || readings(1, "temperature");
        for (answer, problem) in [
            (Samples { time: vec![], ..sound() }, "columns of different lengths"),
            (Samples { quantity: vec![2], ..sound() }, "name number 2, of 2 names"),
            (Samples { value: vec![f64::NAN], ..sound() }, "the value NaN"),
            (
                Samples { sensor: vec![1], ..sound() },
                "a reading of `temperature`, a sensor that it was never given",
            ),
            (readings(1, ""), "a quantity whose name has 0 bytes"),
        ] {
            assert_eq!(known().check(&answer, 1).unwrap_err(), problem);
        }
    }

    #[test]
    fn an_answer_may_have_just_so_many_readings() {
        let most = 2 * MAX_GROWTH + MAX_EXTRA;
        let accepted = |rows| known().check(&readings(rows, "temperature"), 2).is_ok();
        assert_eq!([most, most + 1].map(accepted), [true, false]);
    }

    #[test]
    fn an_instance_may_name_just_so_many_quantities_of_just_such_a_length() {
        let mut known = known();
        let mut accepted = |quantity: &str| known.check(&readings(1, quantity), 1).is_ok();
        assert!(!accepted(&"q".repeat(Directory::MAX_NAME + 1)));
        assert!(accepted(&"q".repeat(Directory::MAX_NAME)));
        assert!((1..MAX_NEW_QUANTITIES).all(|n| accepted(&format!("q{n}"))));
        assert!(!accepted("one more") && accepted("q1") && accepted("temperature"));
    }

    #[test]
    fn a_woken_operator_must_move_its_timer_on() {
        /// Asks to be woken at one fixed time, for ever.
        struct Alarm(Box<dyn Operator>);

        impl Service for Alarm {
            fn fault(&self, cause: Cause) -> Fault {
                self.0.fault(cause)
            }
            fn snapshot(&mut self) -> Result<Vec<u8>, Fault> {
                self.0.snapshot()
            }
            fn restore(&mut self, snapshot: &[u8]) -> Result<(), Fault> {
                self.0.restore(snapshot)
            }
        }

        impl Operator for Alarm {
            fn process(&mut self, _: Time, _: &Samples) -> Result<(Samples, Option<Time>), Fault> {
                Ok((Samples::default(), Some(Time::from_micros(5))))
            }
        }

        let mut alarm =
            Checked::new(Alarm(SANDBOX.operator(&bind(&faulty("operator"), "")).unwrap()));
        let sound = |now| alarm.process(Time::from_micros(now), &Samples::default()).is_ok();
        assert_eq!([4, 5].map(sound), [true, false]);
    }
}
