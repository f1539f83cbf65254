//! What neighbours tell each other. Everything is by name, since numbers differ between gateways.

mod batch;
pub(super) mod first_release;
mod update;

use std::sync::Arc;

use miniz_oxide::deflate::compress_to_vec;
use miniz_oxide::inflate::decompress_to_vec_with_limit;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(super) use self::batch::{Batch, Pass};
pub(super) use self::update::{Asked, Claim, Holding, NamedFragment, Node, Update};
use crate::{Directory, DirectoryError};

/// The most bytes in a message, before and after it is inflated.
pub(super) const MAX_MESSAGE: usize = 64 << 20;

/// The name of a gateway, a sensor or a quantity.
pub(super) type Name = Arc<str>;

/// Why bytes from outside were not used.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub(super) enum Malformed {
    #[error("it is not an overlay frame")]
    Foreign,
    #[error("it has version {0}")]
    Version(u8),
    #[error("its checksum is wrong")]
    Checksum,
    #[error("it cannot be decoded")]
    Encoding,
    #[error("it is too large")]
    Size,
    #[error("it holds an impossible {0}")]
    Impossible(&'static str),
    #[error("of a name: {0}")]
    Name(#[from] DirectoryError),
}

pub(super) fn encode(value: &impl Serialize, prefix: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, prefix).expect("these types have a size, and a vector grows")
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    match postcard::take_from_bytes(bytes) {
        Ok((value, [])) => Ok(value),
        _ => Err(Malformed::Encoding),
    }
}

fn require(holds: bool, what: &'static str) -> Result<(), Malformed> {
    if holds { Ok(()) } else { Err(Malformed::Impossible(what)) }
}

fn check_name(name: &str) -> Result<(), Malformed> {
    require((1..=Directory::MAX_NAME).contains(&name.len()), "name")
}

pub(super) fn check_node_name(name: &str) -> Result<(), Malformed> {
    check_name(name)?;
    require(!name.contains(char::is_control), "name")
}

/// The order of the variants is part of the format. Version 1 has the first three.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Message {
    FirstUpdate(first_release::Update),
    FirstReadings(first_release::Batch),
    Direct(Envelope),
    Update(Update),
    Readings(Batch),
    Holding(Holding),
    /// Any of the others.
    Deflated(Vec<u8>),
}

impl Message {
    pub(super) fn encode(&self) -> Vec<u8> {
        encode(self, Vec::new())
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Malformed> {
        match decode(bytes)? {
            Self::Deflated(deflated) => {
                let inflated = decompress_to_vec_with_limit(&deflated, MAX_MESSAGE);
                decode(&inflated.map_err(|_| Malformed::Encoding)?)
            }
            plain => Ok(plain),
        }
    }

    /// An encoded message as it crosses a link of this version, if that is any different.
    pub(super) fn pack(bytes: &[u8], version: u8) -> Option<Vec<u8>> {
        if version == 1 {
            return Some(first_release::downgrade(decode(bytes).ok()?)?.encode());
        }
        let effort = match bytes.len() {
            ..128 => return None,
            128..0x1_0000 => 6,
            _ => 1,
        };
        let packed = Self::Deflated(compress_to_vec(bytes, effort)).encode();
        (packed.len() < bytes.len()).then_some(packed)
    }
}

/// A direct message on its way.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Envelope {
    pub(super) from: Name,
    pub(super) to: Name,
    /// How many more links it may cross, so that it cannot circle while the tree changes.
    pub(super) hops_left: u8,
    pub(super) payload: Vec<u8>,
}
