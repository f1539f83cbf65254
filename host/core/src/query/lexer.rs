//! Cuts a query's text into tokens.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use super::QueryError;

/// Words that cannot be an alias without quotes.
const RESERVED: [&str; 22] = [
    "AND",
    "AS",
    "BETWEEN",
    "DETECT",
    "FROM",
    "GROUP",
    "HAVING",
    "IN",
    "JOIN",
    "LIMIT",
    "MIN",
    "NOT",
    "OR",
    "ORDER",
    "RADIUS",
    "SAMPLING",
    "SELECT",
    "SIMILARITY",
    "STRATEGY",
    "STRENGTH",
    "WHERE",
    "WINDOW",
];

/// Longer symbols come before those that they begin with.
const SYMBOLS: [&str; 17] =
    ["<=", ">=", "<>", "!=", "==", "<", ">", "=", "~", "*", ",", ".", ";", "(", ")", "[", "]"];

/// What a `-` between two words is.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hyphen {
    /// Part of a name, as in `my-join`. Before a number it is that number's sign.
    InName,
    /// An operator, wherever it stands.
    Minus,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    /// A keyword or a plain name.
    Word,
    /// A name in double quotes.
    Quoted(String),
    /// Text in single quotes.
    Text(String),
    Number(f64),
    /// `@` and a version.
    Pin,
    Symbol,
    /// A character that has no meaning. The parser knows best what should have stood there.
    Stray,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token<'a> {
    pub(super) kind: Kind,
    /// As written.
    pub(super) text: &'a str,
    pub(super) place: Range<usize>,
}

impl Token<'_> {
    /// Whether this is the given keyword, in any case, or symbol.
    pub(super) fn is(&self, text: &str) -> bool {
        self.text.eq_ignore_ascii_case(text)
    }

    /// The name that this spells, if it is one.
    pub(super) fn name(&self) -> Option<&str> {
        match &self.kind {
            Kind::Word => Some(self.text),
            Kind::Quoted(name) => Some(name),
            _ => None,
        }
    }
}

pub(super) fn is_reserved(word: &str) -> bool {
    RESERVED.iter().any(|reserved| reserved.eq_ignore_ascii_case(word))
}

/// Whether `name` reads back as itself without quotes.
fn is_plain(name: &str) -> bool {
    name.starts_with(starts_word) && word_length(name) == name.len() && !is_reserved(name)
}

/// A name, in double quotes if it needs them.
pub(super) struct Name<'a>(pub(super) &'a str);

impl Display for Name<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        if is_plain(self.0) {
            f.write_str(self.0)
        } else {
            write!(f, "\"{}\"", self.0.replace('"', "\"\""))
        }
    }
}

/// The tokens of `source` after its first `skipped` bytes, the last of which is [`Kind::End`].
pub(super) fn tokenize(
    source: &str,
    skipped: usize,
    hyphen: Hyphen,
) -> Result<Vec<Token<'_>>, QueryError> {
    let mut tokens: Vec<Token<'_>> = Vec::new();
    let mut rest = skip_blanks(&source[skipped..]);
    while !rest.is_empty() {
        let start = source.len() - rest.len();
        let (kind, length) = token(rest, start, hyphen)?;
        tokens.push(Token { kind, text: &rest[..length], place: start..start + length });
        rest = skip_blanks(&rest[length..]);
    }
    let end = tokens.last().map_or(skipped, |token| token.place.end);
    tokens.push(Token { kind: Kind::End, text: "", place: end..end });
    Ok(tokens)
}

fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        if !text.starts_with("--") {
            return text;
        }
        text = text.trim_start_matches(|c| c != '\n' && c != '\r');
    }
}

/// The kind and length of the token that `text` begins with, which is at `start` in the source.
fn token(text: &str, start: usize, hyphen: Hyphen) -> Result<(Kind, usize), QueryError> {
    if text.starts_with(starts_word) {
        let length =
            if hyphen == Hyphen::Minus { run(text, is_in_word) } else { word_length(text) };
        return Ok((Kind::Word, length));
    }
    if hyphen == Hyphen::Minus && text.starts_with(['+', '-', '/']) {
        return Ok((Kind::Symbol, 1));
    }
    if text.starts_with('\'') {
        return quoted(text, '\'', start).map(|(text, length)| (Kind::Text(text), length));
    }
    if text.starts_with('"') {
        return quoted(text, '"', start).map(|(name, length)| (Kind::Quoted(name), length));
    }
    if let Some(version) = text.strip_prefix('@') {
        let in_version = |c: char| c.is_ascii_alphanumeric() || ".+-".contains(c);
        return Ok((Kind::Pin, 1 + run(version, in_version)));
    }
    let length = number_length(text);
    if let Ok(number) = text[..length].parse::<f64>() {
        if !number.is_finite() {
            return Err(QueryError::new("this number is too large", start..start + length));
        }
        return Ok((Kind::Number(number), length));
    }
    Ok(match SYMBOLS.iter().find(|symbol| text.starts_with(**symbol)) {
        Some(symbol) => (Kind::Symbol, symbol.len()),
        None => (Kind::Stray, text.ceil_char_boundary(1)),
    })
}

/// How many bytes at the start of `text` are such characters.
fn run(text: &str, wanted: impl Fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(wanted).len()
}

fn starts_word(c: char) -> bool {
    c.is_alphabetic() || c == '_'
}

pub(super) fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Names such as `my-join` have hyphens, but the one in `BETWEEN-5` is a sign.
fn word_length(text: &str) -> usize {
    let part = |text| run(text, is_in_word);
    let mut length = part(text);
    while let Some(more @ 1..) = text[length..].strip_prefix('-').map(part) {
        let signs_number = text[length + 1..].starts_with(|c: char| c.is_ascii_digit());
        if signs_number && is_reserved(&text[..length]) {
            break;
        }
        length += 1 + more;
    }
    length
}

fn number_length(text: &str) -> usize {
    let digits = |from: usize| run(&text[from..], |c| c.is_ascii_digit());
    let sign = |from: usize| usize::from(text[from..].starts_with(['+', '-']));
    let mut length = sign(0) + digits(sign(0));
    if text[length..].starts_with('.') {
        length += 1 + digits(length + 1);
    }
    if text[length..].starts_with(['e', 'E']) {
        let exponent = length + 1 + sign(length + 1);
        if digits(exponent) > 0 {
            length = exponent + digits(exponent);
        }
    }
    length
}

/// What stands between two `quote`s, where a doubled one stands for itself, and the whole length.
fn quoted(text: &str, quote: char, start: usize) -> Result<(String, usize), QueryError> {
    let mut content = String::new();
    let mut characters = text.char_indices().skip(1).peekable();
    while let Some((at, character)) = characters.next_if(|(_, c)| !c.is_control()) {
        if character == quote && characters.next_if(|&(_, next)| next == quote).is_none() {
            return Ok((content, at + 1));
        }
        content.push(character);
    }
    let end = characters.peek().map_or(text.len(), |&(at, _)| at);
    Err(QueryError::new("this quote is never closed", start..start + end).with_help(format!(
        "close it with {quote} on the same line, and double any {quote} inside"
    )))
}
