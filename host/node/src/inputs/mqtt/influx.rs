//! Influx line protocol: `room,id=a temp=21.5,n=3i 1700000000000000000`.

use std::borrow::Cow;

use isotherm_core::text::quoted;

use super::fault::{Cause, Fault};
use super::json::{Json, Wide};

/// Each line becomes a record of its tags, its fields, `_measurement` and `_time`. A line that is
/// malformed becomes that fault, and the others stand.
pub(super) fn parse(text: &str) -> (Vec<Json<'_>>, Option<Fault>) {
    let lines = text.lines().map(str::trim).filter(|l| !l.is_empty() && !l.starts_with('#'));
    let (mut points, mut malformed) = (Vec::new(), None);
    for line in lines {
        match point(line) {
            Some(point) => points.push(point),
            None => malformed = Some(line),
        }
    }
    let fault = |line| {
        let hint = "a line looks like `room,id=a temp=21.5`; check `format`";
        Cause::Unparsable.because(format!("{} is not line protocol", quoted(line)), hint)
    };
    (points, malformed.map(fault))
}

fn point(line: &str) -> Option<Json<'_>> {
    let mut cursor = Cursor(line);
    let mut pairs = vec![("_measurement".into(), Json::Text(cursor.until(&[',', ' '])))];
    while cursor.eat(',') {
        pairs.push((cursor.key()?, Json::Text(cursor.until(&[',', ' ']))));
    }
    cursor.0 = cursor.0.strip_prefix(' ')?.trim_start();
    loop {
        pairs.push((cursor.key()?, cursor.value()?));
        if !cursor.eat(',') {
            break;
        }
    }
    if !cursor.0.is_empty() {
        let time = cursor.0.strip_prefix(' ')?.trim_start().parse().ok()?;
        pairs.push(("_time".into(), Json::Integer(Wide(time))));
    }
    Some(Json::Object(pairs.into()))
}

/// The rest of a line.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn eat(&mut self, expected: char) -> bool {
        self.0.strip_prefix(expected).map(|rest| self.0 = rest).is_some()
    }

    /// The text before the first of `ends` that has no backslash, without its escapes.
    fn until(&mut self, ends: &[char]) -> Cow<'a, str> {
        let mut escaped = false;
        let is_end = |c| {
            let is_end = !escaped && ends.contains(&c);
            escaped = !escaped && c == '\\';
            is_end
        };
        let (text, rest) = self.0.split_at(self.0.find(is_end).unwrap_or(self.0.len()));
        self.0 = rest;
        if text.contains('\\') { unescape(text).into() } else { text.into() }
    }

    fn key(&mut self) -> Option<Cow<'a, str>> {
        let key = self.until(&['=', ',', ' ']);
        (self.eat('=') && !key.is_empty()).then_some(key)
    }

    fn value(&mut self) -> Option<Json<'a>> {
        if self.eat('"') {
            let text = self.until(&['"']);
            return self.eat('"').then_some(Json::Text(text));
        }
        let word = self.until(&[',', ' ']);
        match word.strip_suffix(['i', 'u']).and_then(|digits| digits.parse().ok()) {
            Some(integer) => Some(Json::Integer(Wide(integer))),
            // As text, a number is still read, and `nan` or `true` is the fault of its field alone.
            None => (!word.is_empty()).then_some(Json::Text(word)),
        }
    }
}

/// A backslash before anything but a special character stands for itself.
fn unescape(text: &str) -> String {
    let (mut plain, mut chars) = (String::new(), text.chars().peekable());
    while let Some(c) = chars.next() {
        let escaped = chars.next_if(|next| c == '\\' && ",= \"\\".contains(*next));
        plain.push(escaped.unwrap_or(c));
    }
    plain
}
