//! What a gateway tells of its manifest. None of it holds a secret.

use serde::{Deserialize, Serialize};

/// The manifest in force.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ManifestView {
    /// Whether it came through the API, in place of the file.
    pub applied: bool,
    /// With the queries that run in place of those that it lists, and without comments.
    pub yaml: String,
    /// Where each of those came from.
    pub queries: Vec<QueryOrigin>,
    /// How what runs differs from the manifest file.
    pub drift: Vec<String>,
}

/// Where a query came from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryOrigin {
    /// Its name.
    pub name: String,
    /// Who gave it its text.
    pub origin: Origin,
}

/// Who gave a query its text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    /// The manifest in force.
    Manifest,
    /// That has it too, but it was edited or swapped through the API.
    Edited,
    /// It was added through the API.
    Added,
}

/// What applying a manifest would do.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    /// What would go begins with `-`, what would come with `+`, and a changed secret with `~`.
    pub differences: Vec<String>,
    /// What applying it would warn of.
    pub warnings: Vec<String>,
}
