//! Text on its way out: a bundle's own words made safe to show, and values spelt for serde.

/// The longest line kept, in bytes.
pub(crate) const MAX_LINE: usize = 1024;

/// `text` as one line of bounded length that cannot steer a terminal.
pub(crate) fn printable(text: &str) -> String {
    let kept = &text[..text.floor_char_boundary(MAX_LINE)];
    let mut line = kept.replace(char::is_control, " ");
    if kept.len() < text.len() {
        line.push('…');
    }
    line
}

/// The conversions behind `#[serde(into = "String", try_from = "String")]`.
macro_rules! serde_as_text {
    ($type:ty) => {
        impl From<$type> for String {
            fn from(value: $type) -> Self {
                value.to_string()
            }
        }

        impl TryFrom<String> for $type {
            type Error = <Self as std::str::FromStr>::Err;

            fn try_from(text: String) -> Result<Self, Self::Error> {
                text.parse()
            }
        }
    };
}
pub(crate) use serde_as_text;
