//! `isotherm replay`: runs a query over recorded readings.

mod columns;
mod csv;
mod line;
mod operators;
pub(crate) mod playing;
pub(crate) mod print;
pub(crate) mod progress;
pub(crate) mod reading;
mod serve;
mod sweep;
mod table;

use std::cell::Cell;
use std::path::{Path, PathBuf};

use isotherm_bundles::{Bundle, Registry};
use isotherm_core::Directory;
use isotherm_csv::Options;
use isotherm_lab::replay::Source;

use self::playing::{Origin, Playing};
use self::reading::ReadingFlags;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
#[command(mut_group("source", |group| group.required(true)))]
pub(crate) struct Args {
    /// CSV files, which may be gzipped; folders of them; or - for standard input
    #[arg(required = true)]
    readings: Vec<PathBuf>,
    #[command(flatten)]
    playing: Playing,
    /// A CSV file of sensor ids, with x,y or lat,lon, and tags
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    #[command(flatten)]
    reading: ReadingFlags,
    /// How the files were understood is said only once.
    #[arg(skip)]
    was_read: Cell<bool>,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        self.playing.run(&self).map(drop)
    }
}

impl Origin for Args {
    fn title(&self) -> String {
        let name = self.readings[0].file_name().unwrap_or(self.readings[0].as_os_str());
        match self.readings.len() {
            1 if name == "-" => "standard input".to_owned(),
            1 => name.to_string_lossy().into_owned(),
            count => format!("{count} files"),
        }
    }

    fn options(&self) -> Options {
        self.reading.options(Vec::new())
    }

    fn open(
        &self,
        quantities: Vec<String>,
        _: Option<&str>,
    ) -> Outcome<(Box<dyn Source>, Directory)> {
        let read = if self.was_read.replace(true) { reading::read_quietly } else { reading::read };
        let (recording, directory) =
            read(&self.readings, self.sensors.as_deref(), self.reading.options(quantities))?;
        Ok((Box::new(recording), directory))
    }

    fn can_open_again(&self) -> bool {
        self.readings.iter().all(|path| path != "-" && (path.is_file() || path.is_dir()))
    }
}

/// The standard bundles, and those of `--bundle` in front of any with the same name.
pub(crate) fn registry(paths: &[PathBuf]) -> Outcome<Registry> {
    let refuse = |path: &Path, error| Failure::input(format!("{}: {error}", path.display()));
    let mut registry = Registry::standard();
    let open = |path: &PathBuf| Bundle::open(path).map_err(Failure::input);
    let bundles = paths.iter().map(open).collect::<Outcome<Vec<_>>>()?;
    // All go in first, so that one may require another. What is wrong shows in the update.
    for bundle in &bundles {
        registry.install(bundle.clone(), &[]).ok();
    }
    for (bundle, path) in bundles.into_iter().zip(paths) {
        registry.update(bundle, &[]).map_err(|error| refuse(path, error))?;
    }
    Ok(registry)
}
