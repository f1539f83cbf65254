//! What passes between a command and the gateway that it manages. Both begin with a version byte.

use std::borrow::Cow;
use std::io::{self, BufReader, BufWriter, Read, Write};

use flate2::Compression;
use flate2::read::DeflateDecoder;
use flate2::write::DeflateEncoder;
use isotherm_bundles::{Capability, PublicKey, SecretKey, Signature};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::left::{Offer, SignedChange};
use crate::api::{Packed, Problem, ProblemKind, Reply, Request, Written};

const VERSION: u8 = 1;
/// What a command's signature is for, so that it can stand for nothing else.
pub(super) const SIGNING_DOMAIN: &str = "isotherm command 1";
/// The most bytes that an answer unpacks to.
const MAX_ANSWER: u64 = 256 << 20;

/// A random number, too long to guess or to come up twice.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Nonce([u8; 16]);

impl Nonce {
    pub(super) fn new() -> Result<Self, Problem> {
        let mut bytes = [0; 16];
        getrandom::fill(&mut bytes).map_err(|error| Problem::new(ProblemKind::Failed, error))?;
        Ok(Self(bytes))
    }

    pub(super) fn hex(self) -> String {
        hex::encode(self.0)
    }
}

/// The SHA-256 of an upload: a bundle or a manifest that travels in chunks.
pub(super) type UploadId = [u8; 32];

/// Here and in [`Action`] and [`Purpose`], the order of the variants is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) enum Envelope {
    /// Asks for a challenge.
    Hello,
    /// `order` is an encoded [`Order`], which is not looked into until the signature holds.
    Signed { signer: PublicKey, signature: Signature, order: Vec<u8> },
    /// From a gateway that holds a change, to its target or to the next gateway on the way.
    Left { change: SignedChange, offer: Offer },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Order {
    /// The one gateway that may carry it out.
    pub(super) node: String,
    /// From that gateway, lately.
    pub(super) challenge: Nonce,
    /// Tells this order from every other.
    pub(super) ticket: Nonce,
    pub(super) action: Action,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Action {
    /// A [`Request`](crate::api::Request), as JSON.
    Ask(String),
    /// Adds to an upload, if `offset` is where that ends. Gives where it ends then.
    Chunk { upload: UploadId, offset: u64, bytes: Vec<u8> },
    /// Uses an upload that is complete.
    Deliver { upload: UploadId, purpose: Purpose },
    /// Asks what became of the change with this ticket.
    Outcome(Nonce),
    /// Gives a [`Page`].
    Follow { query: String, after: Option<u64>, restate: bool },
    /// Begins a backup for the holder of this X25519 key, and gives the gateway's own.
    Backup { key: Vec<u8>, with_archive: bool },
    /// Gives the backup's next piece, or again its last.
    Fetch { key: Vec<u8>, offset: u64, most: u64 },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Purpose {
    Install(Vec<Capability>),
    Update(Vec<Capability>),
    Apply,
    ApplyExactly,
    Compare {
        exact: bool,
    },
    /// It is any other request, as JSON.
    Ask,
}

impl Purpose {
    /// What `request` is for, and its contents.
    pub(super) fn of(request: &Request) -> (Self, Cow<'_, [u8]>) {
        let (purpose, contents) = match request {
            Request::Install { packed, grants } => (Self::Install(grants.clone()), &*packed.0),
            Request::Update { packed, grants } => (Self::Update(grants.clone()), &*packed.0),
            Request::Apply { manifest, exact: false } => (Self::Apply, manifest.as_bytes()),
            Request::Apply { manifest, exact: true } => (Self::ApplyExactly, manifest.as_bytes()),
            &Request::Compare { ref manifest, exact } => {
                (Self::Compare { exact }, manifest.as_bytes())
            }
            _ => return (Self::Ask, serde_json::json!(request).to_string().into_bytes().into()),
        };
        (purpose, contents.into())
    }

    pub(super) fn request(self, contents: Vec<u8>) -> Result<Request, Problem> {
        let text = |contents| String::from_utf8(contents).map_err(|_| unreadable("manifest"));
        Ok(match self {
            Self::Install(grants) => Request::Install { packed: Packed(contents.into()), grants },
            Self::Update(grants) => Request::Update { packed: Packed(contents.into()), grants },
            Self::Apply => Request::Apply { manifest: text(contents)?, exact: false },
            Self::ApplyExactly => Request::Apply { manifest: text(contents)?, exact: true },
            Self::Compare { exact } => Request::Compare { manifest: text(contents)?, exact },
            Self::Ask => serde_json::from_slice(&contents).map_err(|_| unreadable("request"))?,
        })
    }
}

/// A query's results since some earlier page.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Page {
    /// Each as JSON. If results have come faster than pages, the oldest are missing.
    pub lines: Vec<String>,
    /// The `seq` of the latest result, after which the next page begins.
    pub last: u64,
    /// The query's `epoch`.
    pub epoch: u64,
}

#[derive(Serialize, Deserialize)]
pub(super) struct Answer {
    /// For the next order; none if remote management is off.
    pub(super) challenge: Option<Nonce>,
    pub(super) body: Body,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Body {
    Reply(Reply),
    /// The same on the wire.
    #[serde(rename = "reply", skip_deserializing)]
    Written(Written),
    /// The change is under way; ask for its outcome.
    Working,
    /// The challenge has lapsed, or is from before a restart. Nothing was done.
    Stale,
}

pub(super) fn encoded(value: &impl Serialize, prefix: Vec<u8>) -> Vec<u8> {
    postcard::to_extend(value, prefix).expect("every length is known")
}

/// What follows the version.
fn contents<'a>(bytes: &'a [u8], what: &str) -> Result<&'a [u8], Problem> {
    match bytes {
        [VERSION, contents @ ..] => Ok(contents),
        [other, ..] => Err(Problem::new(
            ProblemKind::Failed,
            format!("the {what} is in version {other} of remote management, not {VERSION}"),
        )
        .with_help("use the same release of Isotherm at both ends")),
        [] => Err(unreadable(what)),
    }
}

pub(super) fn unreadable(what: &str) -> Problem {
    Problem::new(ProblemKind::Failed, format!("the {what} cannot be read"))
        .with_help("use the same release of Isotherm at both ends")
}

impl Order {
    pub(super) fn signed(&self, key: &SecretKey) -> Envelope {
        let order = encoded(self, Vec::new());
        let signature = key.sign(SIGNING_DOMAIN, &order);
        Envelope::Signed { signer: key.public(), signature, order }
    }
}

impl Envelope {
    pub(super) fn encode(&self) -> Vec<u8> {
        versioned(self)
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        read_versioned(bytes)
    }
}

pub(super) fn versioned(value: &impl Serialize) -> Vec<u8> {
    encoded(value, vec![VERSION])
}

pub(super) fn read_versioned<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Problem> {
    postcard::from_bytes(contents(bytes, "command")?).map_err(|_| unreadable("command"))
}

impl Answer {
    /// Views are wordy, and a link may be thin, so this is deflated JSON.
    pub(super) fn encode(&self) -> Vec<u8> {
        let encode = || -> io::Result<Vec<u8>> {
            let mut json = BufWriter::new(DeflateEncoder::new(vec![VERSION], Compression::fast()));
            serde_json::to_writer(&mut json, self)?;
            json.flush()?;
            json.into_inner()?.finish()
        };
        encode().expect("writing to memory cannot fail")
    }

    pub(super) fn decode(bytes: &[u8]) -> Result<Self, Problem> {
        let json = DeflateDecoder::new(contents(bytes, "answer")?).take(MAX_ANSWER);
        serde_json::from_reader(BufReader::new(json)).map_err(|_| unreadable("answer"))
    }
}
