//! Not built yet.

#[derive(clap::Subcommand)]
pub(crate) enum Command {}

impl Command {
    pub(crate) fn run(self) -> crate::failure::Outcome {
        match self {}
    }
}
