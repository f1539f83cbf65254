//! A stream as a response of JSON lines that does not end until its source does.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use tokio::sync::OwnedSemaphorePermit;
use tokio::time::timeout;

use crate::api::Lines;

/// Only a write finds out that a reader has gone, and only a read that the gateway has.
const KEEP_ALIVE: Bytes = Bytes::from_static(b"\n");

/// Holds `seat` for as long as the reader stays.
pub(super) fn respond(lines: Lines, quiet: Duration, seat: OwnedSemaphorePermit) -> Response {
    let rest = stream::unfold((lines, seat), move |(mut lines, seat)| async move {
        let next = timeout(quiet, lines.recv()).await.unwrap_or(Some(KEEP_ALIVE))?;
        Some((next, (lines, seat)))
    });
    let body = Body::from_stream(stream::iter([KEEP_ALIVE]).chain(rest).map(Ok::<_, Infallible>));
    // The second keeps nginx from holding lines back.
    let headers = [("content-type", "application/x-ndjson"), ("x-accel-buffering", "no")];
    (headers, body).into_response()
}
