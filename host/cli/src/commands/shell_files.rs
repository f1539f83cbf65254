//! `isotherm shell-files`: writes the completions and man pages that packages install.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use clap::CommandFactory;
use clap_complete::Shell;

use crate::Cli;
use crate::failure::{Failure, Outcome};

/// Where Debian's shells look, under `share`.
const COMPLETIONS: [(Shell, &str); 3] = [
    (Shell::Bash, "bash-completion/completions/isotherm"),
    (Shell::Fish, "fish/vendor_completions.d/isotherm.fish"),
    (Shell::Zsh, "zsh/vendor-completions/_isotherm"),
];

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder like /usr/local/share
    share: PathBuf,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        write(&self.share).map_err(|error| {
            Failure::other(format!("cannot write under {}: {error}", self.share.display()))
        })
    }
}

fn write(share: &Path) -> io::Result<()> {
    for (shell, path) in COMPLETIONS {
        let (path, mut script) = (share.join(path), Vec::new());
        clap_complete::generate(shell, &mut visible_commands(), "isotherm", &mut script);
        fs::create_dir_all(path.parent().unwrap_or(share))?;
        fs::write(path, script)?;
    }
    let pages = share.join("man/man1");
    fs::create_dir_all(&pages)?;
    clap_mangen::generate_to(Cli::command(), pages)
}

/// Completions would offer hidden commands too.
fn visible_commands() -> clap::Command {
    let all = Cli::command();
    let visible = all.get_subcommands().filter(|command| !command.is_hide_set());
    clap::Command::new("isotherm").version(env!("CARGO_PKG_VERSION")).subcommands(visible.cloned())
}
