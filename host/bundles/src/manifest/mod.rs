//! `bundle.yaml`: what a bundle is, what it needs and what it may use.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::{Range, RangeInclusive};
use std::str::FromStr;

use isotherm_core::Span;
use isotherm_files::yaml::{Excess, weigh};
use semver::{Version, VersionReq};
use serde::{Deserialize, Deserializer, Serialize, de};

use crate::parameter::Parameter;
use crate::sandbox::SUPPORTED_ABI;
use crate::text::printable;

const MAX_NAME: usize = 64;
const MIB: u64 = 1 << 20;
/// The most that a `bundle.yaml` may take once it is read.
const MAX_WEIGHT: usize = 4 << 20;
const MEMORY: RangeInclusive<u64> = 2 * MIB..=2048 * MIB;
const DEADLINE: RangeInclusive<Span> = Span::from_millis(10)..=Span::from_secs(10);
/// What copying and pasting leaves in a line, about which YAML's own errors are obscure.
const SLIPS: [(&str, &str); 3] = [
    ("\t", "indent with spaces, not tabs"),
    ("\u{a0}", "replace the no-break space with a plain one"),
    ("```", "remove the Markdown fence"),
];

/// The job that a bundle does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Talks to one chip.
    Driver,
    /// Transforms a sensor's readings before queries see them.
    Operator,
    /// Decides which readings are alike.
    Similarity,
    /// Finds the pairs that arrivals form.
    Join,
    /// Turns an MQTT message into JSON records.
    Decoder,
}

impl Kind {
    /// What a script of this kind must define; none if it cannot be a script.
    pub fn function(self) -> Option<&'static str> {
        match self {
            Self::Operator => Some("process"),
            Self::Decoder => Some("decode"),
            Self::Similarity => Some("measure"),
            Self::Driver | Self::Join => None,
        }
    }
}

/// Something outside the sandbox that a driver may be granted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS))]
#[serde(rename_all = "lowercase")]
pub enum Capability {
    /// The I2C address that a sensor's entry names.
    I2c,
    /// The pin that a sensor's entry names.
    Gpio,
    /// The 1-Wire device that a sensor's entry names.
    W1,
    /// The processor's own thermometer.
    Thermal,
}

/// A checked `bundle.yaml`.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a bundle's `name`, `version`, `kind` and `abi`")]
#[non_exhaustive]
pub struct Manifest {
    /// What queries and sensors call it.
    #[serde(deserialize_with = "name")]
    pub name: String,
    /// Its own version.
    #[serde(deserialize_with = "version")]
    pub version: Version,
    /// Its job.
    pub kind: Kind,
    /// The major version of the WIT package that it was built against. A script needs none.
    #[serde(default, deserialize_with = "abi")]
    pub abi: Option<u32>,
    /// The file of JavaScript that it has in place of a component.
    #[serde(default, deserialize_with = "script")]
    pub script: Option<String>,
    /// What it does, for users.
    #[serde(default)]
    pub description: String,
    /// Other bundles, without which it does not resolve.
    #[serde(default)]
    pub requires: BTreeMap<String, VersionReq>,
    /// What it asks to be granted.
    #[serde(default)]
    pub capabilities: BTreeSet<Capability>,
    /// Whether many entries may run in one instance of this operator.
    #[serde(default)]
    pub shared: bool,
    #[serde(default)]
    limits: Limits,
    /// What users may set.
    #[serde(default)]
    pub parameters: BTreeMap<String, Parameter>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "`memory` and `deadline`")]
struct Limits {
    #[serde(default, deserialize_with = "memory")]
    memory: Option<u64>,
    #[serde(default, deserialize_with = "deadline")]
    deadline: Option<Span>,
}

/// A mistake in a `bundle.yaml`.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ManifestError {
    /// What is wrong, and how to mend it.
    pub message: String,
    /// The bytes of the text at which it was noticed.
    pub place: Range<usize>,
}

impl Manifest {
    /// The longest `bundle.yaml`, in bytes.
    pub const MAX_BYTES: usize = 64 * 1024;

    /// Reads the text of a `bundle.yaml`.
    pub fn parse(text: &str) -> Result<Self, ManifestError> {
        if text.len() > Self::MAX_BYTES {
            let message = format!("it is longer than {} KiB", Self::MAX_BYTES / 1024);
            return Err(ManifestError { message, place: 0..0 });
        }
        let yaml = text.trim_start_matches('\u{feff}');
        let skipped = text.len() - yaml.len();
        weigh(yaml, MAX_WEIGHT).map_err(|Excess { at, message, help }| ManifestError {
            message: format!("{message}; {help}"),
            place: skipped + at..text.ceil_char_boundary(skipped + at + 1),
        })?;
        let located = |error| ManifestError::from_yaml(&error, text, skipped);
        // Only an untyped reading notices a key that is given twice in a map.
        serde_yaml::from_str::<serde_yaml::Value>(yaml).map_err(located)?;
        let manifest: Self = serde_yaml::from_str(yaml).map_err(located)?;
        manifest.check().map_err(|(key, message)| {
            let start = text.find(&format!("{key}:"));
            let place = start.map_or(0..0, |start| start..start + key.len());
            ManifestError { message: printable(&message), place }
        })?;
        Ok(manifest)
    }

    /// The most memory that one instance may hold, in bytes.
    pub fn memory(&self) -> u64 {
        self.limits.memory.unwrap_or(match self.kind {
            // Entries share an instance of a script too.
            _ if self.shared || self.script.is_some() => 64 * MIB,
            Kind::Driver | Kind::Operator | Kind::Decoder => 16 * MIB,
            Kind::Similarity => 64 * MIB,
            Kind::Join => 256 * MIB,
        })
    }

    /// The longest that one call may run.
    pub fn deadline(&self) -> Span {
        self.limits.deadline.unwrap_or(Span::from_secs(1))
    }

    /// The rules that span several keys. An error comes with the key to point at.
    fn check(&self) -> Result<(), (&str, String)> {
        if self.abi.is_none() && self.script.is_none() {
            return Err(("kind", "it needs `abi: 1` for a component, or `script: main.js`".into()));
        }
        if self.script.is_some() && self.kind.function().is_none() {
            return Err((
                "script",
                "only an operator, a decoder or a similarity can be a script".into(),
            ));
        }
        if self.kind != Kind::Driver && !self.capabilities.is_empty() {
            return Err(("capabilities", "only a driver may ask for capabilities".into()));
        }
        if self.shared && (self.kind != Kind::Operator || self.script.is_some()) {
            return Err(("shared", "only an operator in WASM can say that it is `shared`".into()));
        }
        for required in self.requires.keys() {
            check_name(required, '-').map_err(|message| (required.as_str(), message))?;
        }
        if self.requires.contains_key(&self.name) {
            return Err(("requires", "a bundle cannot require itself".into()));
        }
        for parameter in self.parameters.keys() {
            check_name(parameter, '_').map_err(|message| (parameter.as_str(), message))?;
        }
        Ok(())
    }
}

impl ManifestError {
    /// `skipped` is how many bytes of `text` the parser was not shown.
    fn from_yaml(error: &serde_yaml::Error, text: &str, skipped: usize) -> Self {
        let mut message = error.to_string();
        let mut start = 0;
        if let Some(at) = error.location() {
            let suffix = format!(" at line {} column {}", at.line(), at.column());
            message = message.replacen(&suffix, "", 1);
            start = text.floor_char_boundary(skipped + at.index());
        }
        let line = text[..start].rfind('\n').map_or(0, |end| end + 1);
        let line = text[line..].lines().next().unwrap_or_default();
        if let Some((_, fix)) = SLIPS.iter().find(|(slip, _)| line.contains(slip)) {
            message = format!("{message}; {fix}");
        }
        let length =
            text[start..].find([':', ',', ']', '}', '\r', '\n']).unwrap_or(text.len() - start);
        Self { message: printable(&message), place: start..start + length }
    }
}

/// Names end up in queries, paths and topics, so they are kept plain.
pub(crate) fn check_name(name: &str, separator: char) -> Result<(), String> {
    let plain =
        |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_' || c == separator;
    let starts_well = name.starts_with(|c: char| c.is_ascii_lowercase());
    if starts_well && name.len() <= MAX_NAME && name.chars().all(plain) {
        return Ok(());
    }
    Err(format!(
        "`{name}` is not a name; start with a letter, and use up to {MAX_NAME} lower-case \
         letters, digits and `{separator}`"
    ))
}

/// Parses a scalar inside the deserializer, which is what gives an error the scalar's own place.
fn scalar<'de, D: Deserializer<'de>, T>(
    deserializer: D,
    parse: fn(&str) -> Result<T, String>,
) -> Result<T, D::Error> {
    struct Scalar<T>(fn(&str) -> Result<T, String>);
    impl<T> de::Visitor<'_> for Scalar<T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a single value")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            self.0(text).map_err(E::custom)
        }
    }
    deserializer.deserialize_str(Scalar(parse))
}

fn name<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    scalar(deserializer, |text| check_name(text, '-').map(|()| text.to_owned()))
}

fn version<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Version, D::Error> {
    scalar(deserializer, |text| {
        text.parse().map_err(|_| format!("`{text}` is not a version; write it like 1.0.0"))
    })
}

fn abi<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u32>, D::Error> {
    scalar(deserializer, |text| {
        text.parse().ok().filter(|abi| SUPPORTED_ABI.contains(abi)).map(Some).ok_or_else(|| {
            let supported: Vec<_> = SUPPORTED_ABI.map(|abi| abi.to_string()).collect();
            format!(
                "this Isotherm runs ABI {}, not `{text}`; upgrade it, or build the bundle with \
                 its SDK",
                supported.join(" or ")
            )
        })
    })
}

fn script<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    scalar(deserializer, |text| {
        let name = text.strip_prefix("./").unwrap_or(text);
        match name.ends_with(".js")
            && name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c))
        {
            true => Ok(Some(name.to_owned())),
            false => {
                Err(format!("`{text}` is not a script beside bundle.yaml; name it like main.js"))
            }
        }
    })
}

fn memory<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<u64>, D::Error> {
    scalar(deserializer, |text| {
        let in_unit = |(unit, bytes): (&str, u64)| {
            text.strip_suffix(unit)?.trim().parse::<u64>().ok()?.checked_mul(bytes)
        };
        match [("KiB", 1024), ("MiB", MIB), ("GiB", 1024 * MIB)].into_iter().find_map(in_unit) {
            Some(bytes) if MEMORY.contains(&bytes) => Ok(Some(bytes)),
            _ => Err(format!("`{text}` is not a size from 2MiB to 2GiB; write it like 16MiB")),
        }
    })
}

fn deadline<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Span>, D::Error> {
    scalar(deserializer, |text| match text.parse::<Span>() {
        Ok(span) if DEADLINE.contains(&span) => Ok(Some(span)),
        Ok(span) => Err(format!("{span} is not from {} to {}", DEADLINE.start(), DEADLINE.end())),
        Err(error) => Err(error.to_string()),
    })
}

/// Gives an enum the spelling that it has in `bundle.yaml`, both ways.
macro_rules! spelt_as_in_yaml {
    ($type:ty) => {
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.serialize(f)
            }
        }

        impl FromStr for $type {
            type Err = de::value::Error;
            fn from_str(text: &str) -> Result<Self, Self::Err> {
                Self::deserialize(de::value::StrDeserializer::new(text))
            }
        }
    };
}

spelt_as_in_yaml!(Kind);
spelt_as_in_yaml!(Capability);

#[cfg(test)]
mod tests;
