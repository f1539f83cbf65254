//! What is wrong with a manifest: where, why, and how to mend it.

use std::fmt;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::Arc;

use isotherm_core::query::suggest;
use isotherm_core::text::visible;
use isotherm_files::yaml::Excess;

use super::{KeyPath, Manifest, Text, locate};

/// A mistake in a manifest, ready to be shown with its place underlined.
#[derive(Clone, Debug)]
pub struct ManifestError {
    /// What is wrong.
    pub message: String,
    /// How to mend it.
    pub help: Option<String>,
    /// The bytes of [`Self::text`] at fault.
    pub place: Range<usize>,
    /// The line on which `place` starts, from 1; none if the file could not be read.
    pub line: Option<usize>,
    text: Text,
}

impl std::error::Error for ManifestError {}

impl fmt::Display for ManifestError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(line) = self.line {
            write!(f, "line {line}: ")?;
        }
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl ManifestError {
    /// The YAML that `place` refers to. It may hold passwords.
    pub fn text(&self) -> &str {
        &self.text.0
    }

    fn new(text: &Arc<str>, place: Range<usize>, message: &str, help: Option<&str>) -> Self {
        let line = Some(text[..place.start].matches('\n').count() + 1);
        let (message, help) = (visible(message).into(), help.map(|help| visible(help).into()));
        Self { message, help, place, line, text: Text(text.clone()) }
    }

    fn without_text(message: &str, help: &str) -> Self {
        Self { line: None, ..Self::new(&"".into(), 0..0, message, Some(help)) }
    }

    pub(super) fn unreadable(path: &Path, error: &io::Error) -> Self {
        let help = "check the path, and that this user may read it";
        Self::without_text(&format!("cannot read {}: {error}", path.display()), help)
    }

    pub(super) fn too_large() -> Self {
        let message = format!("the manifest has more than {} bytes", Manifest::MAX_BYTES);
        Self::without_text(&message, "use wildcard topics and a `positions` file")
    }

    pub(super) fn too_heavy(text: &Arc<str>, Excess { at, message, help }: &Excess) -> Self {
        Self::new(text, *at..text.ceil_char_boundary(at + 1), message, Some(help))
    }

    pub(super) fn from_yaml(text: &Arc<str>, error: &serde_yaml::Error) -> Self {
        // Broken syntax often shows first as a value of the wrong shape, which would mislead.
        let syntax = serde_yaml::from_str::<serde::de::IgnoredAny>(text).err();
        let location = syntax.as_ref().unwrap_or(error).location();
        let start = text.floor_char_boundary(location.map_or(0, |place| place.index()));
        let said = error.to_string();
        let (start, (message, help)) = match syntax {
            Some(syntax) => (start, explain_syntax(&syntax.to_string(), &text[start..])),
            None => {
                (repeated_key(text, start, &said).unwrap_or(start), explain(without_place(&said)))
            }
        };
        Self::new(text, locate::token(text, start), &message, help.as_deref())
    }
}

/// Takes the path and the line off a message of serde_yaml's.
fn without_place(said: &str) -> &str {
    let said = said.rsplit_once(" at line ").map_or(said, |(message, _)| message);
    let is_path = |path: &str| !path.contains(['`', '"']) && !path.starts_with("invalid ");
    said.split_once(": ").filter(|(path, _)| is_path(path)).map_or(said, |(_, message)| message)
}

/// serde blames a repeated key on its map. In a block map, the repeat is in the first key's column.
fn repeated_key(text: &str, map: usize, said: &str) -> Option<usize> {
    let (key, _) = said.split_once("duplicate field `")?.1.split_once('`')?;
    let column = |at: usize| text[..at].rsplit('\n').next().map(str::len);
    let starts = text[map..].match_indices(key).map(|(index, _)| map + index);
    starts.filter(|&at| column(at) == column(map) && text[at + key.len()..].starts_with(':')).nth(1)
}

fn explain_syntax(said: &str, rest: &str) -> (String, Option<String>) {
    let cause = said.split(" at line ").next().unwrap_or(said);
    let help = if rest.starts_with('\t') {
        "indent with spaces, not tabs"
    } else if cause.contains("more than one document") {
        "remove the second `---` and what follows it"
    } else {
        "check the indentation and brackets up to here, and quote text that holds `: ` or ` #`"
    };
    (format!("this is not valid YAML: {cause}"), Some(help.to_owned()))
}

/// Rewords serde's messages, and splits ours into cause and fix.
fn explain(said: &str) -> (String, Option<String>) {
    let quoted = Vec::from_iter(said.split('`').skip(1).step_by(2));
    let choices = |kind: &str, name: &str, known: &[&str]| {
        let help = match suggest(name, known.iter().copied()) {
            Some(near) => format!("did you mean `{near}`?"),
            None => format!("use one of: {}", known.join(", ")),
        };
        (format!("unknown {kind} `{name}`"), Some(help))
    };
    match (said.split(" `").next(), quoted.as_slice()) {
        (Some("unknown field"), ["<<", ..]) => {
            split_advice("maps cannot be merged with `<<`; give each key its own `*alias`")
        }
        (Some("unknown field"), [name, known @ ..]) => choices("key", name, known),
        (Some("unknown variant"), [name, known @ ..]) => choices("value", name, known),
        (Some("missing field"), [name]) => {
            (format!("`{name}` is missing"), Some(format!("add `{name}:` with its value")))
        }
        (Some("duplicate field"), [name]) => {
            (format!("`{name}` is given twice in this map"), Some("remove one".to_owned()))
        }
        _ => split_advice(&reword_mismatch(said).unwrap_or_else(|| said.to_owned())),
    }
}

fn reword_mismatch(said: &str) -> Option<String> {
    let rest = said.strip_prefix("invalid type: ").or(said.strip_prefix("invalid value: "))?;
    let (found, expected) = rest.rsplit_once(", expected ")?;
    let found = match found {
        "sequence" => "a list",
        "map" => "a map",
        "unit value" => "nothing",
        scalar => scalar.find(['`', '"']).map_or(scalar, |quote| &scalar[quote..]),
    };
    let expected = match expected {
        "a sequence" => "a list, such as `[a, b]` or lines that start with `- `",
        "a boolean" => "`true` or `false`",
        "a string" | "path string" => "text; put it in quotes if it starts with `{` or `[`",
        "f64" => "a number",
        "u8" => "a whole number from 0 to 255",
        other => other,
    };
    Some(format!("found {found}, but this must be {expected}"))
}

fn split_advice(said: &str) -> (String, Option<String>) {
    match said.rsplit_once("; ") {
        Some((message, help)) => (message.to_owned(), Some(help.to_owned())),
        None => (said.to_owned(), None),
    }
}

/// A mistake found after parsing, which knows its path but not yet its place.
pub(super) struct Mistake {
    pub path: KeyPath,
    /// The bytes at fault within the value's own text.
    pub part: Option<Range<usize>>,
    pub message: String,
    pub help: Option<String>,
}

impl Mistake {
    pub(super) fn locate(mut self, text: &Arc<str>) -> ManifestError {
        // Only a query has a part, and its SQL is either the whole value or under `sql`.
        if self.part.is_some() && locate::exists(text, &self.path.key("sql")) {
            self.path = self.path.key("sql");
        }
        let place = locate::place(text, &self.path, self.part);
        ManifestError::new(text, place, &self.message, self.help.as_deref())
    }
}

impl KeyPath {
    /// A mistake here, said as `cause; fix`.
    pub(super) fn mistake(&self, said: impl fmt::Display) -> Mistake {
        let (message, help) = split_advice(&said.to_string());
        Mistake { path: self.clone(), part: None, message, help }
    }

    pub(super) fn unreadable(&self, file: &Path, error: &io::Error) -> Mistake {
        let fix = "a relative path starts from the manifest's folder";
        self.mistake(format!("cannot read {}: {error}; {fix}", file.display()))
    }

    /// Fails on the first of this map's keys that is given, though it has no place here.
    pub(super) fn refuse_keys(&self, keys: &[(&str, bool)], why: &str) -> Result<(), Mistake> {
        match keys.iter().find(|(_, given)| *given) {
            Some((key, _)) => Err(self.name(key).mistake(format!("`{key}` {why}"))),
            None => Ok(()),
        }
    }
}
