//! How what runs differs from the manifest, and one setup from another.

use std::collections::BTreeMap;

use serde_json::{Map, Value};

use super::{Decisions, Setup};
use crate::api::{ManifestView, Origin, QueryOrigin};
use crate::manifest::QueryEntry;
use crate::manifest::redaction::redact;

const HOW_TO_MATCH: &str = "`isotherm apply --exact` makes the gateway match the manifest";

impl Decisions {
    /// Forgets what was decided through the API by taking it for what the manifest last said. The
    /// next manifest then overrules all of it.
    pub(crate) fn yield_to_manifest(&mut self) {
        self.shadows.clear();
        self.declared_bundles.clear();
        self.declared_queries =
            self.queries.iter().map(|(name, it)| (name.clone(), it.query.to_string())).collect();
    }
}

impl Setup {
    fn entry(&self, name: &str) -> Option<&QueryEntry> {
        self.manifest.queries.iter().find(|entry| entry.name == name)
    }

    fn origins(&self) -> impl Iterator<Item = (&String, Origin)> {
        self.decisions.queries.iter().map(|(name, running)| match self.entry(name) {
            Some(it) if it.query.to_string() == running.query.to_string() => {
                (name, Origin::Manifest)
            }
            Some(_) => (name, Origin::Edited),
            None => (name, Origin::Added),
        })
    }

    /// Where the API has overruled the manifest in force, or added to it.
    fn departures(&self) -> Vec<String> {
        let mut all = Vec::from_iter(self.origins().filter_map(|(name, origin)| match origin {
            Origin::Manifest => None,
            Origin::Edited => {
                Some(format!("query `{name}` runs as it was changed through the API"))
            }
            Origin::Added => Some(format!("query `{name}` was added through the API")),
        }));
        let absent = self.manifest.queries.iter().filter(|it| self.query(&it.name).is_err());
        all.extend(absent.map(|it| {
            format!("query `{}` is left out, since it was removed through the API", it.name)
        }));
        let declared = self.decisions.declared_bundles.iter();
        let overruled = declared
            .filter(|&(name, &digest)| self.current(name).is_none_or(|it| it.digest() != digest));
        all.extend(
            overruled.map(|(name, _)| format!("bundle `{name}` is not the manifest's build")),
        );
        all
    }

    /// How what runs differs from the manifest file.
    pub(crate) fn drift(&self, is_file_edited: bool) -> Vec<String> {
        let edited =
            is_file_edited.then_some("the manifest file has been edited, and not reloaded");
        let applied = (self.decisions.applied.as_ref())
            .map(|_| "a manifest from `isotherm apply` is in force, in place of the file");
        edited.into_iter().chain(applied).map(str::to_owned).chain(self.departures()).collect()
    }

    /// What a user should know when this setup, with its manifest just read, follows `old`.
    pub(crate) fn remarks(&self, old: &Self) -> Vec<String> {
        let mut remarks = self.departures();
        remarks.extend((!remarks.is_empty()).then(|| HOW_TO_MATCH.to_owned()));
        let own = old.origins().filter(|(_, origin)| *origin != Origin::Manifest);
        let text = |setup: &Self, name| setup.query(name).ok().map(|it| it.query.to_string());
        for (name, _) in own.filter(|(name, _)| text(self, name) != text(old, name)) {
            let sql = text(old, name).unwrap_or_default();
            remarks.push(format!("dropped what the API had made of query `{name}`: {sql}"));
        }
        remarks
    }

    /// The manifest with the queries that run, and with its secrets.
    fn as_run(&self) -> Value {
        let mut manifest: Map<_, _> =
            serde_yaml::from_str(self.manifest.text()).unwrap_or_default();
        let written = manifest.shift_remove("queries").unwrap_or_default();
        let queries = self.decisions.queries.iter().map(|(name, statement)| {
            let mut query = written.get(name).cloned().unwrap_or_default();
            match query.get_mut("sql") {
                Some(sql) => *sql = statement.sql.trim().into(),
                None => query = statement.sql.trim().into(),
            }
            (name, query)
        });
        manifest.insert("queries".into(), Value::from_iter(queries));
        manifest.into()
    }

    pub(crate) fn view(&self, is_file_edited: bool) -> ManifestView {
        let mut manifest = self.as_run();
        redact(&mut manifest);
        let origin = |(name, origin): (&String, _)| QueryOrigin { name: name.clone(), origin };
        ManifestView {
            applied: self.decisions.applied.is_some(),
            yaml: serde_yaml::to_string(&manifest).unwrap_or_default(),
            queries: self.origins().map(origin).collect(),
            drift: self.drift(is_file_edited),
        }
    }

    /// Each thing that it runs by, under its path: as it is, and as it may be shown.
    fn settings(&self) -> BTreeMap<String, (String, String)> {
        let manifest = self.as_run();
        let (mut shown, mut settings) = (manifest.clone(), BTreeMap::new());
        redact(&mut shown);
        flatten("", (&manifest, &shown), &mut settings);
        let shadows = self.decisions.shadows.iter();
        let shadows =
            shadows.map(|(name, it)| (format!("the shadow of query `{name}`"), it.sql.clone()));
        let current = self.registry.list().into_iter().filter_map(|it| self.current(&it.name));
        let bundles = current.map(|it| {
            (format!("bundle `{}`", it.manifest().name), format!("{it}, {}", it.digest()))
        });
        settings.extend(shadows.chain(bundles).map(|(path, text)| (path, (text.clone(), text))));
        settings
    }

    /// What changes when this setup follows `old`, a line for each setting.
    pub(crate) fn differences(&self, old: &Self) -> Vec<String> {
        let (old, new) = (old.settings(), self.settings());
        let mut paths =
            Vec::from_iter(old.keys().chain(new.keys().filter(|it| !old.contains_key(*it))));
        paths.sort();
        let lines = paths.into_iter().flat_map(|path| match (old.get(path), new.get(path)) {
            (Some(old), Some(new)) if old.0 == new.0 => Vec::new(),
            (Some(old), Some(new)) if old.1 == new.1 => vec![format!("~ {path}: {}", new.1)],
            (old, new) => [('-', old), ('+', new)]
                .into_iter()
                .filter_map(|(sign, setting)| Some(format!("{sign} {path}: {}", setting?.1)))
                .collect(),
        });
        lines.collect()
    }
}

/// Adds the values within `value`, which `shown` is the same as but for its secrets. A list of maps
/// is entered too, and an item that has an `id` goes by that.
fn flatten(
    path: &str,
    (value, shown): (&Value, &Value),
    into: &mut BTreeMap<String, (String, String)>,
) {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut enter = |name: String, pair| {
        flatten(&if path.is_empty() { name } else { format!("{path}.{name}") }, pair, into);
    };
    match value {
        Value::Object(map) => {
            map.iter().for_each(|(key, it)| enter(key.clone(), (it, &shown[key])))
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            for (index, item) in items.iter().enumerate() {
                enter(item.get("id").map_or(index.to_string(), text), (item, &shown[index]));
            }
        }
        _ => drop(into.insert(path.to_owned(), (text(value), text(shown)))),
    }
}
