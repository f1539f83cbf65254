//! SHA-256 digests, by which bundles are known.

use isotherm_core::Digest;
use sha2::{Digest as _, Sha256};

/// Each part goes in after its length, so no two lists of parts share a digest.
pub(crate) fn digest_of(parts: &[&[u8]]) -> Digest {
    let mut hasher = Sha256::new();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    Digest(hasher.finalize().into())
}
