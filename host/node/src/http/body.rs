//! Request bodies, read within a limit of size and of patience.

use std::time::Duration;

use axum::body::{Body, HttpBody};
use axum::http::StatusCode;
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::limits::Limits;
use super::refusal::Refusal;
use crate::api::{Problem, ProblemKind};

pub(super) async fn bytes(body: Body, most: usize, stall: Duration) -> Result<Vec<u8>, Refusal> {
    let too_large = || {
        let message = format!("the body is larger than the {most} bytes that this route takes");
        Refusal(StatusCode::PAYLOAD_TOO_LARGE, invalid(message))
    };
    let stalled = |_| {
        let message = format!("no more of the body came for {stall:?}");
        Refusal(StatusCode::REQUEST_TIMEOUT, Problem::new(ProblemKind::Unavailable, message))
    };
    let promised = usize::try_from(body.size_hint().lower()).ok().filter(|&size| size <= most);
    let mut whole = Vec::with_capacity(promised.ok_or_else(too_large)?);
    let mut parts = body.into_data_stream();
    while let Some(part) = timeout(stall, parts.next()).await.map_err(stalled)? {
        let part = part.map_err(|error| invalid(format!("the body broke off: {error}")))?;
        if whole.len() + part.len() > most {
            return Err(too_large());
        }
        whole.extend_from_slice(&part);
    }
    Ok(whole)
}

pub(super) async fn text(body: Body, most: usize, stall: Duration) -> Result<String, Refusal> {
    let text = String::from_utf8(bytes(body, most, stall).await?);
    Ok(text.map_err(|error| invalid(format!("the body is not UTF-8 text: {error}")))?)
}

/// Whatever its `Content-Type`, since `curl -d` calls everything a form.
pub(super) async fn json<T: DeserializeOwned>(body: Body, stall: Duration) -> Result<T, Refusal> {
    let text = text(body, Limits::JSON_BYTES, stall).await?;
    let wrong = |error| invalid(format!("the body is not the JSON that this route takes: {error}"));
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(wrong)?)
}

fn invalid(message: String) -> Problem {
    Problem::new(ProblemKind::Invalid, message)
}
