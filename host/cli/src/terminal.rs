//! Makes text from elsewhere safe to print: it cannot give a terminal orders, or forge a line.

use isotherm_core::text::visible;

/// `text` on one line.
pub(crate) fn line(text: &str) -> String {
    visible(&text.replace(['\n', '\t'], " ")).into_owned()
}

/// `text` with its line breaks, and with each of its bytes still in the same place.
pub(crate) fn lines(text: &str) -> String {
    let shown = |(at, c): (usize, char)| match c {
        '\n' | '\t' => c,
        '\r' if text[at..].starts_with("\r\n") => c,
        _ if c.is_ascii_control() => '?',
        _ if c.is_control() => '¿',
        _ => c,
    };
    text.char_indices().map(shown).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn control_characters_are_replaced() {
        assert_eq!(super::line("a\n\x1b[2Jé"), "a \u{fffd}[2Jé");
        assert_eq!(super::lines("a\r\n\r\x1b\u{9b}é"), "a\r\n??¿é");
    }
}
