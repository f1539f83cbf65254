//! What stands in front of the routes: the token, the time limit and the security headers.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::http::{HeaderName, HeaderValue, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::PREFIX;
use super::refusal::Refusal;
use crate::api::{Problem, ProblemKind};
use crate::manifest::Identity;

/// What a viewer may get, by the first word after the prefix. A new route is closed to viewers.
const FOR_VIEWERS: [&str; 10] = [
    "alarms",
    "bundles",
    "history",
    "openapi.json",
    "probations",
    "queries",
    "readings",
    "sensors",
    "site",
    "status",
];

/// Tells a page to leave out its controls.
const ROLE_OF_VIEWERS: (&str, &str) = ("isotherm-role", "viewer");

/// Who is let in, and over what.
#[derive(Clone, Default, PartialEq)]
pub struct Admission {
    /// The token that can do anything.
    pub token: String,
    /// Tokens that can only look.
    pub viewers: Vec<String>,
    /// None for plain HTTP.
    pub https: Option<Identity>,
}

impl From<&str> for Admission {
    fn from(token: &str) -> Self {
        Self { token: token.to_owned(), ..Self::default() }
    }
}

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
pub(super) async fn token(
    State(admission): State<Arc<Admission>>,
    request: Request,
    next: Next,
) -> Response {
    let Some(path) = request.uri().path().strip_prefix(PREFIX) else {
        return next.run(request).await;
    };
    let is_for_viewers = matches!(*request.method(), Method::GET | Method::HEAD)
        && path.split('/').nth(1).is_some_and(|word| FOR_VIEWERS.contains(&word));
    let is = |given: &str, token: &String| bool::from(given.as_bytes().ct_eq(token.as_bytes()));
    let message = match bearer(&request) {
        Some(given) if is(given, &admission.token) => return next.run(request).await,
        Some(given) if admission.viewers.iter().any(|viewer| is(given, viewer)) => {
            if is_for_viewers {
                return ([ROLE_OF_VIEWERS], next.run(request).await).into_response();
            }
            let message = "this token is a viewer's, which can only read sensors, queries, results and history";
            let problem =
                Problem::new(ProblemKind::Denied, message).with_help("use the gateway's own token");
            return Refusal(StatusCode::FORBIDDEN, problem).into_response();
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
