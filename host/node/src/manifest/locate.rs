//! Finding a value's bytes in the YAML, given its path.
//!
//! serde_yaml tells the place only of an error, so the document is walked to the value and made
//! to fail there. That costs a second parse, but only once something is wrong.

use std::fmt;
use std::ops::Range;

use serde::de::{self, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

use super::shape::Scalar;

/// The way from the top of a manifest to a value.
#[derive(Clone, Debug, Default)]
pub struct KeyPath(Vec<Step>);

#[derive(Clone, Debug)]
enum Step {
    Value(String),
    Key(String),
    Item(usize),
}

impl From<&str> for KeyPath {
    fn from(key: &str) -> Self {
        Self::default().key(key)
    }
}

impl KeyPath {
    /// The value under `key` in this map.
    pub fn key(&self, key: &str) -> Self {
        self.then(Step::Value(key.to_owned()))
    }

    /// An item of this list, counting from 0.
    pub fn item(&self, index: usize) -> Self {
        self.then(Step::Item(index))
    }

    /// The key itself, rather than its value.
    pub(super) fn name(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }
}

/// Where a walk ended.
#[derive(Default)]
struct Found {
    arrived: bool,
    /// The text of the scalar there, without quotes or escapes.
    scalar: Option<String>,
}

struct Walk<'a>(&'a [Step], &'a mut Found);

impl<'de> DeserializeSeed<'de> for Walk<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, input: D) -> Result<(), D::Error> {
        if !self.0.is_empty() {
            return input.deserialize_any(self);
        }
        self.1.arrived = true;
        let stop = |text: &str| {
            self.1.scalar = Some(text.to_owned());
            Err("here")
        };
        Scalar("nothing", stop).deserialize(input)
    }
}

impl<'de> Visitor<'de> for Walk<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        if let [Step::Item(index), rest @ ..] = self.0 {
            for _ in 0..*index {
                list.next_element::<IgnoredAny>()?;
            }
            list.next_element_seed(Walk(rest, self.1))?;
        }
        Err(de::Error::custom("no such item"))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let mut is_next = |key: &str| match &self.0[0] {
            Step::Key(wanted) if wanted == key => {
                *self.1 = Found { arrived: true, scalar: Some(key.to_owned()) };
                Err("here")
            }
            step => Ok(matches!(step, Step::Value(wanted) if wanted == key)),
        };
        while let Some(wanted) = map.next_key_seed(Scalar("a key", &mut is_next))? {
            if wanted {
                return map.next_value_seed(Walk(&self.0[1..], self.1));
            }
            map.next_value::<IgnoredAny>()?;
        }
        Err(de::Error::custom("no such key"))
    }
}

/// A path that leads nowhere ends at the last value on its way.
fn walk(yaml: &str, path: &KeyPath) -> (usize, Found) {
    let mut found = Found::default();
    let outcome = Walk(&path.0, &mut found).deserialize(serde_yaml::Deserializer::from_str(yaml));
    let start = outcome.err().and_then(|error| error.location()).map_or(0, |place| place.index());
    (yaml.floor_char_boundary(start), found)
}

pub(super) fn exists(yaml: &str, path: &KeyPath) -> bool {
    walk(yaml, path).1.arrived
}

/// The bytes of the value at `path`, or those that stand for the `part` of its text.
pub(super) fn place(yaml: &str, path: &KeyPath, part: Option<Range<usize>>) -> Range<usize> {
    let (start, found) = walk(yaml, path);
    let inner = |scalar: String| within(yaml, start, &scalar, part.unwrap_or(0..scalar.len()));
    found.scalar.and_then(inner).unwrap_or_else(|| token(yaml, start))
}

/// Quoting, folding and indenting only add characters or change white space, so a scalar's other
/// characters are found in order in the YAML.
fn within(yaml: &str, start: usize, scalar: &str, part: Range<usize>) -> Option<Range<usize>> {
    let header = match yaml[start..].chars().next()? {
        '|' | '>' => yaml[start..].find('\n')?,
        '"' | '\'' => 1,
        _ => 0,
    };
    let start = start + header;
    let mut written = yaml[start..].char_indices();
    let mut place: Option<Range<usize>> = None;
    for (index, c) in scalar.char_indices().filter(|(_, c)| !c.is_whitespace()) {
        if index >= part.end.max(part.start + 1) {
            break;
        }
        let at = start + written.find(|(_, other)| *other == c)?.0;
        // Until the part begins, the latest character stands in for it.
        let first = place.filter(|_| index > part.start).map_or(at, |place| place.start);
        place = Some(first..at + c.len_utf8());
    }
    place
}

/// The key or value that starts at `start`, as far as it goes on its line.
pub(super) fn token(yaml: &str, start: usize) -> Range<usize> {
    let line = yaml[start..].lines().next().unwrap_or_default();
    let closed_by = |closer| line[1..].find(closer).map(|index| index + 2);
    let length = match line.chars().next() {
        Some(quote @ ('"' | '\'')) => closed_by(quote),
        Some('{' | '[') => bracketed(line),
        _ => {
            let line = line.strip_suffix(':').unwrap_or(line);
            let ends = [": ", " #", ", ", "}", "]"].iter().filter_map(|end| line.find(end));
            Some(ends.min().unwrap_or(line.len()))
        }
    };
    start..start + line[..length.unwrap_or(line.len())].trim_end().len()
}

fn bracketed(line: &str) -> Option<usize> {
    let mut depth = 0;
    let closing = line.bytes().position(|byte| {
        depth += i32::from(matches!(byte, b'{' | b'[')) - i32::from(matches!(byte, b'}' | b']'));
        depth == 0
    });
    closing.map(|index| index + 1)
}
