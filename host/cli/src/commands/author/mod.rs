//! The `isotherm bundle` commands that an author runs, none of which needs a gateway.

mod test;

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use isotherm_bundles::author::{self, AuthorError, BuildError, Language};
use isotherm_bundles::{Bundle, Kind, Sandbox, SecretKey};

use crate::failure::{Failure, Outcome};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Start a bundle: its bundle.yaml, and a small working crate or script
    New {
        /// Where to put it
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// Its job: similarity, join, operator, decoder or driver
        #[arg(long)]
        kind: Kind,
        /// What to write it in
        #[arg(long, default_value = "rust", value_parser = language, value_name = "rust|js")]
        language: Language,
        /// What queries and sensors will call it [default: after the folder]
        #[arg(long)]
        name: Option<String>,
    },
    /// Compile a bundle's crate, or wrap its module.wasm, into its bundle.wasm
    Build {
        /// The bundle's folder
        #[arg(default_value = ".")]
        folder: PathBuf,
    },
    /// Build a bundle, and try it against the rules of its kind
    Test(test::Args),
    /// Build a bundle, and write it as one file
    Pack {
        /// The bundle's folder
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// The file to write [default: NAME-VERSION.bundle]
        #[arg(long, short)]
        output: Option<PathBuf>,
        /// Sign it with this secret key
        #[arg(long)]
        key: Option<PathBuf>,
    },
    /// Sign a packed bundle, in place
    Sign {
        /// A file from `bundle pack`
        file: PathBuf,
        /// A secret key from `key new`
        #[arg(long)]
        key: PathBuf,
    },
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::New { folder, kind, language, name } => new(&folder, kind, language, name),
            Self::Build { folder } => build(&folder),
            Self::Test(args) => args.run(),
            Self::Pack { folder, output, key } => pack(&folder, output, key.as_deref()),
            Self::Sign { file, .. } if file.is_dir() => Err(Failure::input(format!(
                "{} is a folder; `isotherm bundle pack --key KEY` packs and signs one",
                file.display()
            ))),
            Self::Sign { file, key } => pack(&file, Some(file.clone()), Some(&key)),
        }
    }
}

fn new(folder: &Path, kind: Kind, language: Language, name: Option<String>) -> Outcome {
    let name = name.or_else(|| name_after(folder)).unwrap_or_else(|| format!("my-{kind}"));
    author::scaffold(folder, &name, kind, language)?;
    eprintln!("Started the {kind} `{name}` in {}", folder.display());
    let source = if language == Language::Rust { "src/lib.rs" } else { "main.js" };
    eprintln!("Go there, edit {source} and bundle.yaml, and run `isotherm bundle test`");
    Ok(())
}

fn language(name: &str) -> Result<Language, &'static str> {
    match &*name.to_ascii_lowercase() {
        "rust" => Ok(Language::Rust),
        "js" | "javascript" => Ok(Language::JavaScript),
        _ => Err("choose `rust` or `js`; the manual shows how to bring any other"),
    }
}

/// The folder's own name, if it can be spelt as a bundle's.
fn name_after(folder: &Path) -> Option<String> {
    let folder = std::path::absolute(folder).ok()?;
    let plain = |c: char| c.is_ascii_alphanumeric() || c == '_';
    let name = folder.file_name()?.to_str()?.to_ascii_lowercase().replace(|c| !plain(c), "-");
    name.starts_with(|c: char| c.is_ascii_lowercase()).then_some(name)
}

fn build(folder: &Path) -> Outcome {
    let bundle = author::build(folder)?;
    verify(&bundle)?;
    eprintln!("Built `{bundle}` ({:.12})", bundle.digest());
    let code = bundle.manifest().script.as_deref().unwrap_or(Bundle::COMPONENT);
    Ok(writeln!(io::stdout(), "{}", folder.join(code).display())?)
}

fn pack(source: &Path, output: Option<PathBuf>, key: Option<&Path>) -> Outcome {
    let key = key.map(SecretKey::read).transpose()?;
    let mut bundle = author::open_fresh(source)?;
    verify(&bundle)?;
    if let Some(key) = &key {
        bundle = bundle.signed(key);
    }
    let manifest = bundle.manifest();
    let output =
        output.unwrap_or_else(|| format!("{}-{}.bundle", manifest.name, manifest.version).into());
    author::write_packed(&bundle, &output)?;
    let signer = bundle.signer().map_or("unsigned".into(), |signer| format!("signed by {signer}"));
    eprintln!("Packed `{bundle}` ({:.12}), {signer}", bundle.digest());
    Ok(writeln!(io::stdout(), "{}", output.display())?)
}

fn verify(bundle: &Bundle) -> Outcome {
    let verdict = Sandbox::new(Sandbox::user_cache().as_deref()).verify(bundle);
    verdict.map_err(|it| if it.is_input() { Failure::input(it) } else { Failure::other(it) })
}

impl From<AuthorError> for Failure {
    fn from(error: AuthorError) -> Self {
        match error {
            AuthorError::Write(..)
            | AuthorError::Build(BuildError::NoToolchain | BuildError::Cargo(_)) => {
                Self::other(error)
            }
            _ => Self::input(error),
        }
    }
}
