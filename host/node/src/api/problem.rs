//! Why a request failed.

use std::fmt::{self, Display};
use std::ops::Range;

use isotherm_bundles::{RegistryError, StartError};
use isotherm_core::query::QueryError;
use serde::{Deserialize, Serialize};

use crate::manifest::ManifestError;

/// Whose move it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
#[serde(rename_all = "snake_case")]
pub enum ProblemKind {
    /// Something given is wrong.
    Invalid,
    /// Something named does not exist.
    NotFound,
    /// It cannot be done as things stand.
    Conflict,
    /// The caller has not shown the right to ask.
    Denied,
    /// The gateway is busy, stopping or out of reach; asking again may help.
    Unavailable,
    /// The gateway or a bundle failed.
    Failed,
}

/// The text that a problem is in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Excerpt {
    /// A query, some clauses, or a manifest.
    pub text: String,
    /// The bytes of `text` to underline.
    pub place: Range<usize>,
}

/// A failure, ready to be shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS))]
pub struct Problem {
    /// Whose move it is.
    pub kind: ProblemKind,
    /// The thing and the cause.
    pub message: String,
    /// The fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub help: Option<String>,
    /// The place.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub excerpt: Option<Box<Excerpt>>,
}

impl Problem {
    /// A problem with no help and no place.
    pub fn new(kind: ProblemKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string(), help: None, excerpt: None }
    }

    /// For the error of a channel to one of the gateway's threads.
    pub(crate) fn stopping<E>(_: E) -> Self {
        Self::new(ProblemKind::Unavailable, "the gateway is stopping")
    }

    /// This problem, with a way to mend it.
    #[must_use]
    pub fn with_help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// A mistake in the query or clauses `text`.
    pub fn in_query(text: &str, QueryError { message, place, help }: QueryError) -> Self {
        let excerpt = Some(Box::new(Excerpt { text: text.to_owned(), place }));
        Self { kind: ProblemKind::Invalid, message, help, excerpt }
    }

    /// Whether the caller has to ask for something else.
    pub fn is_input(&self) -> bool {
        !matches!(self.kind, ProblemKind::Unavailable | ProblemKind::Failed)
    }
}

impl std::error::Error for Problem {}

impl Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.help.iter().try_for_each(|help| write!(f, "; {help}"))
    }
}

impl From<ManifestError> for Problem {
    fn from(error: ManifestError) -> Self {
        let text =
            || Box::new(Excerpt { text: error.text().to_owned(), place: error.place.clone() });
        let excerpt = error.line.is_some().then(text);
        Self { kind: ProblemKind::Invalid, message: error.message, help: error.help, excerpt }
    }
}

impl From<RegistryError> for Problem {
    fn from(error: RegistryError) -> Self {
        match error {
            RegistryError::Unknown { .. } => Self::new(ProblemKind::NotFound, error),
            RegistryError::InUse { .. } => Self::new(ProblemKind::Conflict, error),
            RegistryError::Denied { capability, .. } => Self::new(ProblemKind::Invalid, error)
                .with_help(format!("give `--grant {capability}`, or `?grant=` over HTTP")),
            _ => Self::new(ProblemKind::Invalid, error),
        }
    }
}

impl From<StartError> for Problem {
    fn from(error: StartError) -> Self {
        match error {
            StartError::Fault(fault) => fault.into(),
            _ if error.is_input() => Self::new(ProblemKind::Invalid, error),
            _ => Self::new(ProblemKind::Failed, error),
        }
    }
}

impl From<isotherm_core::service::Fault> for Problem {
    fn from(fault: isotherm_core::service::Fault) -> Self {
        let help = (!fault.log.is_empty()).then(|| format!("its log:\n{}", fault.log.join("\n")));
        Self { help, ..Self::new(ProblemKind::Failed, fault) }
    }
}
