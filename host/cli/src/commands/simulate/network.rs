//! Not built yet.

#[derive(clap::Args)]
pub(crate) struct Args {}

impl Args {
    pub(crate) fn run(self) -> crate::failure::Outcome {
        Err(crate::failure::Failure::other("this command is not built yet"))
    }
}
