//! What all requests to other servers have in common.

use std::io::Read;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use isotherm_core::text::visible;
use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use percent_encoding::percent_decode_str;
use ureq::Agent;
use ureq::http::{HeaderMap, HeaderValue, Request, StatusCode, header};
use ureq::tls::TlsConfig;
use url::Url;

/// How much of an answer is read, for the message.
const MAX_ANSWER: u64 = 300;
/// The longest that a server is taken at its word, when it asks for a pause.
const MAX_PAUSE: Duration = Duration::from_secs(86_400);

/// A client that follows no redirect and uses no proxy, so that secrets go only where they are sent.
#[derive(Clone)]
pub(crate) struct Client(Agent);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Post {
    /// It may hold a login.
    pub(crate) url: String,
    pub(crate) headers: HeaderMap,
    pub(crate) body: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Answer {
    pub(crate) status: StatusCode,
    /// The start of its body, fit to be shown.
    pub(crate) text: String,
    /// What `Retry-After` asks for.
    pub(crate) pause: Option<Duration>,
}

impl Client {
    pub(crate) fn new(timeout: Duration) -> Self {
        let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crate::mqtt::crypto());
        let config = Agent::config_builder()
            .tls_config(tls.build())
            .timeout_global(Some(timeout))
            .http_status_as_error(false)
            .max_redirects(0)
            .proxy(None)
            .user_agent(concat!("isotherm/", env!("CARGO_PKG_VERSION")));
        Self(config.build().into())
    }

    /// An error says why no answer came, and holds nothing of the URL.
    pub(crate) fn post(&self, Post { url, mut headers, body }: Post) -> Result<Answer, String> {
        let mut url = Url::parse(&url).map_err(|error| error.to_string())?;
        if let Some(login) = take_login(&mut url) {
            headers.entry(header::AUTHORIZATION).or_insert(login);
        }
        let mut request = Request::post(url.as_str()).body(body).map_err(|it| it.to_string())?;
        *request.headers_mut() = headers;
        let (head, body) = self.0.run(request).map_err(|error| error.to_string())?.into_parts();
        let mut text = Vec::new();
        body.into_reader().take(MAX_ANSWER).read_to_end(&mut text).ok();
        Ok(Answer {
            status: head.status,
            text: visible(String::from_utf8_lossy(&text).trim()).into_owned(),
            pause: head.headers.get(header::RETRY_AFTER).and_then(pause),
        })
    }
}

impl Answer {
    /// Whether the server has only too much to do.
    pub(crate) fn is_busy(&self) -> bool {
        matches!(self.status, StatusCode::REQUEST_TIMEOUT | StatusCode::TOO_MANY_REQUESTS)
    }
}

/// Moves a URL's login to the value of `Authorization`, where it is not percent-encoded.
fn take_login(url: &mut Url) -> Option<HeaderValue> {
    let login = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok().filter(|()| login != ":")?;
    let login = BASE64_STANDARD.encode(Vec::from_iter(percent_decode_str(&login)));
    format!("Basic {login}").try_into().ok()
}

/// It is given in seconds, or as a date.
fn pause(retry_after: &HeaderValue) -> Option<Duration> {
    let text = retry_after.to_str().ok()?.trim();
    let until_date = || {
        let date = DateTimeParser::new().parse_timestamp(text).ok()?;
        date.duration_since(Timestamp::now()).try_into().ok()
    };
    text.parse().ok().map(Duration::from_secs).or_else(until_date).map(|it| it.min(MAX_PAUSE))
}

/// All that messages may say of a URL, since the rest may be a secret.
pub(crate) fn host(url: &str) -> String {
    Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
}
