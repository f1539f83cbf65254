//! Losses that no fault should bring, made on request to show that the soak notices them.

use std::env;

use crate::gateway::harness::Node;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Sabotage {
    None,
    Readings,
    Results,
    Frames,
}

impl Sabotage {
    pub(super) fn asked() -> Self {
        match env::var("ISOTHERM_SABOTAGE").unwrap_or_default().as_str() {
            "" => Self::None,
            "readings" => Self::Readings,
            "results" => Self::Results,
            "frames" => Self::Frames,
            other => panic!("`{other}` cannot be lost; try `readings`, `results` or `frames`"),
        }
    }

    /// No result of `east` is judged, so a small spool there shows only through its links.
    pub(super) fn in_manifest(self, gateway: &str) -> &'static str {
        if self == Self::Frames && gateway == "east" { "spool: 1kB\n" } else { "" }
    }

    pub(super) fn after_crash(self, node: &Node) {
        match self {
            Self::Readings => std::fs::remove_dir_all(node.path("state/archive")).unwrap(),
            Self::Results => {
                let store = rusqlite::Connection::open(node.path("state/isotherm.db")).unwrap();
                store.execute("DELETE FROM chunks WHERE log = 'spool'", []).unwrap();
            }
            Self::None | Self::Frames => {}
        }
    }
}
