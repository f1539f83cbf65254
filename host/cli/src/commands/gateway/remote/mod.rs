//! `--node` and `--all`: reaches other gateways through the one that a command talks to.

mod meter;
mod report;
mod watch;

use std::path::PathBuf;
use std::sync::Arc;

use isotherm_bundles::SecretKey;
use isotherm_core::query::suggest;
use isotherm_node::api::{NodeView, Request, Site};
use isotherm_node::http::Client;
use isotherm_node::remote::{Remote, Route};

use self::meter::Meter;
pub(super) use self::report::Report;
pub(super) use self::watch::watch;
use super::render;
use crate::failure::{Failure, Outcome};

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Reaching other gateways through that one")]
pub(super) struct Reach {
    /// The gateway that this is meant for; repeat it for several
    #[arg(long = "node", value_name = "NAME")]
    nodes: Vec<String>,
    /// Every gateway of the site. A change goes to one first, and on only if it passes probation
    #[arg(long, conflicts_with = "nodes")]
    all: bool,
    /// A secret key that they trust, from `isotherm key new`
    #[arg(long, env = "ISOTHERM_KEY", hide_env_values = true, value_name = "FILE")]
    key: Option<PathBuf>,
}

impl Reach {
    /// This, meant for `nodes` unless it names some gateways itself.
    pub(super) fn or(self, nodes: Vec<String>) -> Self {
        if self.is_given() { self } else { Self { nodes, ..self } }
    }

    /// Whether any gateway is named.
    pub(super) fn is_given(&self) -> bool {
        self.all || !self.nodes.is_empty()
    }

    /// Whether some gateways are named, and not this one.
    pub(super) fn leaves_out(&self, node: &str) -> bool {
        !self.nodes.is_empty() && self.nodes.iter().all(|name| name != node)
    }

    /// Whether answers have to say whose they are.
    pub(super) fn is_several(&self) -> bool {
        self.all || self.nodes.len() > 1
    }

    /// Whether gateways were chosen without regard to what they have.
    pub(super) fn is_all(&self) -> bool {
        self.all
    }

    /// The key, if there is one and any use for it.
    pub(super) fn key(&self) -> Outcome<Option<SecretKey>> {
        let Some(path) = self.key.as_ref().filter(|_| self.is_given()) else { return Ok(None) };
        // A key given in place of its path must not end up in an error message.
        match path.to_string_lossy().trim().parse() {
            Ok(key) => Ok(Some(key)),
            Err(_) => Ok(Some(SecretKey::read(path)?)),
        }
    }

    /// The gateways meant, in the order given. Under `--all`, the one that `client` talks to is
    /// last, since the others are reached through it.
    pub(super) fn routes(&self, client: Client) -> Outcome<Vec<(String, Route)>> {
        let Site { node: near, nodes, .. } = render::view(client.call(&Request::Site)?)?;
        let mut names = Vec::new();
        for name in &self.nodes {
            check_known(name, &nodes)?;
            names.extend((!names.contains(name)).then(|| name.clone()));
        }
        if self.all {
            names.extend(nodes.into_iter().map(|node| node.name).filter(|name| *name != near));
            names.push(near.clone());
        }
        let (client, key) = (Arc::new(client), self.key()?.map(Arc::new));
        let route = |name: String| match &key {
            _ if name == near => Ok((name, Route::Near(client.clone()))),
            Some(key) => {
                let mut meter = Meter::new(&name);
                let remote = Remote::new(client.clone(), &name, key.clone());
                Ok((name, Route::Far(remote.observed(move |it| meter.show(it)))))
            }
            None => Err(Failure::input(format!("a command for `{name}` has to be signed"))
                .with_help("give --key FILE or set ISOTHERM_KEY, with a key that it trusts")),
        };
        names.into_iter().map(route).collect()
    }
}

/// A slip in one name should not be found only after other gateways have been changed.
fn check_known(name: &str, nodes: &[NodeView]) -> Outcome {
    if nodes.iter().any(|node| node.name == name) {
        return Ok(());
    }
    let help = match suggest(name, nodes.iter().map(|node| &node.name)) {
        Some(near) => format!("did you mean `{near}`?"),
        None => "`isotherm node list` shows those that have joined".to_owned(),
    };
    Err(Failure::input(format!("no gateway of this site is called {name:?}")).with_help(help))
}
