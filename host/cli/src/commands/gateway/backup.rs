//! `isotherm backup` and `isotherm restore`.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};
use isotherm_node::Label;
use isotherm_node::remote::Route;
use tempfile::NamedTempFile;

use super::note;
use super::remote::Reach;
use super::target::Target;
use crate::failure::{Failure, Outcome};
use crate::terminal;

#[derive(clap::Args)]
pub(crate) struct Backup {
    /// The file to write. It holds the gateway's secrets, and replaces an old one only once it is whole
    file: PathBuf,
    /// Leave out the past readings and results
    #[arg(long)]
    no_archive: bool,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    reach: Reach,
}

#[derive(clap::Args)]
pub(crate) struct Restore {
    /// A file from `isotherm backup`
    file: PathBuf,
    /// The state folder to make, which must be new or empty
    #[arg(long, value_name = "FOLDER")]
    data: PathBuf,
}

fn described(Label { node, time, has_archive, .. }: &Label) -> String {
    let archive = if *has_archive { "with" } else { "without" };
    terminal::line(&format!("`{node}` as of {time}, {archive} its archive"))
}

impl Backup {
    pub(crate) fn run(self) -> Outcome {
        if self.reach.is_several() {
            return Err(
                Failure::input("a backup is of one gateway").with_help("name it with --node")
            );
        }
        let shown = self.file.display();
        let unwritable = |error: io::Error| format!("cannot write {shown}: {error}");
        let folder =
            self.file.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let draft = NamedTempFile::new_in(folder).map_err(|it| Failure::input(unwritable(it)))?;
        let client = self.target.client()?;
        let far = if self.reach.is_given() {
            self.reach.routes(self.target.client()?)?.pop()
        } else {
            None
        };
        let mut route = far.map_or(Route::Near(client.into()), |(_, route)| route);

        let style = ProgressStyle::with_template("{bytes} so far").map_err(Failure::other)?;
        let progress = ProgressBar::no_length().with_style(style);
        let outcome = route.back_up(!self.no_archive, &mut progress.wrap_write(draft.as_file()));
        progress.finish_and_clear();
        outcome?;
        let label = isotherm_node::inspect(draft.path()).map_err(Failure::other)?;
        let kept = draft.as_file().sync_all().and_then(|()| Ok(draft.persist(&self.file)?));
        kept.and_then(|_| File::open(folder)?.sync_all())
            .map_err(|it| Failure::other(unwritable(it)))?;
        let size = HumanBytes(progress.position());
        Ok(writeln!(io::stdout(), "backed up {}, in {shown} ({size})", described(&label))?)
    }
}

impl Restore {
    pub(crate) fn run(self) -> Outcome {
        let label = isotherm_node::restore(&self.file, &self.data)?;
        writeln!(io::stdout(), "restored {}, in {}", described(&label), self.data.display())?;
        note(&format!(
            "Its manifest file is {}. Put that back, with the files that it names, and make sure that \
             the old gateway is not running",
            self.data.join(Label::MANIFEST).display()
        ));
        Ok(())
    }
}
