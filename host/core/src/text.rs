//! Text from outside, on its way into a message: it must not be able to give a terminal orders.

use std::borrow::Cow;
use std::fmt;

/// The most characters that a message quotes.
const MAX_QUOTED: usize = 80;

/// `text`, with a mark in place of each control character.
pub fn visible(text: &str) -> Cow<'_, str> {
    match text.contains(char::is_control) {
        true => text.replace(char::is_control, "\u{fffd}").into(),
        false => text.into(),
    }
}

/// `text` as a message quotes it: [`visible`], cut short, and in backticks.
pub fn quoted(text: &str) -> impl fmt::Display {
    fmt::from_fn(move |f| match text.char_indices().nth(MAX_QUOTED) {
        Some((end, _)) => write!(f, "`{}…`", visible(&text[..end])),
        None => write!(f, "`{}`", visible(text)),
    })
}

/// The first few of `names`, quoted.
pub fn listed(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 8;
    let shown: Vec<_> =
        names.iter().take(SHOWN).map(|name| quoted(name.as_ref()).to_string()).collect();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_quotation_is_short_and_harmless() {
        let longest = "é".repeat(MAX_QUOTED);
        assert_eq!(quoted("a\x1b[2Jb\n").to_string(), "`a\u{fffd}[2Jb\u{fffd}`");
        assert_eq!(quoted(&longest).to_string(), format!("`{longest}`"));
        assert_eq!(quoted(&format!("{longest}x")).to_string(), format!("`{longest}…`"));
    }
}
