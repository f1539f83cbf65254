//! The `isotherm` binary: arguments in, printing out.

mod commands;
mod failure;
mod format;
mod table;
mod terminal;

use std::process::ExitCode;

use clap::Parser;

/// Detect and track phenomena in fields of sensors, on gateways or from recorded files.
#[derive(Parser)]
#[command(name = "isotherm", version)]
struct Cli {
    #[command(subcommand)]
    command: commands::Command,
}

fn main() -> ExitCode {
    // A wrapped line would break the paths and flags that a message asks the user to copy.
    let handler = || miette::MietteHandlerOpts::new().wrap_lines(false).build();
    miette::set_hook(Box::new(move |_| Box::new(handler()))).ok();
    Cli::parse().command.run().map_or_else(failure::Failure::report, |()| ExitCode::SUCCESS)
}
