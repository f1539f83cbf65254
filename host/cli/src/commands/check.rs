//! `isotherm check`: validates a node manifest, a bundle or a query file, with no gateway.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use isotherm_bundles::{Bundle, Sandbox};
use isotherm_core::query;
use isotherm_lab::replay::Setup;
use isotherm_node::api::Problem;
use isotherm_node::manifest::Manifest;

use crate::commands::gateway::note;
use crate::commands::read_text;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A node manifest, a query file, a bundle.yaml, or a bundle's folder or packed file
    file: PathBuf,
    /// A bundle that a query file names, as a folder or a packed file
    #[arg(long = "bundle", value_name = "PATH")]
    bundles: Vec<PathBuf>,
}

#[derive(Debug, PartialEq)]
enum Content {
    Node,
    BundleManifest,
    Query,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let is_unbuilt = self.file.is_dir() && !self.file.join(Bundle::COMPONENT).exists();
        let verdict = match extension(&self.file).as_str() {
            "js" => bundle(folder_of(&self.file))?,
            _ if is_unbuilt => text(&self.file.join(Bundle::MANIFEST), &self.bundles)?,
            _ if self.file.is_dir() => bundle(&self.file)?,
            "bundle" => bundle(&self.file)?,
            _ => text(&self.file, &self.bundles)?,
        };
        Ok(writeln!(io::stdout(), "{}: {verdict}", self.file.display())?)
    }
}

fn text(path: &Path, bundles: &[PathBuf]) -> Outcome<String> {
    let (name, text) = (path.display().to_string(), read_text(path)?);
    let refuse = |problem| Failure::of_problem(&name, problem);
    match content(path, &text) {
        Content::Node => node(path).map_err(refuse),
        Content::BundleManifest => {
            let manifest = isotherm_bundles::Manifest::parse(&text).map_err(|error| {
                Failure::in_text(&name, &text, error.place, error.message, None)
            })?;
            if manifest.script.is_some() && path.ends_with(Bundle::MANIFEST) {
                return bundle(folder_of(path));
            }
            Ok(format!("a valid manifest of the {} `{}`", manifest.kind, manifest.name))
        }
        Content::Query => {
            let registry = super::replay::registry(bundles)?;
            let plan = query::parse(&text).and_then(|query| Setup::new(query, &registry));
            plan.map_err(|error| refuse(Problem::in_query(&text, error)))?;
            Ok("a valid query".to_owned())
        }
    }
}

fn node(path: &Path) -> Result<String, Problem> {
    let manifest = Manifest::load(path)?;
    isotherm_node::check(&manifest)?;
    manifest.warnings().iter().for_each(|warning| note(&format!("warning: {warning}")));
    let Manifest { node, sensors, queries, .. } = &manifest;
    let (sensors, queries) = (sensors.len(), queries.len());
    Ok(format!("a valid manifest of the node `{node}` (sensors: {sensors}, queries: {queries})"))
}

fn bundle(path: &Path) -> Outcome<String> {
    let bundle = Bundle::open(path).map_err(Failure::input)?;
    Sandbox::new(Sandbox::user_cache().as_deref()).verify(&bundle).map_err(Problem::from)?;
    Ok(format!("the valid {} `{bundle}` ({:.12})", bundle.manifest().kind, bundle.digest()))
}

/// Does not parse, since a file that will not parse is the one that most needs the right message.
fn content(path: &Path, text: &str) -> Content {
    let keys: Vec<_> = text.split(['\n', '\r']).filter_map(key).collect();
    let has = |wanted: &[&str]| wanted.iter().any(|key| keys.contains(key));
    let mut words =
        text.lines().filter(|line| !line.starts_with("--")).flat_map(str::split_whitespace);
    let first = words.next().unwrap_or_default().to_ascii_uppercase();
    match extension(path).as_str() {
        "sql" => Content::Query,
        _ if matches!(first.as_str(), "SELECT" | "DETECT" | "ALARM" | "WITH") => Content::Query,
        _ if has(&["node"]) => Content::Node,
        _ if path.ends_with(Bundle::MANIFEST) || has(&["kind", "abi"]) => Content::BundleManifest,
        "yaml" | "yml" | "json" => Content::Node,
        _ if keys.is_empty() => Content::Query,
        _ => Content::Node,
    }
}

/// The YAML key that a line has at the top level.
fn key(line: &str) -> Option<&str> {
    let key = line.split_once(':')?.0.trim_end().trim_matches(['"', '\'']);
    key.chars().all(|c| c.is_ascii_alphabetic() || c == '_').then_some(key)
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn extension(path: &Path) -> String {
    path.extension().and_then(OsStr::to_str).unwrap_or_default().to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_is_told_by_its_words_and_then_by_its_name() {
        for (name, text, expected) in [
            ("a.yaml", "node: shed", Content::Node),
            ("a.yaml", "", Content::Node),
            ("a", "ndoe: shed\nsensors:\n  - kind: x", Content::Node),
            ("bundle.yaml", "node: shed", Content::Node),
            ("bundle.yaml", "nmae: x", Content::BundleManifest),
            ("a.yml", "name: x\n\"kind\": join", Content::BundleManifest),
            ("a.yaml", "-- node: shed\nselect * from t", Content::Query),
            ("a.txt", "SELEKT * FROM t WHERE ts > '2025-01-01 10:00'", Content::Query),
            ("a.SQL", "node: shed", Content::Query),
        ] {
            assert_eq!(content(Path::new(name), text), expected, "{name}: {text}");
        }
    }
}
