//! Turns the paths that the user names into files of readings, and a file's name into a sensor's.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use isotherm_core::text::listed;

use crate::error::{FileError, Problem};

/// The most entries in a folder.
const MAX_ENTRIES: usize = 100_000;
const ENDINGS: [&str; 6] = ["csv", "tsv", "txt", "dat", "log", "gz"];

/// `paths`, with each folder's tables in its place. Says in `notices` what else the folders hold.
pub(crate) fn files_in(
    paths: &[impl AsRef<Path>],
    sensors_file: Option<&Path>,
    notices: &mut Vec<String>,
) -> Result<Vec<PathBuf>, FileError> {
    let sensors_file = sensors_file.and_then(|path| path.canonicalize().ok());
    let is_wanted =
        |path: &PathBuf| sensors_file.is_none() || path.canonicalize().ok() != sensors_file;
    let mut files = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        if path == "-" || !path.is_dir() {
            // A shell's `*.csv` takes in the sensors file too.
            files.extend(Some(path.to_owned()).filter(|path| paths.len() == 1 || is_wanted(path)));
            continue;
        }
        let entries = entries(path).map_err(|problem| problem.in_file(path))?;
        let (tables, others): (Vec<_>, Vec<_>) =
            entries.into_iter().filter(is_wanted).partition(|it| it.is_file() && is_table(it));
        if tables.is_empty() {
            let endings = ENDINGS.join(", .");
            let message =
                format!("no file of readings in this folder ends in .{endings}; name the files");
            return Err(Problem::whole(message).in_file(path));
        }
        if !others.is_empty() {
            let others = Vec::from_iter(others.iter().map(|path| path.to_string_lossy()));
            notices
                .push(format!("left out, for not being named as tables are: {}", listed(&others)));
        }
        files.extend(tables);
    }
    Ok(files)
}

/// By name, and without the hidden ones.
fn entries(folder: &Path) -> Result<Vec<PathBuf>, Problem> {
    let list = || fs::read_dir(folder)?.take(MAX_ENTRIES + 1).collect::<io::Result<Vec<_>>>();
    let mut entries = list().map_err(Problem::Read)?;
    if entries.len() > MAX_ENTRIES {
        return Err(Problem::whole(format!("it has more than {MAX_ENTRIES} entries; divide it")));
    }
    entries.retain(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    Ok(entries.iter().map(fs::DirEntry::path).collect())
}

fn is_table(path: &Path) -> bool {
    path.extension()
        .is_some_and(|own| ENDINGS.iter().any(|ending| own.eq_ignore_ascii_case(ending)))
}

/// The file's name without its endings, so `bed.1` for `bed.1.csv.gz`.
pub(crate) fn sensor_name(path: &Path) -> String {
    let mut name = Path::new(if path == "-" {
        OsStr::new("stdin")
    } else {
        path.file_name().unwrap_or_default()
    });
    while let Some(stem) = name.file_stem().filter(|_| is_table(name)) {
        name = Path::new(stem);
    }
    name.to_string_lossy().into_owned()
}
