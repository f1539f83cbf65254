//! One module for each command.

mod author;
mod check;
mod demo;
mod gateway;
mod key;
mod replay;
mod scan;
mod shell_files;
mod showing;
mod simulate;

use std::path::Path;

use isotherm_node::api::Request;

use crate::failure::{Failure, Outcome};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show a simulated site of three gateways, with its dashboard
    Demo(demo::Args),
    /// Run a gateway
    Run(gateway::run::Args),
    /// Validate a node manifest, a bundle or a query file
    Check(check::Args),
    /// Run a query over recorded readings
    Replay(replay::Args),
    /// Run a query over a gateway's past, or write its past readings as CSV
    History(gateway::history::Args),
    /// Put files of old readings into a gateway's archive
    Import(gateway::import::Args),
    /// Show how a gateway is doing
    Status(gateway::Asking),
    /// Add, watch, explain and swap a gateway's queries
    #[command(subcommand)]
    Query(gateway::query::Command),
    /// See what is raised, acknowledge it, and silence webhooks
    #[command(subcommand)]
    Alarm(gateway::alarm::Command),
    /// Try a query's outputs
    #[command(subcommand)]
    Output(gateway::alarm::OutputCommand),
    /// Give a running gateway a new manifest
    Apply(gateway::Apply),
    /// See the manifest that a gateway runs by
    #[command(subcommand)]
    Manifest(ManifestCommand),
    /// Save a running gateway's state and archive in a file
    Backup(gateway::backup::Backup),
    /// Make a state folder from a backup
    Restore(gateway::backup::Restore),
    /// Write a gateway's live readings as a CSV file that replay reads
    Record(gateway::record::Args),
    /// Write bundles, and manage those of a gateway
    #[command(subcommand)]
    Bundle(BundleCommand),
    /// See a gateway's sensors, and find new ones
    #[command(subcommand)]
    Sensor(SensorCommand),
    /// See the gateways of a site
    #[command(subcommand)]
    Node(gateway::node::Command),
    /// Make the keys that sign bundles and remote commands
    #[command(subcommand)]
    Key(key::Command),
    /// Measure strategies on a simulated field or network
    #[command(subcommand)]
    Simulate(simulate::Command),
    /// Write the completions and man pages that packages install
    #[command(hide = true)]
    ShellFiles(shell_files::Args),
}

#[derive(clap::Subcommand)]
pub(crate) enum ManifestCommand {
    /// Print what is in force, and where each query came from, without secrets
    Show(gateway::Asking),
}

#[derive(clap::Subcommand)]
pub(crate) enum BundleCommand {
    #[command(flatten)]
    Author(author::Command),
    #[command(flatten)]
    Gateway(gateway::bundle::Command),
}

#[derive(clap::Subcommand)]
pub(crate) enum SensorCommand {
    /// List a gateway's sensors, with their latest values and health
    List(gateway::Asking),
    /// Find chips on this machine's buses, and print manifest entries for them; or read a Modbus device
    Scan(scan::Args),
    /// Take a retired sensor out of every query, until it reports again
    Forget {
        /// The sensor's id
        id: String,
        #[command(flatten)]
        asking: gateway::Asking,
    },
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Demo(args) => args.run(),
            Self::Run(args) => args.run(),
            Self::Check(args) => args.run(),
            Self::Replay(args) => args.run(),
            Self::History(args) => args.run(),
            Self::Import(args) => args.run(),
            Self::Status(asking) => asking.ask(&Request::Status),
            Self::Query(command) => command.run(),
            Self::Alarm(command) => command.run(),
            Self::Output(command) => command.run(),
            Self::Apply(args) => args.run(),
            Self::Manifest(ManifestCommand::Show(asking)) => asking.ask(&Request::Manifest),
            Self::Backup(args) => args.run(),
            Self::Restore(args) => args.run(),
            Self::Record(args) => args.run(),
            Self::Bundle(BundleCommand::Author(command)) => command.run(),
            Self::Bundle(BundleCommand::Gateway(command)) => command.run(),
            Self::Sensor(SensorCommand::List(asking)) => asking.ask(&Request::Sensors),
            Self::Sensor(SensorCommand::Scan(args)) => args.run(),
            Self::Sensor(SensorCommand::Forget { id, asking }) => {
                asking.ask(&Request::ForgetSensor { sensor: id })
            }
            Self::Node(command) => command.run(),
            Self::Key(command) => command.run(),
            Self::Simulate(command) => command.run(),
            Self::ShellFiles(args) => args.run(),
        }
    }
}

/// Reads a manifest or a query. Their parsers have limits of their own.
fn read_text(path: &Path) -> Outcome<String> {
    isotherm_files::read_text(path, 16 << 20)
        .map_err(|error| Failure::input(format!("{}: cannot read it: {error}", path.display())))
}
