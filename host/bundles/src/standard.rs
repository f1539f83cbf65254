//! The bundles that the binary carries: whatever `cargo xtask bundles` left in `standard/`.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};

use crate::Bundle;

static BUILT: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/standard");

pub(crate) static STANDARD: LazyLock<Vec<Bundle>> = LazyLock::new(|| {
    let load = |folder: &Dir<'_>| {
        let file = |name| folder.get_file(folder.path().join(name)).map(|file| file.contents());
        let (yaml, component) = (file(Bundle::MANIFEST)?, file(Bundle::COMPONENT)?);
        // A test loads them all, so this is only seen by whoever is adding one.
        let report = |error: &_| tracing::error!("{}: {error}", folder.path().display());
        Bundle::new(yaml, component).inspect_err(report).ok()
    };
    BUILT.dirs().filter_map(load).collect()
});
