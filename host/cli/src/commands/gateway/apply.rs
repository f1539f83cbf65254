//! `isotherm apply`: gives a running gateway a new manifest.

use std::collections::BTreeMap;
use std::path::PathBuf;

use isotherm_node::api::Request;
use isotherm_node::manifest::Outline;
use isotherm_node::remote::Step;

use super::Asking;
use crate::commands::read_text;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Apply {
    /// The manifest, whose paths and secrets are looked up on the gateway. For several gateways,
    /// give one for each
    #[arg(required = true, value_name = "MANIFEST")]
    manifests: Vec<PathBuf>,
    #[command(flatten)]
    asking: Asking,
}

impl Apply {
    pub(crate) fn run(self) -> Outcome {
        match &self.manifests[..] {
            _ if self.asking.reach.is_several() => self.roll_out(),
            [path] => {
                let request = Request::Apply { manifest: read_text(path)? };
                self.asking.ask_about(&path.display().to_string(), &request)
            }
            _ => Err(Failure::input("a gateway has only one manifest")
                .with_help("with --all, each goes to the gateway that its `node` names")),
        }
    }

    /// Takes each manifest to the gateway that it names, in the order given.
    fn roll_out(&self) -> Outcome {
        let Asking { reach, target, .. } = &self.asking;
        let mut routes = reach.routes(target.client()?)?;
        let (mut steps, mut sources) = (Vec::new(), BTreeMap::new());
        for path in &self.manifests {
            let (manifest, source) = (read_text(path)?, path.display().to_string());
            let outline = Outline::parse(&manifest);
            let node = outline.map_err(|error| Failure::of_problem(&source, error.into()))?.node;
            let index = routes.iter().position(|(name, _)| *name == node).ok_or_else(|| {
                Failure::input(format!("{source} is for {node:?}, which is not among the gateways"))
                    .with_help("give one manifest for each; `isotherm node list` shows the site")
            })?;
            let (name, route) = routes.remove(index);
            sources.insert(name, source);
            steps.push(Step { node, route, request: Request::Apply { manifest } });
        }
        for (node, _) in routes {
            super::note(&format!("{node}: left as it is, since no manifest names it"));
        }
        self.asking.roll_out(steps, |node| sources[node].clone())
    }
}
