//! The way in to a running node: its HTTP server, and the file that leads commands there.

use std::io::{self, IsTerminal};
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use isotherm_node::api::Backend;
use isotherm_node::http::{self, Access, Admission, Published, Server};
use isotherm_node::manifest::{Identity, Manifest, Secret};

use super::target::token_from_environment;
use crate::failure::{Failure, Outcome};

/// What the manifest and the environment ask of the API.
#[derive(Clone, PartialEq)]
pub(super) struct Wanted {
    address: SocketAddr,
    token: Option<String>,
    viewers: Vec<String>,
    https: Option<Identity>,
}

impl Wanted {
    pub(super) fn by(Manifest { http, token, viewers, https, .. }: &Manifest) -> Outcome<Self> {
        let text = |secret: &Secret| secret.expose().to_owned();
        Ok(Self {
            address: *http,
            token: token_from_environment()?.or(token.as_ref().map(text)),
            viewers: viewers.iter().map(text).collect(),
            https: https.clone(),
        })
    }
}

pub(super) struct Door {
    folder: PathBuf,
    backend: Arc<dyn Backend>,
    open: Option<(Wanted, Published, Vec<Server>)>,
}

impl Door {
    pub(super) fn new(folder: PathBuf, backend: Arc<dyn Backend>) -> Self {
        Self { folder, backend, open: None }
    }

    pub(super) fn open(&mut self, wanted: Wanted) -> Outcome {
        self.open_at(wanted.address, wanted)
    }

    fn open_at(&mut self, address: SocketAddr, wanted: Wanted) -> Outcome {
        let stored = Access::read(&self.folder).map_err(Failure::other)?;
        let mut made = stored.and_then(|(access, _)| access.made_token);
        let token = match wanted.token.clone().or_else(|| made.clone()) {
            Some(token) => token,
            None => {
                let failed = |error| Failure::other(format!("cannot make a token: {error}"));
                made.insert(http::new_token().map_err(failed)?).clone()
            }
        };
        if wanted.viewers.contains(&token) {
            return Err(Failure::input(
                "one of `viewers` is the gateway's own token, which can change anything",
            )
            .with_help("give the viewer another"));
        }
        let start = |address, https| {
            let admission =
                Admission { token: token.clone(), viewers: wanted.viewers.clone(), https };
            Server::start(address, admission, self.backend.clone(), Default::default())
                .map_err(Failure::other)
        };
        let mut servers = vec![start(address, wanted.https.clone())?];
        let address = servers[0].address();
        let access = if wanted.https.is_some() {
            // The certificate is for a name that this machine's commands do not use.
            servers.push(start((Ipv4Addr::LOCALHOST, 0).into(), None)?);
            Access::new(servers[1].address(), token, made).with_https(address)
        } else {
            if !address.ip().is_loopback() {
                tracing::warn!("the API is open to the network, and its token travels unencrypted");
            }
            Access::new(address, token, made)
        };
        let published = access.publish(&self.folder).map_err(Failure::other)?;
        announce(&access, &self.folder);
        self.open = Some((wanted, published, servers));
        Ok(())
    }

    /// Closes first, since the new address may overlap the old. A port that was chosen stays.
    pub(super) fn change(&mut self, wanted: Wanted) -> Outcome {
        let closed = self.open.take_if(|(old, ..)| *old != wanted);
        let Some((old, chosen)) = closed.map(|(old, _, servers)| (old, servers[0].address()))
        else {
            return Ok(());
        };
        let address = if wanted.address == old.address { chosen } else { wanted.address };
        self.open_at(address, wanted).or_else(|failure| {
            tracing::error!("the API keeps its old address and token: {failure}");
            self.open_at(chosen, old)
        })
    }
}

/// Only a terminal is shown the token: a log is kept, and read by others.
fn announce(Access { url, https_url, token, .. }: &Access, folder: &Path) {
    let url = https_url.as_ref().unwrap_or(url);
    if io::stderr().is_terminal() {
        let token: String = url::form_urlencoded::byte_serialize(token.as_bytes()).collect();
        tracing::info!("the dashboard is at {url}/#token={token}");
    } else {
        let file = folder.join(Access::FILE);
        tracing::info!("the dashboard is at {url}/ and its token in {}", file.display());
    }
}
