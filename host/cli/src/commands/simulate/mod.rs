//! `isotherm simulate`.

mod field;
mod network;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Compare joins, similarities and sampling on a field with drifting hot spots
    Field(field::Args),
    /// Count the traffic that subscriptions cause in a tree of gateways
    Network(network::Args),
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Field(args) => args.run(),
            Self::Network(args) => args.run(),
        }
    }
}
