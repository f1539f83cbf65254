//! What goes into messages. Text from outside must not be able to give a terminal orders.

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

/// As in `1 query` and `1,200 queries`.
pub fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

/// With commas between its thousands.
pub fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_count_agrees_with_its_noun() {
        let said = [0, 1, 1_002_030].map(|count| counted(count, "query", "queries"));
        assert_eq!(said, ["0 queries", "1 query", "1,002,030 queries"]);
    }

    #[test]
    fn a_quotation_is_short_and_harmless() {
        let longest = "é".repeat(MAX_QUOTED);
        assert_eq!(quoted("a\x1b[2Jb\n").to_string(), "`a\u{fffd}[2Jb\u{fffd}`");
        assert_eq!(quoted(&longest).to_string(), format!("`{longest}`"));
        assert_eq!(quoted(&format!("{longest}x")).to_string(), format!("`{longest}…`"));
    }
}
