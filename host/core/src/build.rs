//! What tells one build of a bundle from another, even of the same version.

use std::fmt;

use serde::{Deserialize, Serialize};

/// One build of a bundle. It prints as its name and version.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Build {
    /// Its name and version, as `indexed@1.0.0`.
    pub name: String,
    /// Of its manifest and its code.
    pub digest: Digest,
}

/// A SHA-256 digest. It prints as 64 hex digits, or fewer with a precision: `{:.12}`.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
#[serde(into = "String", try_from = "String")]
pub struct Digest(pub [u8; 32]);

/// Text that is not a digest.
#[derive(Debug, thiserror::Error)]
#[error("a digest is 64 hex digits")]
pub struct DigestError;

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.name)
    }
}

impl fmt::Display for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&hex::encode(self.0))
    }
}

impl fmt::Debug for Digest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:.12}")
    }
}

impl TryFrom<String> for Digest {
    type Error = DigestError;

    fn try_from(text: String) -> Result<Self, DigestError> {
        hex::FromHex::from_hex(text).map(Self).map_err(|_| DigestError)
    }
}

impl From<Digest> for String {
    fn from(digest: Digest) -> Self {
        digest.to_string()
    }
}
