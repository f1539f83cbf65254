//! A bundle together with checked values for its parameters.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use isotherm_core::query::{Argument, Call, QueryError, suggest};
use isotherm_core::service::Configured;
use semver::Version;

use crate::text::printable;
use crate::{Bundle, Capability, Digest, Parameter, Value};

/// What the sandbox starts. Two are equal when they run the same code with the same values.
#[derive(Clone, Debug)]
pub struct Binding {
    bundle: Bundle,
    /// In order of name.
    values: Arc<[(String, Value)]>,
}

impl Binding {
    /// Checks the arguments of `call` against what `bundle` declares, and fills in defaults.
    pub(crate) fn new(bundle: &Bundle, call: &Call) -> Result<Self, QueryError> {
        let mut values = BTreeMap::new();
        for argument in &call.arguments {
            let (name, parameter) = declared(bundle, argument)?;
            let value = parameter.accept(&argument.value).map_err(|problem| {
                mistake(&argument.place, format!("`{name}` {problem}"), meaning(name, parameter))
            })?;
            if values.insert(name.clone(), value).is_some() {
                let message = format!("`{name}` is given twice");
                return Err(mistake(&argument.place, message, "remove one".into()));
            }
        }
        for (name, parameter) in &bundle.manifest().parameters {
            if let Some(default) = &parameter.default {
                values.entry(name.clone()).or_insert_with(|| default.clone());
            } else if parameter.required && !values.contains_key(name) {
                let message = format!("`{}` needs a value for `{name}`", call.name);
                return Err(mistake(&call.place, message, meaning(name, parameter)));
            }
        }
        Ok(Self { bundle: bundle.clone(), values: values.into_iter().collect() })
    }

    /// With the parameters that have defaults, and no others.
    pub(crate) fn of_defaults(bundle: &Bundle) -> Self {
        let parameters = bundle.manifest().parameters.iter();
        let values = parameters.filter_map(|(name, it)| Some((name.clone(), it.default.clone()?)));
        Self { bundle: bundle.clone(), values: values.collect() }
    }

    /// The bundle that it runs.
    pub fn bundle(&self) -> &Bundle {
        &self.bundle
    }

    /// The bundle's name.
    pub fn name(&self) -> &str {
        &self.bundle.manifest().name
    }

    /// The bundle's version.
    pub fn version(&self) -> &Version {
        &self.bundle.manifest().version
    }

    /// The bundle's digest.
    pub fn digest(&self) -> Digest {
        self.bundle.digest()
    }

    /// How the engine knows it.
    pub fn configured(&self) -> Configured {
        Configured { name: self.name().to_owned(), call: self.to_string(), digest: self.digest() }
    }

    /// What the bundle may use. A registry takes no bundle that asks for more than it is granted.
    pub fn capabilities(&self) -> &BTreeSet<Capability> {
        &self.bundle.manifest().capabilities
    }

    /// Every parameter that was given or has a default.
    pub fn values(&self) -> &[(String, Value)] {
        &self.values
    }
}

fn declared<'a>(
    bundle: &'a Bundle,
    argument: &Argument,
) -> Result<(&'a String, &'a Parameter), QueryError> {
    let manifest = bundle.manifest();
    manifest.parameters.get_key_value(&argument.name.to_ascii_lowercase()).ok_or_else(|| {
        let names: Vec<&str> = manifest.parameters.keys().map(String::as_str).collect();
        let message = format!("`{}` has no parameter `{}`", manifest.name, argument.name);
        mistake(&argument.place, message, alternatives(&argument.name, &names, "it takes"))
    })
}

fn meaning(name: &str, parameter: &Parameter) -> String {
    format!("{name}: {}", parameter.description)
}

/// The name that was probably meant, or else `lead` and all of them.
pub(crate) fn alternatives(written: &str, names: &[&str], lead: &str) -> String {
    match suggest(written, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => format!("{lead} none"),
        None => format!("{lead} `{}`", names.join("`, `")),
    }
}

pub(crate) fn mistake(place: &Range<usize>, message: String, help: String) -> QueryError {
    QueryError { message: printable(&message), place: place.clone(), help: Some(printable(&help)) }
}

impl PartialEq for Binding {
    fn eq(&self, other: &Self) -> bool {
        self.digest() == other.digest() && self.values == other.values
    }
}

/// No value is NaN.
impl Eq for Binding {}

/// As `distance@1.0.0(epsilon = 0.5)`.
impl fmt::Display for Binding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.bundle.fmt(f)?;
        if self.values.is_empty() {
            return Ok(());
        }
        let arguments: Vec<_> =
            self.values.iter().map(|(name, value)| format!("{name} = {value}")).collect();
        write!(f, "({})", arguments.join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{call, hollow};

    const PARAMETERS: &str = "parameters:
        reach: {type: number, default: 1, min: 0, max: 2, description: How far}
        count: {type: integer, required: true, description: How many}
        over: {type: duration, max: 1min, description: How long}
        note: {type: text, description: Anything}";

    fn bind(arguments: &str) -> Result<Binding, String> {
        let binding =
            Binding::new(&hollow("near@1.0.0", PARAMETERS), &call(&format!("near({arguments})")));
        binding.map_err(|error| format!("{error}; {}", error.help.clone().unwrap()))
    }

    #[test]
    fn bindings_are_equal_when_their_values_are_however_written() {
        let plain = bind("count = 3, over = 60 s").unwrap();
        assert_eq!(plain.to_string(), "near@1.0.0(count = 3, over = 1 min, reach = 1)");
        assert_eq!(bind("over = '1min', REACH = 1.0, count = 3").unwrap(), plain);
        assert_ne!(bind("count = 4, over = 60 s").unwrap(), plain);
    }

    #[test]
    fn wrong_arguments_are_explained() {
        for (arguments, message) in [
            ("", "`near` needs a value for `count`; count: How many"),
            ("count = 1.5", "`count` must be a whole number, such as 3; count: How many"),
            ("cuont = 1", "`near` has no parameter `cuont`; did you mean `count`?"),
            ("x = 1", "`near` has no parameter `x`; it takes `count`, `note`, `over`, `reach`"),
            ("over = 10", "`over` must be a duration with its unit, such as 10s; over: How long"),
            ("over = 61 s", "`over` must be at most 1 min, not 61 s; over: How long"),
            ("reach = -0.1", "`reach` must be at least 0, not -0.1; reach: How far"),
        ] {
            assert_eq!(bind(arguments).unwrap_err(), message);
        }
    }

    #[test]
    fn bounds_are_inclusive() {
        let binds = |more: &str| bind(&format!("count = 1, {more}")).is_ok();
        assert_eq!(["reach = 0", "reach = 2", "reach = 2.001"].map(binds), [true, true, false]);
        assert_eq!(
            [4096, 4097].map(|n| binds(&format!("note = '{}'", "x".repeat(n)))),
            [true, false]
        );
    }
}
