//! Posts line protocol, and tells a bad batch from a bad moment.

use std::io::Read;
use std::time::Duration;

use isotherm_core::text::visible;
use ureq::Agent;
use ureq::http::{StatusCode, header};

use crate::manifest::Export;

const TIMEOUT: Duration = Duration::from_secs(60);
/// How much of an answer is read, for the message.
const MAX_ANSWER: u64 = 300;

/// Why a batch was not taken, in words for the user.
pub(super) enum Failure {
    /// The server, the network or the manifest may yet be mended.
    Passing(String),
    TooLarge(String),
    /// The server will never take all of it. It may have taken a part.
    Refused(String),
}

pub(super) struct Server {
    settings: Export,
    agent: Agent,
}

impl Server {
    pub(super) fn new(settings: Export) -> Self {
        Self { settings, agent: crate::web::agent(TIMEOUT) }
    }

    pub(super) fn write(&self, lines: &str) -> Result<(), Failure> {
        let answer @ (status, text) = &self.post(lines)?;
        let said = |fix| format!("the server answered {status} {}; {fix}", visible(text.trim()));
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
            StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS => {
                Failure::Passing(said("it is busy"))
            }
            _ if status.is_server_error() => Failure::Passing(said("see its log")),
            _ => Failure::Passing(said("check `url`, and that the database exists")),
        })
    }

    fn post(&self, lines: &str) -> Result<(StatusCode, String), Failure> {
        let Export { url, token, .. } = &self.settings;
        let mut request = self.agent.post(url.expose()).content_type("text/plain; charset=utf-8");
        if let Some(token) = token {
            request = request.header(header::AUTHORIZATION, format!("Token {}", token.expose()));
        }
        let mut answer = request.send(lines).map_err(|error| {
            Failure::Passing(format!("cannot post: {error}; check `url` and the network"))
        })?;
        let mut text = Vec::new();
        answer.body_mut().as_reader().take(MAX_ANSWER).read_to_end(&mut text).ok();
        Ok((answer.status(), String::from_utf8_lossy(&text).into_owned()))
    }
}
