//! Why the registry refused a change.

use crate::{Capability, Kind, Registry};

/// A refused change. Each is the caller's to mend, and none has changed anything.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum RegistryError {
    /// No bundle has the name.
    #[error("there is no bundle `{name}`; {help}")]
    Unknown { name: String, help: String },
    /// What follows the `@` is not the start of a version or a digest.
    #[error("`{0}` is not a version; write it like 1, 1.2 or 1.2.3, or give 12 digits of a digest")]
    Pin(String),
    /// No version fits the pin.
    #[error("nothing installed matches `{selector}`, only {installed}")]
    NoVersion { selector: String, installed: String },
    /// A version has been built more than once.
    #[error("`{selector}` has several builds; name one by its digest: {}", builds.join(", "))]
    SeveralBuilds { selector: String, builds: Vec<String> },
    /// Other contents are installed under the same name and version.
    #[error("another build of `{0}` is installed; raise the version, or use `bundle update`")]
    VersionTaken(String),
    /// A new version would do another job than its users expect.
    #[error("the installed `{name}` is of kind {installed} and this one {new}; rename it")]
    KindChanged { name: String, installed: Kind, new: Kind },
    /// It asks for more than it was granted.
    #[error("`{bundle}` asks for the capability `{capability}`; grant it if you trust the bundle")]
    Denied { bundle: String, capability: Capability },
    /// What it requires is not there.
    #[error("`{bundle}` {reason}")]
    Unresolved { bundle: String, reason: String },
    /// Something runs it or requires it.
    #[error("`{bundle}` is in use by {}; swap or remove that first", users.join(", "))]
    InUse { bundle: String, users: Vec<String> },
    /// It is part of the binary.
    #[error("`{0}` is a standard bundle, which can be stopped but not uninstalled")]
    Standard(String),
    /// No other version has been current.
    #[error("`{0}` has no earlier version to roll back to")]
    NoEarlier(String),
    /// There is no room for another bundle.
    #[error(
        "there is room for {} bundles of {} MiB in all; uninstall old versions",
        Registry::MAX_BUNDLES,
        Registry::MAX_BYTES >> 20
    )]
    Full,
}
