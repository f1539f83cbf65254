//! Opens the dashboard on something that is not a gateway: the demo, or a replay.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use isotherm_demo::Routes;
use isotherm_node::api::Backend;
use isotherm_node::http::{self, Access, Server};

use super::gateway::{note, token_from_environment};
use crate::failure::{Failure, Outcome};

const USUAL_PORT: u16 = 8080;

/// Reads `--http`, where a port alone means loopback.
pub(super) fn address(text: &str) -> Result<SocketAddr, &'static str> {
    let port = text.strip_prefix("localhost:").unwrap_or(text);
    (port.parse().map(loopback).or_else(|_| text.parse()))
        .map_err(|_| "write an address like 127.0.0.1:8080, or a port alone")
}

pub(super) fn loopback(port: u16) -> SocketAddr {
    (Ipv4Addr::LOCALHOST, port).into()
}

/// Serves until the [`Server`] is dropped.
pub(super) fn serve(
    wanted: Option<SocketAddr>,
    backend: &Arc<dyn Backend>,
    routes: &Routes,
) -> Outcome<(Server, Access)> {
    let failed = |error| Failure::other(format!("cannot make a token: {error}"));
    let token = token_from_environment()?.map_or_else(http::new_token, Ok).map_err(failed)?;
    let start = |address| Server::start(address, &*token, backend.clone(), routes.clone());
    let server = match wanted {
        Some(address) => start(address),
        None => start(loopback(USUAL_PORT)).or_else(|_| start(loopback(0))),
    };
    let server = server.map_err(Failure::other)?;
    if !server.address().ip().is_loopback() {
        note("warning: the dashboard is open to the network, and its token travels unencrypted");
    }
    let access = Access::new(server.address(), token, None);
    Ok((server, access))
}

/// The address that signs a browser in.
pub(super) fn link(Access { url, token, .. }: &Access) -> String {
    let token: String = url::form_urlencoded::byte_serialize(token.as_bytes()).collect();
    format!("{url}/#token={}", token.replace('+', "%20"))
}
