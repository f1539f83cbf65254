//! Places in a message.

use std::fmt;
use std::str::FromStr;

/// A JSON pointer (RFC 6901), as its keys.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pointer(pub Box<[String]>);

impl FromStr for Pointer {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if !text.is_empty() && !text.starts_with('/') {
            let path = text.trim_start_matches(['$', '.']).replace('.', "/");
            return Err(format!("`{text}` is not a JSON pointer; write it as `/{path}`"));
        }
        if text.split('~').skip(1).any(|after| !after.starts_with(['0', '1'])) {
            return Err(format!("`{text}` has a stray `~`; write `~0` for `~` and `~1` for `/`"));
        }
        Ok(Self(text.split('/').skip(1).map(|k| k.replace("~1", "/").replace("~0", "~")).collect()))
    }
}

impl fmt::Display for Pointer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0
            .iter()
            .try_for_each(|key| write!(f, "/{}", key.replace('~', "~0").replace('/', "~1")))
    }
}
