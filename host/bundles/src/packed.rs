//! The layout of a packed bundle, in which every byte is either checked or fixed.

use crate::{BundleError, Digest, PublicKey, Signature};

const MAGIC: &[u8] = b"isotherm-bundle";
const FORMAT: u8 = 1;
/// All but the manifest and the component: magic, format, two lengths, digest, flag and seal.
pub(crate) const MAX_FRAMING: usize = MAGIC.len() + 1 + 2 * 4 + 32 + 1 + 32 + 64;

/// A signature of a bundle's digest, and whose it is.
#[derive(Clone, Copy)]
pub(crate) struct Seal {
    pub(crate) signer: PublicKey,
    pub(crate) signature: Signature,
}

/// The parts of a packed bundle, not yet checked against each other.
pub(crate) struct Packed<'a> {
    pub(crate) yaml: &'a [u8],
    pub(crate) component: &'a [u8],
    pub(crate) digest: Digest,
    pub(crate) seal: Option<Seal>,
}

impl<'a> Packed<'a> {
    pub(crate) fn encode(&self) -> Vec<u8> {
        let mut bytes = [MAGIC, &[FORMAT]].concat();
        for part in [self.yaml, self.component] {
            bytes.extend((part.len() as u32).to_le_bytes());
            bytes.extend(part);
        }
        bytes.extend(self.digest.0);
        bytes.push(self.seal.is_some().into());
        if let Some(seal) = self.seal {
            bytes.extend(seal.signer.0);
            bytes.extend(seal.signature.0);
        }
        bytes
    }

    pub(crate) fn decode(bytes: &'a [u8]) -> Result<Self, BundleError> {
        match bytes.strip_prefix(MAGIC) {
            Some([FORMAT, body @ ..]) => Self::decode_body(body).ok_or(BundleError::Damaged),
            Some(&[format, ..]) => Err(BundleError::Format(format)),
            _ => Err(BundleError::NotPacked),
        }
    }

    fn decode_body(mut body: &'a [u8]) -> Option<Self> {
        let rest = &mut body;
        let (yaml, component, digest) = (sized(rest)?, sized(rest)?, Digest(fixed(rest)?));
        let seal = match fixed(rest)? {
            [0] => None,
            [1] => {
                Some(Seal { signer: PublicKey(fixed(rest)?), signature: Signature(fixed(rest)?) })
            }
            _ => return None,
        };
        rest.is_empty().then_some(Self { yaml, component, digest, seal })
    }
}

fn fixed<const N: usize>(rest: &mut &[u8]) -> Option<[u8; N]> {
    rest.split_off(..N)?.try_into().ok()
}

fn sized<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = u32::from_le_bytes(fixed(rest)?);
    rest.split_off(..length as usize)
}
