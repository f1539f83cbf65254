//! Set-up, bundle builds, benchmarks and packaging.

mod bundles;
mod pi;
mod programs;
mod test;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  test [FILTER]      install what the tests need, and run them
  bundles [NAME...]  rebuild the committed components of these plugins, or of all
  pi [--board-only]  run the aarch64 binary on an emulated Raspberry Pi";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("test", filter)) => test::run(filter),
        Some(("bundles", names)) => bundles::run(names),
        Some(("pi", flags)) => pi::run(flags),
        _ => {
            eprintln!("{USAGE}");
            return ExitCode::from(2);
        }
    };
    if let Err(error) = outcome {
        eprintln!("error: {error:#}");
        return ExitCode::FAILURE;
    }
    ExitCode::SUCCESS
}

/// The top of the checkout.
pub(crate) fn root() -> &'static Path {
    let xtask = Path::new(env!("CARGO_MANIFEST_DIR"));
    xtask.parent().unwrap_or(xtask)
}
