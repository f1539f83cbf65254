//! The bundles that the binary carries: whatever `cargo xtask bundles` left in `standard/`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::Bundle;

static BUILT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/standard");

pub(crate) static STANDARD: LazyLock<Vec<Bundle>> = LazyLock::new(|| {
    let load = |folder: &Dir<'static>| {
        let file = |name| folder.get_file(folder.path().join(name)).map(|file| file.contents());
        let (yaml, component) = (file(Bundle::MANIFEST)?, file(Bundle::COMPONENT)?);
        // A test loads them all, so this is only seen by whoever is adding one.
        let report = |error: &_| tracing::error!("{}: {error}", folder.path().display());
        Bundle::holding(yaml, component.into()).inspect_err(report).ok()
    };
    BUILT.dirs().filter_map(load).collect()
});

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fixture::SANDBOX;
    use crate::{Registry, State, conformance};

    #[test]
    fn every_standard_bundle_is_active_and_conforms() {
        let listed = Registry::standard().list();
        assert_eq!(listed.len(), BUILT.dirs().count(), "one does not load, or two share a name");
        assert!(listed.iter().all(|listing| listing.state == State::Active));
        for bundle in &*STANDARD {
            for check in conformance::check(&SANDBOX, bundle, Vec::new()).unwrap() {
                assert!(check.outcome.is_ok(), "{bundle}: {check:?}");
            }
        }
    }
}
