//! `isotherm apply`: gives a running gateway a new manifest.

use std::path::PathBuf;

use isotherm_lab::files::read_text;
use isotherm_node::api::Request;

use super::Asking;
use crate::failure::Outcome;

#[derive(clap::Args)]
pub(crate) struct Apply {
    /// The manifest. Its paths and secrets are looked up on the gateway
    manifest: PathBuf,
    #[command(flatten)]
    asking: Asking,
}

impl Apply {
    pub(crate) fn run(self) -> Outcome {
        let request = Request::Apply { manifest: read_text(&self.manifest)? };
        self.asking.ask_about(&self.manifest.display().to_string(), &request)
    }
}
