//! The `isotherm bundle` commands that manage a gateway's bundles.

use std::path::PathBuf;

use isotherm_bundles::{Capability, author};
use isotherm_node::api::{Packed, Request};
use serde::Deserialize;
use serde::de::value;

use super::Asking;
use crate::failure::Outcome;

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
    Update(Upload),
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
    asking: Asking,
}

#[derive(clap::Args)]
pub(crate) struct Selected {
    /// Its name, perhaps with @VERSION
    bundle: String,
    #[command(flatten)]
    asking: Asking,
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::Install(upload) => {
                upload.send(|packed, grants| Request::Install { packed, grants })
            }
            Self::Update(upload) => {
                upload.send(|packed, grants| Request::Update { packed, grants })
            }
            Self::List(asking) => asking.ask(&Request::Bundles),
            Self::Start(Selected { bundle, asking }) => asking.ask(&Request::Start { bundle }),
            Self::Stop(Selected { bundle, asking }) => asking.ask(&Request::Stop { bundle }),
            Self::Rollback(Selected { bundle, asking }) => {
                asking.ask(&Request::Rollback { bundle })
            }
            Self::Uninstall(Selected { bundle, asking }) => {
                asking.ask(&Request::Uninstall { bundle })
            }
        }
    }
}

impl Upload {
    fn send(self, request: fn(Packed, Vec<Capability>) -> Request) -> Outcome {
        let mut bundle = author::open_fresh(&self.path)?;
        // A folder has no place for a signature. A packed file speaks for itself.
        if let Some(key) = self.asking.reach.key()?.filter(|_| self.path.is_dir()) {
            bundle = bundle.signed(&key);
        }
        let packed = Packed(bundle.pack().into());
        self.asking.ask(&request(packed, self.grants))
    }
}

fn capability(name: &str) -> Result<Capability, value::Error> {
    Capability::deserialize(value::StrDeserializer::new(name))
}
