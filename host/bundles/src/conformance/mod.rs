//! The conformance kit: tries a bundle, in the real sandbox, against the rules of its kind.
//!
//! Its inputs are seeded, so a failure comes back the same way every time.

mod decoder;
mod driver;
mod join;
mod operator;
mod similarity;

use isotherm_core::query::{Argument, Call, QueryError};
use isotherm_core::service::{Fault, Places, Service};
use isotherm_core::{Span, Time};

use crate::{Binding, Bundle, Kind, Sandbox, StartError};

const SENSORS: u32 = 16;
const WINDOW: Span = Span::from_secs(10);
/// 2025-01-01T00:00:00Z.
const START: Time = Time::from_secs(1_735_689_600);

/// One rule, and how a bundle fared.
#[derive(Debug)]
pub struct Check {
    /// The rule, as it completes "the bundle ...".
    pub rule: &'static str,
    /// What went wrong, or else anything that was measured on the way.
    pub outcome: Result<Option<String>, Violation>,
}

/// How a bundle broke a rule.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Violation {
    /// What it did, with the input that shows it.
    pub message: String,
    /// Its latest log lines, if it misbehaved in the sandbox.
    pub log: Vec<String>,
}

type Outcome<T = Option<String>> = Result<T, Violation>;
type Rule = (&'static str, fn(&Sandbox, &Binding) -> Outcome);

/// Tries every rule for the bundle's kind, with `arguments` for its parameters.
///
/// What the bundle requires of other bundles plays no part.
pub fn check(
    sandbox: &Sandbox,
    bundle: &Bundle,
    arguments: Vec<Argument>,
) -> Result<Vec<Check>, QueryError> {
    let call = Call { name: bundle.manifest().name.clone(), pin: None, arguments, place: 0..0 };
    let binding = Binding::new(bundle, &call)?;
    if let Err(error) = sandbox.verify(bundle) {
        return Ok(vec![Check { rule: "loads", outcome: Err(error.into()) }]);
    }
    let rules = match bundle.manifest().kind {
        Kind::Decoder => decoder::RULES,
        Kind::Driver => driver::RULES,
        Kind::Join => join::RULES,
        Kind::Operator => operator::RULES,
        Kind::Similarity => similarity::RULES,
    };
    Ok(rules.iter().map(|&(rule, run)| Check { rule, outcome: run(sandbox, &binding) }).collect())
}

/// Fails the running check with a formatted message, unless the condition holds.
macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        let holds: bool = $holds;
        if !holds {
            return Err(super::Violation { message: format!($($message)+), log: Vec::new() });
        }
    };
}
use require;

/// A square of sensors a metre apart, at two heights.
fn places() -> Places {
    let point = |n: u32| (n, f64::from(n % 4), f64::from(n / 4), f64::from(n % 2));
    let (sensor, x, y, z) = (0..SENSORS).map(point).collect();
    Places { sensor, x, y, z }
}

/// The same sensors, with no positions.
fn nowhere() -> Places {
    let unknown = || vec![f64::NAN; SENSORS as usize];
    Places { sensor: (0..SENSORS).collect(), x: unknown(), y: unknown(), z: unknown() }
}

/// Offers snapshots that no version wrote. Declining them is fine, and trapping is not.
fn offer_foreign_snapshots(service: &mut dyn Service) -> Result<(), Fault> {
    [&[][..], &[0xff; 3], b"the state of some other version"]
        .iter()
        .try_for_each(|snapshot| service.restore(snapshot))
}

impl From<Fault> for Violation {
    fn from(fault: Fault) -> Self {
        Self { message: format!("it {}", fault.cause), log: fault.log }
    }
}

impl From<StartError> for Violation {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Fault(fault) => fault.into(),
            other => Self { message: other.to_string(), log: Vec::new() },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{SANDBOX, call, faulty, hollow};

    fn violations(bundle: &Bundle, arguments: &str) -> Vec<String> {
        let checks = check(&SANDBOX, bundle, call(&format!("any({arguments})")).arguments).unwrap();
        let broken = |check: Check| Some(format!("{}: {}", check.rule, check.outcome.err()?));
        checks.into_iter().filter_map(broken).collect()
    }

    #[test]
    fn a_slightly_asymmetric_similarity_breaks_that_rule_alone() {
        let broken = violations(&faulty("similarity"), "skew = 0.02");
        assert!(matches!(&broken[..], [only] if only.starts_with("is symmetric")), "{broken:?}");
    }

    #[test]
    fn nonsense_from_each_kind_is_named() {
        for (kind, words) in [
            ("join", "arrival 30 got a partner that had not arrived before it"),
            ("similarity", "got the key NaN"),
            ("operator", "`impostor`, a sensor that it was never given"),
        ] {
            assert_eq!(violations(&faulty(kind), "fault = 'none'"), [""; 0]);
            let broken = violations(&faulty(kind), "fault = 'nonsense', after = 30");
            assert!(broken[0].contains(words), "{broken:?}");
        }
    }

    #[test]
    fn a_join_that_declines_every_query_does_not_pass() {
        assert!(!violations(&faulty("join"), "fault = 'refuse'").is_empty());
    }

    #[test]
    fn a_component_of_another_kind_does_not_load() {
        let broken = violations(&hollow("near@1.0.0", ""), "");
        assert!(broken[0].contains("exports no such interface"), "{broken:?}");
    }
}
