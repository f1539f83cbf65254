//! Ed25519 keys, which sign bundles and remote commands.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::{fmt, fs, io};

use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use hex::FromHex;
use isotherm_files::{durable, read_text};
use serde::{Deserialize, Serialize};

use crate::digest::digest_of;

const SECRET_PREFIX: &str = "isotherm-secret-1:";
const PUBLIC_PREFIX: &str = "isotherm-public-1:";
/// Key files are one short line, so there is no need to read on in whatever else was named.
const MAX_FILE: usize = 4096;

/// The half of a key that signs.
pub struct SecretKey(SigningKey);

/// The half of a key that checks signatures. It prints as its file holds it.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "typescript", derive(ts_rs::TS), ts(type = "string"))]
#[serde(into = "String", try_from = "String")]
pub struct PublicKey(pub(crate) [u8; 32]);

/// A signature. It prints as 128 hex digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Signature(pub(crate) [u8; 64]);

/// Why a key could not be made, read or written.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    /// The system gave no random bytes.
    #[error("cannot make a key: {0}")]
    Random(getrandom::Error),
    /// A key file could not be read.
    #[error("cannot read the key {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    /// A key file could not be written.
    #[error("cannot write the key {}: {}", .0.display(), .1)]
    Write(PathBuf, io::Error),
    /// Writing would have destroyed a file.
    #[error("{} exists, and a key never replaces a file; choose another name", .0.display())]
    Exists(PathBuf),
    /// A file holds something else.
    #[error("{}: {}", .0.display(), .1)]
    Format(PathBuf, KeyFormatError),
}

/// Text that is not the key or signature expected.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyFormatError {
    /// A secret key stood where the public one should.
    #[error("this is a secret key; keep it to yourself, and give the .pub file beside it")]
    Secret,
    /// A public key stood where the secret one should.
    #[error("this is a public key, which cannot sign; give the .key file made with it")]
    Public,
    /// It is no key at all, or a damaged one.
    #[error("this is not an Isotherm key; make one with `isotherm key new`")]
    Key,
    /// It is no signature.
    #[error("a signature is 128 hex digits")]
    Signature,
}

impl SecretKey {
    /// A fresh random key.
    pub fn generate() -> Result<Self, KeyError> {
        let mut seed = [0; 32];
        getrandom::fill(&mut seed).map_err(KeyError::Random)?;
        Ok(Self(SigningKey::from_bytes(&seed)))
    }

    /// Reads a `.key` file.
    pub fn read(path: &Path) -> Result<Self, KeyError> {
        read(path)
    }

    /// Writes both halves to new files, the secret one for its owner's eyes only.
    pub fn write(&self, secret: &Path, public: &Path) -> Result<(), KeyError> {
        write_new(secret, &format!("{SECRET_PREFIX}{}", hex::encode(self.0.as_bytes())), 0o600)?;
        write_new(public, &self.public().to_string(), 0o644).inspect_err(|_| {
            // Half a pair would only block the next attempt.
            fs::remove_file(secret).ok();
        })
    }

    /// The other half.
    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key().to_bytes())
    }

    /// Signs `message` for the purpose that `domain` names; it verifies for no other.
    pub fn sign(&self, domain: &str, message: &[u8]) -> Signature {
        Signature(self.0.sign(&labelled(domain, message)).to_bytes())
    }
}

impl PublicKey {
    /// Reads a `.pub` file.
    pub fn read(path: &Path) -> Result<Self, KeyError> {
        read(path)
    }

    /// Whether the other half of this key signed `message` for `domain`.
    #[must_use]
    pub fn verifies(&self, domain: &str, message: &[u8], signature: &Signature) -> bool {
        let signature = ed25519_dalek::Signature::from_bytes(&signature.0);
        VerifyingKey::from_bytes(&self.0)
            .and_then(|key| key.verify_strict(&labelled(domain, message), &signature))
            .is_ok()
    }
}

fn labelled(domain: &str, message: &[u8]) -> [u8; 32] {
    digest_of(&[domain.as_bytes(), message]).0
}

fn read<K: FromStr<Err = KeyFormatError>>(path: &Path) -> Result<K, KeyError> {
    let text = read_text(path, MAX_FILE).map_err(|error| KeyError::Read(path.to_owned(), error))?;
    let key = text.trim().parse();
    key.map_err(|error| KeyError::Format(path.to_owned(), error))
}

fn write_new(path: &Path, line: &str, mode: u32) -> Result<(), KeyError> {
    let written = durable::create(path, format!("{line}\n").as_bytes(), mode);
    written.map_err(|error| match error.kind() {
        io::ErrorKind::AlreadyExists => KeyError::Exists(path.to_owned()),
        _ => KeyError::Write(path.to_owned(), error),
    })
}

fn key_bytes(text: &str, prefix: &str) -> Result<[u8; 32], KeyFormatError> {
    match text.strip_prefix(prefix) {
        Some(digits) => FromHex::from_hex(digits).map_err(|_| KeyFormatError::Key),
        None if text.starts_with(SECRET_PREFIX) => Err(KeyFormatError::Secret),
        None if text.starts_with(PUBLIC_PREFIX) => Err(KeyFormatError::Public),
        None => Err(KeyFormatError::Key),
    }
}

impl FromStr for SecretKey {
    type Err = KeyFormatError;

    fn from_str(text: &str) -> Result<Self, KeyFormatError> {
        key_bytes(text, SECRET_PREFIX).map(|seed| Self(SigningKey::from_bytes(&seed)))
    }
}

impl FromStr for PublicKey {
    type Err = KeyFormatError;

    fn from_str(text: &str) -> Result<Self, KeyFormatError> {
        key_bytes(text, PUBLIC_PREFIX).map(Self)
    }
}

impl FromStr for Signature {
    type Err = KeyFormatError;

    fn from_str(text: &str) -> Result<Self, KeyFormatError> {
        FromHex::from_hex(text).map(Self).map_err(|_| KeyFormatError::Signature)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{PUBLIC_PREFIX}{}", hex::encode(self.0))
    }
}

impl fmt::Debug for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl fmt::Debug for SecretKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the secret half of {}", self.public())
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

crate::text::serde_as_text!(PublicKey);
crate::text::serde_as_text!(Signature);

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_signature_holds_for_one_key_one_domain_and_one_message() {
        let [key, other] = [(); 2].map(|()| SecretKey::generate().unwrap());
        let signature = key.sign("ab", b"c").to_string().parse().unwrap();
        assert!(key.public().verifies("ab", b"c", &signature));
        assert!(!other.public().verifies("ab", b"c", &signature));
        for (domain, message) in [("ax", "c"), ("ab", "x"), ("a", "bc")] {
            assert!(!key.public().verifies(domain, message.as_bytes(), &signature));
        }
    }

    #[test]
    fn key_files_read_back_and_are_never_replaced_or_confused() {
        let folder = tempfile::tempdir().unwrap();
        let [secret, public, fresh] = ["a.key", "a.pub", "b.key"].map(|it| folder.path().join(it));
        let key = SecretKey::generate().unwrap();
        key.write(&secret, &public).unwrap();
        assert_eq!(fs::metadata(&secret).unwrap().permissions().mode() & 0o777, 0o600);

        let other = SecretKey::generate().unwrap();
        assert!(matches!(other.write(&secret, &public), Err(KeyError::Exists(_))));
        assert!(matches!(other.write(&fresh, &public), Err(KeyError::Exists(_))));
        assert!(!fresh.exists());

        assert_eq!(SecretKey::read(&secret).unwrap().public(), key.public());
        assert_eq!(PublicKey::read(&public).unwrap(), key.public());
        assert!(matches!(
            PublicKey::read(&secret),
            Err(KeyError::Format(_, KeyFormatError::Secret))
        ));
        assert!(matches!(
            SecretKey::read(&public),
            Err(KeyError::Format(_, KeyFormatError::Public))
        ));
    }
}
