//! A bundle: a manifest and a component or a script, from a folder or a packed file.

use std::borrow::Cow;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};

use isotherm_core::Build;
use isotherm_files::read_text;

use crate::digest::digest_of;
use crate::packed::{self, Packed, Seal};
use crate::{Digest, Manifest, ManifestError, PublicKey, SecretKey};

/// What a bundle's signature is for, so that it can stand for nothing else.
const SIGNING_DOMAIN: &str = "isotherm bundle 1";
/// How a WASM component starts; a core module has another version and layer.
const COMPONENT_HEADER: &[u8] = b"\0asm\x0d\0\x01\0";

/// A bundle whose manifest is valid, and whose signature holds if it has one. Clones are cheap.
#[derive(Clone)]
pub struct Bundle {
    contents: Arc<Contents>,
    seal: Option<Seal>,
}

pub(crate) struct Contents {
    yaml: String,
    manifest: Manifest,
    /// The component, or the script's text.
    code: Cow<'static, [u8]>,
    digest: Digest,
}

/// Why some bytes are not a bundle.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    /// The manifest has a mistake on this line.
    #[error("bundle.yaml, line {line}: {error}")]
    #[expect(missing_docs, reason = "the variant says it all")]
    Manifest { line: usize, error: ManifestError },
    /// The manifest is in another encoding.
    #[error("bundle.yaml is not UTF-8 text; save it as UTF-8")]
    Encoding,
    /// The code is something else, such as a core module.
    #[error("bundle.wasm is not a WASM component; build it with `isotherm bundle build`")]
    NotComponent,
    /// The code is over the limit for a component.
    #[error("bundle.wasm is larger than {} MiB", Bundle::MAX_COMPONENT >> 20)]
    TooLarge,
    /// The script is over its limit, or is in another encoding.
    #[error("its script is not UTF-8 text of at most {} MiB", Bundle::MAX_SCRIPT >> 20)]
    NotScript,
    /// The bytes do not start as a packed bundle does.
    #[error("this is not a packed bundle; give a bundle's folder, or `isotherm bundle pack` it")]
    NotPacked,
    /// A later release packed it.
    #[error("it is packed in format {0}, which this Isotherm cannot read; upgrade it")]
    Format(u8),
    /// The bytes are not those that were packed.
    #[error("it was damaged or altered after it was packed; get a fresh copy")]
    Damaged,
    /// The bytes are not those that were signed.
    #[error(
        "its signature does not match, so it was altered after it was signed; get a fresh copy"
    )]
    Signature,
}

/// Why a path gave no bundle.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    /// A file could not be read.
    #[error("cannot read {}: {}", .0.display(), .1)]
    Read(PathBuf, io::Error),
    /// The folder has no manifest.
    #[error("{} has no bundle.yaml; start a bundle with `isotherm bundle new`", .0.display())]
    NoManifest(PathBuf),
    /// The folder has no component.
    #[error("{} has no bundle.wasm; run `isotherm bundle build` there", .0.display())]
    NotBuilt(PathBuf),
    /// What was read is not a bundle.
    #[error("{}: {}", .0.display(), .1)]
    Invalid(PathBuf, BundleError),
}

impl Bundle {
    /// The manifest's name in a bundle's folder.
    pub const MANIFEST: &str = "bundle.yaml";
    /// The component's name in a bundle's folder.
    pub const COMPONENT: &str = "bundle.wasm";
    /// The largest component, in bytes.
    pub(crate) const MAX_COMPONENT: usize = 16 << 20;
    /// The largest script, in bytes.
    const MAX_SCRIPT: usize = 1 << 20;
    /// The largest packed bundle, in bytes.
    pub const MAX_PACKED: usize = Self::MAX_COMPONENT + Manifest::MAX_BYTES + packed::MAX_FRAMING;

    /// An unsigned bundle, from the contents of its two files.
    pub fn new(yaml: &[u8], code: &[u8]) -> Result<Self, BundleError> {
        Self::holding(yaml, code.to_vec().into())
    }

    /// As [`Self::new`], with no copy of a component that is in the binary.
    pub(crate) fn holding(yaml: &[u8], code: Cow<'static, [u8]>) -> Result<Self, BundleError> {
        let (yaml, manifest) = parse(yaml)?;
        if manifest.script.is_some() {
            let script = str::from_utf8(&code).ok().filter(|it| it.len() <= Self::MAX_SCRIPT);
            script.ok_or(BundleError::NotScript)?;
        } else if code.len() > Self::MAX_COMPONENT {
            return Err(BundleError::TooLarge);
        } else if !code.starts_with(COMPONENT_HEADER) {
            return Err(BundleError::NotComponent);
        }
        let digest = digest_of(&[yaml.as_bytes(), &code]);
        let contents = Contents { yaml: yaml.into(), manifest, code, digest };
        Ok(Self { contents: Arc::new(contents), seal: None })
    }

    /// Reads a bundle's folder, or a packed file.
    pub fn open(path: &Path) -> Result<Self, OpenError> {
        let invalid = |error| OpenError::Invalid(path.to_owned(), error);
        if !path.is_dir() {
            return Self::unpack(&read(path)?).map_err(invalid);
        }
        let ((yaml, manifest), component) =
            (Self::read_manifest(path)?, path.join(Self::COMPONENT));
        let code = match manifest.script.map(|file| path.join(file)) {
            Some(file) => {
                read_text(&file, Self::MAX_SCRIPT).map_err(|it| OpenError::Read(file, it))?.into()
            }
            None if component.exists() => read(&component)?,
            None => return Err(OpenError::NotBuilt(path.to_owned())),
        };
        Self::holding(&yaml, code.into()).map_err(invalid)
    }

    /// The `bundle.yaml` in `folder`, as it is and as it is understood.
    pub(crate) fn read_manifest(folder: &Path) -> Result<(Vec<u8>, Manifest), OpenError> {
        let file = Some(folder.join(Self::MANIFEST)).filter(|file| file.exists());
        let yaml = read(&file.ok_or_else(|| OpenError::NoManifest(folder.to_owned()))?)?;
        let (_, manifest) = parse(&yaml).map_err(|it| OpenError::Invalid(folder.to_owned(), it))?;
        Ok((yaml, manifest))
    }

    /// Reads what [`Self::pack`] gave, and refuses it if any byte has changed.
    pub fn unpack(bytes: &[u8]) -> Result<Self, BundleError> {
        let Packed { yaml, component, digest, seal } = Packed::decode(bytes)?;
        if digest != digest_of(&[yaml, component]) {
            return Err(BundleError::Damaged);
        }
        if seal.is_some_and(|it| !it.signer.verifies(SIGNING_DOMAIN, &digest.0, &it.signature)) {
            return Err(BundleError::Signature);
        }
        Ok(Self { seal, ..Self::new(yaml, component)? })
    }

    /// The bundle as one file, with its signature.
    pub fn pack(&self) -> Vec<u8> {
        let Contents { yaml, code: component, digest, .. } = &*self.contents;
        Packed { yaml: yaml.as_bytes(), component, digest: *digest, seal: self.seal }.encode()
    }

    /// The same bundle signed by `key`, in place of any earlier signer.
    #[must_use]
    pub fn signed(&self, key: &SecretKey) -> Self {
        let signature = key.sign(SIGNING_DOMAIN, &self.digest().0);
        Self {
            contents: self.contents.clone(),
            seal: Some(Seal { signer: key.public(), signature }),
        }
    }

    /// What its `bundle.yaml` says.
    pub fn manifest(&self) -> &Manifest {
        &self.contents.manifest
    }

    /// Names the manifest and the component together. Packing and signing leave it the same.
    pub fn digest(&self) -> Digest {
        self.contents.digest
    }

    /// What a fault calls it.
    pub fn build(&self) -> Build {
        Build { name: self.to_string(), digest: self.digest() }
    }

    /// Who signed it. Whether to trust them is for the caller to say.
    pub fn signer(&self) -> Option<PublicKey> {
        self.seal.map(|seal| seal.signer)
    }

    /// Its component, unless it has a [script](Self::script).
    pub(crate) fn component(&self) -> &[u8] {
        &self.contents.code
    }

    /// The name and the text of its script, if it has one.
    pub(crate) fn script(&self) -> Option<(&str, &str)> {
        Some((self.manifest().script.as_ref()?, str::from_utf8(&self.contents.code).ok()?))
    }

    /// Tells later whether any clone of this bundle is left.
    pub(crate) fn downgrade(&self) -> Weak<Contents> {
        Arc::downgrade(&self.contents)
    }
}

fn parse(yaml: &[u8]) -> Result<(&str, Manifest), BundleError> {
    let yaml = str::from_utf8(yaml).map_err(|_| BundleError::Encoding)?;
    let manifest = Manifest::parse(yaml).map_err(|error| {
        let line = 1 + yaml[..error.place.start].matches('\n').count();
        BundleError::Manifest { line, error }
    })?;
    Ok((yaml, manifest))
}

/// Reads just enough to tell that a file is too large.
fn read(path: &Path) -> Result<Vec<u8>, OpenError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(Bundle::MAX_PACKED as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| OpenError::Read(path.to_owned(), error))?;
    Ok(bytes)
}

/// As `indexed@1.0.0`.
impl fmt::Display for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}@{}", self.manifest().name, self.manifest().version)
    }
}

impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self} ({:?})", self.digest())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::{EMPTY, hollow, yaml};

    #[test]
    fn packing_keeps_the_digest_and_the_signer() {
        let (plain, key) = (hollow("near@1.0.0", ""), SecretKey::generate().unwrap());
        let signed = Bundle::unpack(&plain.signed(&key).pack()).unwrap();
        assert_eq!((signed.digest(), signed.signer()), (plain.digest(), Some(key.public())));
        assert_eq!(Bundle::unpack(&plain.pack()).unwrap().signer(), None);
    }

    #[test]
    fn no_byte_of_a_packed_bundle_can_be_changed_cut_or_added() {
        let plain = hollow("near@1.0.0", "");
        for packed in [plain.pack(), plain.signed(&SecretKey::generate().unwrap()).pack()] {
            for at in 0..packed.len() {
                let mut changed = packed.clone();
                changed[at] ^= 1;
                assert!(Bundle::unpack(&changed).is_err(), "changed at {at}");
                assert!(Bundle::unpack(&packed[..at]).is_err(), "cut at {at}");
            }
            assert!(Bundle::unpack(&[&packed[..], &[0]].concat()).is_err());
        }
    }

    #[test]
    fn a_signature_does_not_carry_over_to_other_contents() {
        let seal = hollow("near@1.0.0", "").signed(&SecretKey::generate().unwrap()).seal;
        let altered = Bundle { seal, ..hollow("near@1.0.1", "") };
        assert!(matches!(Bundle::unpack(&altered.pack()), Err(BundleError::Signature)));
    }

    #[test]
    fn the_largest_bundle_opens_and_one_byte_more_does_not() {
        let mut yaml = yaml("near@1.0.0", "join", "").into_bytes();
        yaml.resize(Manifest::MAX_BYTES, b'#');
        let mut component = EMPTY.to_vec();
        component.resize(Bundle::MAX_COMPONENT, 0);
        let largest =
            Bundle::new(&yaml, &component).unwrap().signed(&SecretKey::generate().unwrap());
        assert_eq!(largest.pack().len(), Bundle::MAX_PACKED);
        component.push(0);
        assert!(matches!(Bundle::new(&yaml, &component), Err(BundleError::TooLarge)));
    }

    #[test]
    fn a_folder_says_what_it_lacks() {
        let folder = tempfile::tempdir().unwrap();
        let write = |name, bytes: &[u8]| std::fs::write(folder.path().join(name), bytes).unwrap();
        let complaint = || Bundle::open(folder.path()).unwrap_err().to_string();
        assert!(complaint().contains("has no bundle.yaml"));
        write(Bundle::MANIFEST, yaml("near@1.0.0", "join", "").as_bytes());
        assert!(complaint().contains("run `isotherm bundle build`"));
        write(Bundle::COMPONENT, b"\0asm\x01\0\0\0");
        assert!(complaint().contains("not a WASM component"));
        write(Bundle::MANIFEST, yaml("near@1.0.0", "joint", "").as_bytes());
        assert!(complaint().contains("bundle.yaml, line 3"));
    }
}
