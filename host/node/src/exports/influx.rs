//! Posts line protocol, and tells a bad batch from a bad moment.

use std::time::Duration;

use ureq::http::{HeaderMap, HeaderValue, StatusCode, header};

use crate::manifest::Export;
use crate::web::{Answer, Client, Post};

const TIMEOUT: Duration = Duration::from_secs(60);

/// Why a batch was not taken, in words for the user.
pub(super) enum Failure {
    /// The server, the network or the manifest may yet be mended.
    Passing(String),
    /// The server has asked for this pause.
    Busy(String, Duration),
    TooLarge(String),
    /// The server will never take all of it. It may have taken a part.
    Refused(String),
}

pub(super) struct Server {
    settings: Export,
    client: Client,
}

impl Server {
    pub(super) fn new(settings: Export) -> Self {
        Self { settings, client: Client::new(TIMEOUT) }
    }

    pub(super) fn write(&self, lines: &str) -> Result<(), Failure> {
        let answer @ Answer { status, text, pause } = &self.post(lines)?;
        let said = |fix| format!("the server answered {status} {text}; {fix}");
        Err(match *status {
            _ if status.is_success() => return Ok(()),
            StatusCode::PAYLOAD_TOO_LARGE => Failure::TooLarge(said("raise its limit")),
            // If it says the same to no lines at all, then the lines are not at fault.
            StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY
                if self.post("")? != *answer =>
            {
                Failure::Refused(said("the archive still has these readings"))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                Failure::Passing(said("check `token`"))
            }
            _ if answer.is_busy() || pause.is_some() => {
                Failure::Busy(said("it is busy"), pause.unwrap_or_default())
            }
            _ if status.is_server_error() => Failure::Passing(said("see its log")),
            _ => Failure::Passing(said("check `url`, and that the database exists")),
        })
    }

    fn post(&self, lines: &str) -> Result<Answer, Failure> {
        let Export { url, token, .. } = &self.settings;
        let mut headers = HeaderMap::new();
        headers.insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
        let token = token.as_ref().and_then(|it| format!("Token {}", it.expose()).try_into().ok());
        headers.extend(token.map(|token| (header::AUTHORIZATION, token)));
        let post = Post { url: url.expose().to_owned(), headers, body: lines.to_owned() };
        self.client.post(post).map_err(|error| {
            Failure::Passing(format!("cannot post: {error}; check `url` and the network"))
        })
    }
}
