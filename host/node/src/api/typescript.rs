//! Keeps the dashboard's `api.d.ts` equal to what the Rust types say.

use std::collections::BTreeMap;
use std::{env, fs};

use ts_rs::{Config, TS, TypeVisitor};

use super::{
    Alarms, BundleView, Done, ProbationView, Problem, QueryView, Sample, SensorView, Site, Status,
};

/// What the page asks for.
type Answers = (
    Status,
    SensorView,
    Sample,
    QueryView,
    BundleView,
    Site,
    Alarms,
    (Done, ProbationView, Problem),
);

const FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../dashboard/api.d.ts");
const UPDATE: &str = "UPDATE_API_TYPES=1 cargo xtask test typescript";

/// By name.
struct Declarations(BTreeMap<String, String>);

impl TypeVisitor for Declarations {
    fn visit<T: TS + 'static + ?Sized>(&mut self) {
        let config = Config::new().with_large_int("number");
        let is_named = T::output_path().is_some();
        if is_named && self.0.insert(T::ident(&config), T::decl(&config)).is_none() {
            T::visit_dependencies(self);
        }
    }
}

#[test]
fn the_dashboard_has_the_present_types() {
    let mut found = Declarations(BTreeMap::new());
    Answers::visit_generics(&mut found);
    let mut text = format!("// The JSON of /api/v1. Do not edit: `{UPDATE}` writes it.\n\n");
    text += "declare namespace Api {\n";
    let lines = found.0.values().flat_map(|declaration| declaration.lines()).map(str::trim);
    for line in lines.filter(|line| !line.starts_with(['/', '*'])) {
        let indent = if line.starts_with("type ") { "  " } else { "    " };
        text += &format!("{indent}{line}\n");
    }
    text += "}\n";
    if env::var_os("UPDATE_API_TYPES").is_some() {
        fs::write(FILE, &text).unwrap();
    }
    assert!(fs::read_to_string(FILE).unwrap() == text, "api.d.ts is stale; run `{UPDATE}`");
}
