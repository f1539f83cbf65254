//! `--operator`: takes recorded readings through operators.

use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use isotherm_bundles::{Binding, Bundle, Kind, Sandbox};
use isotherm_core::Directory;
use isotherm_core::query::parse_call;
use isotherm_lab::replay::Operated;
use isotherm_node::history::text;

use super::playing::Origin;
use super::print::Format;
use super::registry;
use crate::commands::gateway::note;
use crate::failure::{Failure, Outcome};

/// A name that no bundle has may be that of a folder.
fn bind(written: &str, bundles: &[PathBuf]) -> Outcome<Binding> {
    let by_name = |text: &str, bundles| -> Outcome<_> {
        let registry = registry(bundles)?;
        let bound = parse_call(text).and_then(|call| registry.bind(&call, Kind::Operator));
        bound.map_err(|error| Failure::in_query("--operator", text, error))
    };
    let (path, arguments) = written.split_at(written.find('(').unwrap_or(written.len()));
    match by_name(written, bundles) {
        Err(_) if Path::new(path).exists() => {
            let bundle = Bundle::open(path.as_ref()).map_err(Failure::input)?;
            by_name(
                &format!("{}{arguments}", bundle.manifest().name),
                &[bundles, &[path.into()]].concat(),
            )
        }
        bound => bound,
    }
}

/// What their logs hold goes to standard error.
pub(super) fn run(
    operators: &[String],
    bundles: &[PathBuf],
    origin: &dyn Origin,
) -> Outcome<(Operated, Directory)> {
    let operators: Vec<_> = operators.iter().map(|it| bind(it, bundles)).collect::<Outcome<_>>()?;
    let sandbox = Sandbox::new(Sandbox::user_cache().as_deref());
    let (source, mut directory) = origin.open(Vec::new(), None)?;
    let operated = Operated::new(source, &operators, &sandbox, &mut directory)?;
    for operator in &operators {
        sandbox
            .log(operator.digest())
            .iter()
            .for_each(|line| note(&format!("{}: {line}", operator.name())));
    }
    note(&format!(
        "{} readings went into the operators, and {} came out",
        operated.given,
        operated.readings.len()
    ));
    Ok((operated, directory))
}

pub(super) fn print(operated: &Operated, directory: &Directory, format: Format) -> Outcome {
    let format = if format == Format::Jsonl { text::Format::Jsonl } else { text::Format::Csv };
    let mut writer = text::Writer::new(format, BufWriter::new(io::stdout().lock()), directory)?;
    Ok(operated.readings.chunks(4096).try_for_each(|some| writer.write(some, directory))?)
}
