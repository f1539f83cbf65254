//! Bundles and calls for this crate's tests.

use std::path::Path;
use std::sync::LazyLock;

use isotherm_core::query::{self, Call, JoinQuery, Query};

use crate::{Binding, Bundle, Sandbox};

/// The smallest valid component.
pub(crate) const EMPTY: &[u8] = b"\0asm\x0d\0\x01\0";

/// Shared, so that each bundle is compiled once for all the tests.
pub(crate) static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new(None));

/// A manifest for `id`, which is like `near@1.0.0`, ending in `more`.
pub(crate) fn yaml(id: &str, kind: &str, more: &str) -> String {
    let (name, version) = id.split_once('@').unwrap();
    format!("name: {name}\nversion: {version}\nkind: {kind}\nabi: 1\n{more}")
}

/// A similarity that can be installed, but not started.
pub(crate) fn hollow(id: &str, more: &str) -> Bundle {
    Bundle::new(yaml(id, "similarity", more).as_bytes(), EMPTY).unwrap()
}

/// One of the bundles that misbehave on cue.
pub(crate) fn faulty(kind: &str) -> Bundle {
    static OPENED: LazyLock<[Bundle; 3]> = LazyLock::new(|| {
        let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../tests/fixtures");
        ["faulty-join", "faulty-operator", "faulty-similarity"]
            .map(|name| Bundle::open(&fixtures.join(name)).unwrap())
    });
    OPENED.iter().find(|bundle| bundle.manifest().name.ends_with(kind)).unwrap().clone()
}

/// A query, and its text, that ends in `clauses`.
pub(crate) fn join_query(clauses: &str) -> (JoinQuery, String) {
    let text = format!("DETECT PHENOMENA IN temperature WINDOW 10 s {clauses}");
    match query::parse(&text).unwrap() {
        Query::Join(query) => (query, text),
        _ => unreachable!(),
    }
}

/// Reads a call such as `near@1(reach = 2)`.
pub(crate) fn call(text: &str) -> Call {
    isotherm_core::query::parse_call(text).unwrap()
}

pub(crate) fn bind(bundle: &Bundle, arguments: &str) -> Binding {
    Binding::new(bundle, &call(&format!("any({arguments})"))).unwrap()
}
