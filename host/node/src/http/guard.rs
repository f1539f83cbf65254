//! What stands in front of the routes: the token, the time limit and the security headers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::PREFIX;
use crate::api::{Problem, ProblemKind};

const HEADERS: [(&str, &str); 7] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
         font-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
         frame-ancestors 'none'",
    ),
    ("cache-control", "no-store"),
    ("cross-origin-opener-policy", "same-origin"),
    ("cross-origin-resource-policy", "same-origin"),
    ("referrer-policy", "no-referrer"),
    ("x-content-type-options", "nosniff"),
    ("x-frame-options", "DENY"),
];

/// A token that cannot be guessed: 192 random bits, in hexadecimal.
pub fn new_token() -> io::Result<String> {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(hex::encode(bytes))
}

/// Goes by the path, not the route, so that nothing added under the prefix can miss it.
pub(super) async fn token(State(token): State<Arc<str>>, request: Request, next: Next) -> Response {
    if !request.uri().path().starts_with(PREFIX) {
        return next.run(request).await;
    }
    let message = match bearer(&request) {
        Some(given) if given.as_bytes().ct_eq(token.as_bytes()).into() => {
            return next.run(request).await;
        }
        Some(_) => "the token is not this gateway's",
        None => "the request has no `Authorization: Bearer TOKEN` header",
    };
    let help = "the token is in access.json, in the gateway's state folder";
    let problem = Problem::new(ProblemKind::Denied, message).with_help(help);
    ([(header::WWW_AUTHENTICATE, "Bearer")], problem).into_response()
}

fn bearer(request: &Request) -> Option<&str> {
    let value = request.headers().get(header::AUTHORIZATION)?.to_str().ok()?;
    let (scheme, token) = value.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim_start())
}

/// A stream has answered once its headers are out.
pub(super) async fn time(State(limit): State<Duration>, request: Request, next: Next) -> Response {
    tokio::time::timeout(limit, next.run(request)).await.unwrap_or_else(|_| {
        let message = format!("the gateway has not answered within {limit:?}");
        let help = "a change may yet be made, so look before asking again";
        Problem::new(ProblemKind::Unavailable, message).with_help(help).into_response()
    })
}

pub(super) async fn headers(mut response: Response) -> Response {
    for (name, value) in HEADERS {
        let header = response.headers_mut().entry(HeaderName::from_static(name));
        header.or_insert(HeaderValue::from_static(value));
    }
    response
}
