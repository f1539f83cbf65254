//! `isotherm key`: makes the keys that sign bundles and remote commands.

use std::io::{self, Write};
use std::path::PathBuf;

use isotherm_bundles::{KeyError, SecretKey};

use crate::failure::{Failure, Outcome};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a key: NAME.key signs, and NAME.pub goes under `trust` in a gateway's manifest
    New {
        /// The path of the two files, without their endings
        #[arg(default_value = "operator")]
        name: PathBuf,
    },
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        let Self::New { mut name } = self;
        if name.extension().is_some_and(|ending| ending == "key" || ending == "pub") {
            name.set_extension("");
        }
        if name.is_dir() {
            name.push("operator");
        }
        let [secret, public] = ["key", "pub"].map(|ending| name.with_added_extension(ending));
        let key = SecretKey::generate()?;
        key.write(&secret, &public)?;
        eprintln!("Wrote {}, to keep secret, and {}", secret.display(), public.display());
        Ok(writeln!(io::stdout(), "{}", key.public())?)
    }
}

impl From<KeyError> for Failure {
    fn from(error: KeyError) -> Self {
        match error {
            KeyError::Random(_) | KeyError::Write(..) => Self::other(error),
            KeyError::Read(..) | KeyError::Exists(_) | KeyError::Format(..) => Self::input(error),
        }
    }
}
