//! The `isotherm bundle` commands that manage a gateway's bundles.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use isotherm_bundles::{Bundle, Capability, author};
use isotherm_node::api::{Packed, Request};
use isotherm_node::remote::Standing;
use serde::Deserialize;
use serde::de::value;

use super::{Asking, Changing};
use crate::failure::{Failure, Outcome};

const WATCH_EVERY: Duration = Duration::from_millis(200);
const ASK_EVERY: Duration = Duration::from_secs(1);

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Install a bundle on a gateway, beside any other versions
    Install(Upload),
    /// List a gateway's bundles, with their digests and users
    List(Asking),
    /// Make a version current and usable
    Start(Selected),
    /// Keep anything from using a bundle
    Stop(Selected),
    /// Install a bundle, and swap it in wherever its name is used
    Update {
        #[command(flatten)]
        upload: Upload,
        /// Go on, and send it again each time that a file in its folder is saved, until Ctrl-C
        #[arg(long)]
        watch: bool,
    },
    /// Go back to the version that was current before
    Rollback(Selected),
    /// Remove a bundle that nothing uses
    Uninstall(Selected),
}

#[derive(clap::Args)]
pub(crate) struct Upload {
    /// A packed file, or a bundle's folder, which is built first if it is a crate
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Let a driver use i2c, gpio, w1 or thermal
    #[arg(long = "grant", value_name = "CAPABILITY", value_delimiter = ',', value_parser = capability)]
    grants: Vec<Capability>,
    #[command(flatten)]
    changing: Changing,
}

#[derive(clap::Args)]
pub(crate) struct Selected {
    /// Its name, perhaps with @VERSION
    bundle: String,
    #[command(flatten)]
    changing: Changing,
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Install(upload) => {
                upload.send(|packed, grants| Request::Install { packed, grants })
            }
            Self::Update { upload, watch: true } => upload.watch(),
            Self::Update { upload, .. } => upload.send(update),
            Self::List(asking) => asking.ask(&Request::Bundles),
            Self::Start(Selected { bundle, changing }) => {
                changing.asking().ask(&Request::Start { bundle })
            }
            Self::Stop(Selected { bundle, changing }) => {
                changing.asking().ask(&Request::Stop { bundle })
            }
            Self::Rollback(Selected { bundle, changing }) => {
                changing.asking().ask(&Request::Rollback { bundle })
            }
            Self::Uninstall(Selected { bundle, changing }) => {
                changing.asking().ask(&Request::Uninstall { bundle })
            }
        }
    }
}

impl Upload {
    /// A mistake is shown, and ends nothing: the gateway keeps the last version that it took.
    fn watch(&self) -> Outcome {
        if !self.path.is_dir() {
            return Err(Failure::input("--watch needs a bundle's folder"));
        }
        super::note(&format!("Watching {}; Ctrl-C ends it", self.path.display()));
        let (mut sent, mut seen) = (None, saved_times(&self.path));
        // While the last update may be undone: the probation before it, and when to ask again.
        let mut awaited: Option<(u64, Instant)> = None;
        let route = || self.changing.asking.only_route();
        loop {
            // An editor saves in several steps, so it waits for the files to stand still.
            std::thread::sleep(WATCH_EVERY);
            let before = std::mem::replace(&mut seen, saved_times(&self.path));
            if seen == before && sent.as_ref() != Some(&seen) {
                sent = Some(before);
                let after = route().and_then(|mut it| it.last_probation().ok());
                let outcome = self.send(update).map_err(Failure::report);
                awaited = outcome.ok().and(after).map(|after| (after, Instant::now()));
            } else if let Some((after, _)) = awaited.take_if(|it| it.1 <= Instant::now()) {
                match route().and_then(|mut it| it.standing(after).ok()) {
                    Some(Standing::Running(_)) => {
                        awaited = Some((after, Instant::now() + ASK_EVERY))
                    }
                    Some(Standing::Undone(problem)) => _ = Failure::from(problem).report(),
                    _ => {}
                }
            }
        }
    }

    fn send(&self, request: fn(Packed, Vec<Capability>) -> Request) -> Outcome {
        let (mut bundle, asking) = (author::open_fresh(&self.path)?, self.changing.asking());
        // A folder has no place for a signature. A packed file speaks for itself.
        if let Some(key) = asking.reach.key()?.filter(|_| self.path.is_dir()) {
            bundle = bundle.signed(&key);
        }
        let packed = Packed(bundle.pack().into());
        asking.ask(&request(packed, self.grants.clone()))
    }
}

fn update(packed: Packed, grants: Vec<Capability>) -> Request {
    Request::Update { packed, grants }
}

/// When each of a bundle's sources was last saved.
fn saved_times(folder: &Path) -> BTreeMap<PathBuf, Option<SystemTime>> {
    let mut times = BTreeMap::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let path = entry.path();
        let is_hidden = entry.file_name().as_encoded_bytes().starts_with(b".");
        match path.extension().and_then(OsStr::to_str) {
            _ if is_hidden || path.ends_with("target") => {}
            _ if entry.file_type().is_ok_and(|it| it.is_dir()) => times.extend(saved_times(&path)),
            // Each build writes it.
            _ if path.ends_with(Bundle::COMPONENT) && author::has_sources(folder) => {}
            Some("js" | "yaml" | "rs" | "toml" | "wasm") => {
                times.insert(path.clone(), path.metadata().and_then(|it| it.modified()).ok());
            }
            _ => {}
        }
    }
    times
}

fn capability(name: &str) -> Result<Capability, value::Error> {
    Capability::deserialize(value::StrDeserializer::new(name))
}
