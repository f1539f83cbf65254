//! `isotherm manifest show` and `isotherm apply --diff`.

use isotherm_node::api::{Comparison, ManifestView, Origin, QueryOrigin};

use super::Shown;
use crate::terminal;

/// YAML, under comments that say where it came from.
pub(super) fn show(ManifestView { applied, yaml, queries, drift }: &ManifestView) -> String {
    let source = if *applied { "the manifest from `isotherm apply`" } else { "the manifest file" };
    let origins = queries.iter().map(|QueryOrigin { name, origin }| match origin {
        Origin::Manifest => format!("query `{name}`: from {source}"),
        Origin::Edited => format!("query `{name}`: from {source}, and changed through the API"),
        Origin::Added => format!("query `{name}`: from the API"),
    });
    let drift = drift.iter().map(|drift| format!("differs from the file: {drift}"));
    let comments = [format!("In force: {source}, without its secrets")]
        .into_iter()
        .chain(origins)
        .chain(drift);
    let comments = comments.map(|comment| format!("# {}\n", terminal::line(&comment)));
    comments.chain([terminal::lines(yaml)]).collect()
}

pub(super) fn comparison(Comparison { differences, warnings }: Comparison) -> Shown {
    let nothing = differences.is_empty().then(|| "Nothing would change".to_owned());
    let warnings = warnings.into_iter().map(|warning| format!("warning: {warning}"));
    Shown {
        result: differences.iter().map(|line| terminal::line(line) + "\n").collect(),
        notes: nothing.into_iter().chain(warnings).collect(),
    }
}
