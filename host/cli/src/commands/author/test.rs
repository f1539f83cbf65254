//! `isotherm bundle test`: runs the conformance kit, and prints each rule with its outcome.

use std::io::{self, Write};
use std::path::PathBuf;

use isotherm_bundles::conformance::{self, Check};
use isotherm_bundles::{Sandbox, author};
use isotherm_core::query::{Argument, Literal, QueryError};

use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A bundle's folder, or a packed file
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Give a parameter a value; the others keep their defaults
    #[arg(long, value_name = "NAME=VALUE", value_parser = argument)]
    set: Vec<Argument>,
}

impl Args {
    pub(super) fn run(self) -> Outcome {
        let bundle = author::open_fresh(&self.path)?;
        let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
        let checks = conformance::check(&sandbox, &bundle, self.set).map_err(bad_parameter)?;
        let failed = checks.iter().filter(|check| check.outcome.is_err()).count();
        let printed = checks.iter().try_for_each(print);
        // The verdict must reach the exit code even if nobody reads the lines.
        if failed > 0 {
            return Err(Failure::other(format!("`{bundle}` breaks {failed} of its kind's rules")));
        }
        eprintln!("`{bundle}` is a conforming {}", bundle.manifest().kind);
        Ok(printed?)
    }
}

fn print(Check { rule, outcome }: &Check) -> io::Result<()> {
    let mut out = io::stdout().lock();
    match outcome {
        Ok(None) => writeln!(out, "ok    {rule}"),
        Ok(Some(note)) => writeln!(out, "ok    {rule} ({note})"),
        Err(violation) => {
            writeln!(out, "FAIL  {rule}\n      {violation}")?;
            violation.log.iter().try_for_each(|line| writeln!(out, "      log {line}"))
        }
    }
}

fn bad_parameter(QueryError { message, help, .. }: QueryError) -> Failure {
    Failure::input(format!("--set: {message}\n{}", help.unwrap_or_default()))
}

fn argument(text: &str) -> Result<Argument, &'static str> {
    let (name, value) = text.split_once('=').ok_or("write it like epsilon=0.5")?;
    let value = value.trim();
    let value = (value.parse().map(Literal::Number).ok())
        .or_else(|| value.parse().map(Literal::Flag).ok())
        .unwrap_or_else(|| Literal::Text(value.trim_matches('\'').to_owned()));
    Ok(Argument { name: name.trim().to_owned(), value, place: 0..0 })
}
