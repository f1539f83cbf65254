//! One module for each command.

mod author;
mod key;
mod replay;
mod scan;
mod simulate;

use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Run a query over recorded readings
    Replay(replay::Args),
    /// Write bundles, and manage those of a gateway
    #[command(subcommand)]
    Bundle(author::Command),
    /// See a gateway's sensors, and find new ones
    #[command(subcommand)]
    Sensor(SensorCommand),
    /// Make the keys that sign bundles and remote commands
    #[command(subcommand)]
    Key(key::Command),
    /// Measure strategies on a simulated field or network
    #[command(subcommand)]
    Simulate(simulate::Command),
}

#[derive(clap::Subcommand)]
pub(crate) enum SensorCommand {
    /// Find chips on this machine's buses, and print manifest entries for them
    Scan(scan::Args),
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Replay(args) => args.run(),
            Self::Bundle(command) => command.run(),
            Self::Sensor(SensorCommand::Scan(args)) => args.run(),
            Self::Key(command) => command.run(),
            Self::Simulate(command) => command.run(),
        }
    }
}
