//! Fills in templates. Wherever a value goes, it stays text there.

use base64::prelude::{BASE64_STANDARD, Engine};
use isotherm_core::text::visible;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::notice::{Notice, Voice, plain};
use crate::manifest::template::{Piece, Style, Word, pieces, sketch, words};

/// What ntfy shows above a message.
pub(super) const HEADING: &str = "{query} is {state} on {node}";
const MESSAGE: &str = "{message}";
const LOCAL_TIME: &str = "%Y-%m-%d %H:%M:%S";
/// Of one value in a header, a URL or a topic.
const MAX_SHORT: usize = 1000;
/// An encoded word may have 75 characters, which hold this many bytes.
const MAX_ENCODED: usize = 45;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What a form's author may have encoded already is left alone.
const NOT_IN_FORM: &AsciiSet = &RESERVED.remove(b'%').remove(b'+');

/// What kind of body a template gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Shape {
    Text,
    Json,
    Form,
}

impl Shape {
    pub(super) fn of(template: &str) -> Self {
        let is_text = |word: Word<'_>| ["node", "query", "state", "since"].contains(&word.name);
        let sketch = sketch(template, |word| if is_text(word) { "x" } else { "0" });
        let is_pair = |pair: &str| {
            let is_plain = |c: char| c.is_ascii_alphanumeric() || "_-.[]".contains(c);
            pair.split_once('=')
                .is_some_and(|(name, _)| !name.is_empty() && name.chars().all(is_plain))
        };
        // A sentence may begin like `n=1 at`.
        let is_sentence = !sketch.contains('&') && sketch.trim_end().contains(char::is_whitespace);
        match serde_json::from_str(&sketch) {
            Ok(Value::Object(_) | Value::Array(_) | Value::String(_)) => Self::Json,
            _ if sketch.split('&').all(is_pair) && !is_sentence => Self::Form,
            _ => Self::Text,
        }
    }
}

/// A value, as it is written in text and in JSON.
struct Filled {
    text: String,
    json: String,
}

impl From<&Value> for Filled {
    fn from(value: &Value) -> Self {
        Self { text: plain(value), json: value.to_string() }
    }
}

pub(super) struct Filler<'a> {
    pub(super) voice: &'a Voice,
    pub(super) notice: &'a Notice,
    pub(super) message: String,
    pub(super) is_late: bool,
}

impl<'a> Filler<'a> {
    pub(super) fn new(voice: &'a Voice, notice: &'a Notice) -> Self {
        Self { voice, notice, message: voice.sentence(notice), is_late: false }
    }

    fn value(&self, word: Word<'_>) -> Value {
        let Self { voice, notice, .. } = self;
        if let Some(tag) = word.tag() {
            return json!(notice.subject.tags.get(tag));
        }
        match (notice.subject.field(word.name), word.name) {
            (Some(value), _) => value.clone(),
            _ if voice.vocabulary.needs_row(word) => Value::Null,
            (_, "node") => json!(voice.node),
            (_, "query") => json!(voice.query),
            (_, "state") => json!(notice.report.state),
            (_, "since") => json!(notice.report.since),
            (_, "count") => json!(notice.report.count),
            (_, "event") => json!(notice.event.name()),
            (_, "time") => json!(notice.time),
            (_, "raised") => json!(notice.since),
            (_, "silent") => notice.silent_names().collect(),
            (_, "late") => json!(self.is_late),
            _ => json!(self.message),
        }
    }

    fn styled(&self, word: Word<'_>) -> Filled {
        let value = self.value(word);
        let local = |time, format| Filled::from(&json!(self.voice.local(time, format)));
        let time = value.as_str().and_then(|text| text.parse().ok());
        match (word.style, value.as_f64(), time) {
            (Some(Style::Digits(digits)), Some(number), _) => {
                let text = format!("{number:.digits$}");
                let is_zero = !text.contains(|c| matches!(c, '1'..='9'));
                let text = if is_zero { text.replace('-', "") } else { text };
                Filled { json: text.clone(), text }
            }
            (Some(Style::Clock(format)), _, Some(time)) => local(time, format),
            (_, _, Some(time)) if self.voice.vocabulary.is_time(word.name) => {
                local(time, LOCAL_TIME)
            }
            _ => Filled::from(&value),
        }
    }

    fn fill(
        &self,
        template: &str,
        written: impl Fn(&str) -> String,
        filled: impl Fn(Filled) -> String,
    ) -> String {
        let text = |piece| match piece {
            Piece::Word(word) if self.voice.vocabulary.has(word) => filled(self.styled(word)),
            Piece::Word(Word { whole: text, .. }) | Piece::Text(text) => written(text),
        };
        pieces(template).map(text).collect()
    }

    /// Whether `template` speaks of a row, while the news is of silent sensors.
    pub(super) fn is_beside_the_point(&self, template: &str) -> bool {
        !self.notice.event.has_row()
            && words(template).any(|word| self.voice.vocabulary.needs_row(word))
            && !mentions(template, &["message", "silent"])
    }

    /// "Frost in ?" would mislead, so such a sentence gives way to `other`.
    fn or<'t>(&self, template: &'t str, other: &'t str) -> &'t str {
        let is_sentence = sketch(template, |_| "").contains([' ', '+']);
        if is_sentence && self.is_beside_the_point(template) { other } else { template }
    }

    pub(super) fn body(&self, template: &str, shape: Shape) -> String {
        match shape {
            Shape::Text => self.fill(template, str::to_owned, |it| visible(&it.text).into_owned()),
            Shape::Json => self.json(template),
            Shape::Form => self.form(template),
        }
    }

    fn json(&self, template: &str) -> String {
        let mut is_escaped = false;
        let parts = template.split(|c| {
            let ends = c == '"' && !is_escaped;
            is_escaped = c == '\\' && !is_escaped;
            ends
        });
        let within_quotes = |it: Filled| {
            let quoted = json!(it.text).to_string();
            quoted[1..quoted.len() - 1].to_owned()
        };
        let parts = parts.enumerate().map(|(index, part)| match index % 2 {
            0 => self.fill(part, str::to_owned, |it| it.json),
            _ => self.fill(self.or(part, MESSAGE), str::to_owned, within_quotes),
        });
        Vec::from_iter(parts).join("\"")
    }

    fn form(&self, template: &str) -> String {
        let encode = |part| {
            let written = |text: &str| utf8_percent_encode(text, NOT_IN_FORM).to_string();
            self.fill(part, written, |it| utf8_percent_encode(&it.text, RESERVED).to_string())
        };
        let pairs = template.trim_end().split('&').map(|pair| match pair.split_once('=') {
            Some((name, value)) => format!("{}={}", encode(name), encode(self.or(value, MESSAGE))),
            None => encode(pair),
        });
        Vec::from_iter(pairs).join("&")
    }

    pub(super) fn url(&self, template: &str) -> String {
        self.fill(template, str::to_owned, |it| match short(&it.text) {
            // However they are encoded, these would lead to another folder.
            dots @ ("." | "..") => dots.replace('.', "_"),
            text => utf8_percent_encode(text, RESERVED).to_string(),
        })
    }

    /// What is more than ASCII is encoded as RFC 2047 says, which ntfy reads.
    pub(super) fn header(&self, template: &str) -> String {
        let one_line = |it: Filled| short(&it.text).replace(char::is_control, " ");
        let text = self.fill(self.or(template, HEADING), str::to_owned, one_line);
        if text.is_ascii() && text.matches("=?").count() == template.matches("=?").count() {
            return text;
        }
        let (mut rest, mut encoded) = (&*text, Vec::new());
        while !rest.is_empty() {
            let word;
            (word, rest) = rest.split_at(rest.floor_char_boundary(MAX_ENCODED));
            encoded.push(format!("=?UTF-8?B?{}?=", BASE64_STANDARD.encode(word)));
        }
        encoded.join(" ")
    }

    /// Percent-encodes what would add a level or a wildcard, or be refused by a broker.
    pub(super) fn topic(&self, template: &str) -> String {
        let safe = |c: char| match "/+#$%".contains(c) || crate::mqtt::topic::is_forbidden(c) {
            true => utf8_percent_encode(&c.to_string(), NON_ALPHANUMERIC).to_string(),
            false => c.to_string(),
        };
        self.fill(template, str::to_owned, |it| short(&it.text).chars().map(safe).collect())
    }
}

pub(super) fn mentions(template: &str, names: &[&str]) -> bool {
    words(template).any(|word| names.contains(&word.name))
}

fn short(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_SHORT)]
}
