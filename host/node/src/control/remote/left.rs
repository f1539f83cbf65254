//! A change that is left for a gateway that is away.
//!
//! It can carry no challenge. Instead it says when it was signed, and its gateway
//! [remembers](crate::control::setup::Left) what has changed since.

use isotherm_bundles::{Bundle, PublicKey, SecretKey, Signature};
use isotherm_core::Time;
use serde::{Deserialize, Serialize};

use super::uploads;
use super::wire::{Nonce, Purpose, UploadId, encoded, unreadable};
use crate::api::{PendingState, Problem, ProblemKind, Request};
use crate::control::setup::Statement;

const SIGNING_DOMAIN: &str = "isotherm change for later 1";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Change {
    /// The one gateway that may make it.
    pub(super) node: String,
    pub(super) ticket: Nonce,
    /// By the clock of the gateway that it was left with.
    pub(super) time: Time,
    pub(super) summary: String,
    pub(super) purpose: Purpose,
    /// Its contents travel in chunks.
    pub(super) upload: UploadId,
    pub(super) length: u64,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct SignedChange {
    pub(super) signer: PublicKey,
    signature: Signature,
    change: Vec<u8>,
}

/// What the holder of a change asks of the next gateway.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Offer {
    /// Take these contents, perhaps none.
    Chunk {
        offset: u64,
        bytes: Vec<u8>,
    },
    Cancel,
}

/// The answer to an [`Offer`].
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Standing {
    /// The contents from here on are needed.
    Wants(u64),
    /// It has all of the change, which stands so.
    Has(PendingState, String),
}

impl SignedChange {
    /// `request` for `node`, and its contents.
    pub(super) fn new(
        (node, request): (&str, &Request),
        time: Time,
        key: &SecretKey,
    ) -> Result<(Self, Vec<u8>), Problem> {
        let (purpose, contents) = Purpose::of(request);
        let change = Change {
            node: node.to_owned(),
            ticket: Nonce::new()?,
            time,
            summary: summary(request)?,
            purpose,
            upload: uploads::id_of(&contents),
            length: contents.len() as u64,
        };
        let change = encoded(&change, Vec::new());
        let signature = key.sign(SIGNING_DOMAIN, &change);
        Ok((Self { signer: key.public(), signature, change }, contents.into()))
    }

    /// The change, if the signature holds.
    pub(super) fn open(&self) -> Result<Change, Problem> {
        if !self.signer.verifies(SIGNING_DOMAIN, &self.change, &self.signature) {
            return Err(Problem::new(
                ProblemKind::Denied,
                "the change was altered after it was signed",
            ));
        }
        postcard::from_bytes(&self.change).map_err(|_| unreadable("change"))
    }
}

/// A few words for `request`. It is refused if it cannot wait, or is wrong on any gateway.
pub(super) fn summary(request: &Request) -> Result<String, Problem> {
    let invalid = |message: String| Problem::new(ProblemKind::Invalid, message);
    let bundle = |packed| Bundle::unpack(packed).map_err(|error| invalid(error.to_string()));
    if let Request::AddQuery { sql, .. } | Request::EditQuery { sql, .. } = request {
        Statement::try_from(sql.clone())?;
    }
    Ok(match request {
        Request::Apply { .. } => "apply a manifest".to_owned(),
        Request::AddQuery { name, .. } => format!("add query `{name}`"),
        Request::EditQuery { name, .. } => format!("edit query `{name}`"),
        Request::RemoveQuery { name } => format!("remove query `{name}`"),
        Request::Swap { name, .. } => format!("swap query `{name}`"),
        Request::Promote { name } => format!("promote the shadow of query `{name}`"),
        Request::Cancel { name } => format!("cancel the shadow or swap of query `{name}`"),
        Request::Install { packed, .. } => format!("install `{}`", bundle(&packed.0)?),
        Request::Update { packed, .. } => format!("update to `{}`", bundle(&packed.0)?),
        Request::Start { bundle } => format!("start `{bundle}`"),
        Request::Stop { bundle } => format!("stop `{bundle}`"),
        Request::Rollback { bundle } => format!("roll back `{bundle}`"),
        Request::Uninstall { bundle } => format!("uninstall `{bundle}`"),
        _ => {
            return Err(invalid(
                "only a change to a manifest, a query or a bundle can wait".into(),
            ));
        }
    })
}
