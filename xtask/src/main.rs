//! Set-up, bundle builds, benchmarks and packaging.

mod bench;
mod bundles;
mod dist;
mod fuzz;
mod pi;
mod programs;
mod schedules;
mod seeded;
mod soak;
mod test;

use std::path::Path;
use std::process::ExitCode;

const USAGE: &str = "\
Usage: cargo xtask TASK

  test [FILTER]                  install what the tests need, and run them
  bundles [NAME...]              rebuild the committed components of these plugins, or of all
  bench [NAME...]                measure the release build beside its rivals
  soak [--seed S] [--minutes N]  run five gateways under load and faults
  fuzz [TARGET...] [--seed S] [--seconds N]
                                 search for input that upsets a parser
  schedules [--seed S] [--count N]
                                 run random sites of engines in virtual time
  dist [--no-build] [ARCH...]    make a .deb and a tarball for amd64, arm64 or both
  pi [--packed | --board-only]   run the arm64 packages on an emulated Raspberry Pi";

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if std::env::var_os(fuzz::AS_RUSTC).is_some() {
        return fuzz::instrument(&arguments);
    }
    let outcome = match arguments.split_first().map(|(task, rest)| (task.as_str(), rest)) {
        Some(("test", filter)) => test::run(filter),
        Some(("bundles", names)) => bundles::run(names),
        Some(("bench", names)) => bench::run(names),
        Some(("soak", flags)) => soak::run(flags),
        Some(("fuzz", flags)) => fuzz::run(flags),
        Some(("schedules", flags)) => schedules::run(flags),
        Some(("dist", flags)) => dist::run(flags),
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
