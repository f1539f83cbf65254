//! The other end of the routes: a [`Request`] in, and its [`Reply`] out.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::ops::Range;
use std::time::Duration;

use axum::http::{self, Method, header};
use bytes::Bytes;
use isotherm_bundles::Capability;
use isotherm_core::Time;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::json;
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use url::{Url, form_urlencoded};

use super::limits::Limits;
use super::{BACKUP_TYPE, PREFIX, word};
use crate::api::{Imported, Packed, Problem, ProblemKind, Reply, Request, Stream};
use crate::history::packed::{self, Unpacker};
use crate::history::{Gaps, LineKind, Readings, Said, Wanted, broken, text};

const JSON_LINES: &str = "application/x-ndjson";
const YAML: &str = "application/yaml";
const BYTES: &str = "application/octet-stream";
const CONNECT: Duration = Duration::from_secs(10);
/// Of one reply, or one line of a stream.
const MAX_BYTES: u64 = 256 << 20;
/// Past this, a body waits to be asked for, so that a refusal is not lost to a broken pipe.
const EAGER_BYTES: usize = 16 << 10;
const SEGMENT: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');

/// A blocking client of one gateway.
pub struct Client {
    agent: ureq::Agent,
    /// Without a final slash.
    url: String,
    token: String,
}

/// A request as HTTP has it.
pub(super) struct Call {
    pub(super) method: Method,
    /// What follows the prefix.
    pub(super) path: String,
    pub(super) body: Option<(&'static str, Bytes)>,
}

impl Client {
    /// A stream that says nothing for this long, not even a blank line, is broken.
    pub const SILENCE: Duration = Duration::from_secs(30);

    /// For the gateway whose dashboard is at `url`. The token goes nowhere else: neither proxies
    /// nor redirects are followed.
    pub fn new(url: &Url, token: &str) -> Self {
        let config = ureq::Agent::config_builder()
            .proxy(None)
            .max_redirects(0)
            .http_status_as_error(false)
            .tls_config(if url.scheme() == "https" { tls() } else { TlsConfig::default() })
            .timeout_connect(Some(CONNECT))
            .timeout_await_100(Some(CONNECT));
        let url = url[..url::Position::AfterPath].trim_end_matches('/').to_owned();
        Self { agent: config.build().into(), url, token: token.to_owned() }
    }

    /// Asks, and waits for the answer.
    pub fn call(&self, request: &Request) -> Reply {
        let patience = Limits::default().answer + CONNECT;
        let body = self.send(Call::of(request), Some(patience))?;
        let json = self.whole(body)?;
        serde_json::from_slice(&json).map_err(|_| self.stranger("something other than JSON"))
    }

    /// Opens a stream, and gives its lines until it ends or breaks. Blank ones show it is alive.
    pub fn open(
        &self,
        stream: &Stream,
    ) -> Result<impl Iterator<Item = String> + Send + use<>, Problem> {
        let mut reader = self.download(Call::opening(stream), JSON_LINES)?;
        Ok(std::iter::from_fn(move || {
            let mut line = String::new();
            reader.by_ref().take(MAX_BYTES).read_line(&mut line).ok()?;
            (line.pop()? == '\n').then_some(line)
        }))
    }

    /// Past readings, as they come.
    pub fn readings(&self, wanted: &Wanted) -> Result<Box<dyn Readings>, Problem> {
        let mut asked = parameters(&wanted.times);
        asked.append_pair("format", "packed");
        asked.extend_pairs(wanted.sensors.iter().map(|it| ("sensor", it)));
        asked.extend_pairs(wanted.quantities.iter().map(|it| ("quantity", it)));
        asked.extend_pairs(wanted.used_by.iter().map(|it| ("used_by", it)));
        let path = format!("/history/readings?{}", asked.finish());
        Ok(Box::new(Unpacker::new(
            self.download(Call::bare(Method::GET, path), packed::MEDIA_TYPE)?,
        )?))
    }

    /// What a query said within `times`.
    pub fn said(
        &self,
        name: &str,
        times: Range<Time>,
        kind: LineKind,
    ) -> Result<Box<dyn Said>, Problem> {
        let what = if kind == LineKind::State { "states" } else { "results" };
        let path =
            within("history/queries", name, &format!("/{what}?{}", parameters(&times).finish()));
        self.lines(path)
    }

    /// What people did about alarms within `times`.
    pub fn actions(&self, times: Range<Time>) -> Result<Box<dyn Said>, Problem> {
        self.lines(format!("/history/actions?{}", parameters(&times).finish()))
    }

    fn lines(&self, path: String) -> Result<Box<dyn Said>, Problem> {
        let lines = self.download(Call::bare(Method::GET, path), JSON_LINES)?.lines();
        Ok(Box::new(Downloaded { lines, outcome: Ok(Gaps::new()) }))
    }

    /// Puts [packed] readings into the archive.
    pub fn import(&self, readings: Vec<u8>) -> Result<Imported, Problem> {
        let call = Call::bare(Method::POST, "/history/import".to_owned());
        let body = self.send(call.with(packed::MEDIA_TYPE, readings), None)?;
        serde_json::from_slice(&self.whole(body)?)
            .map_err(|_| self.stranger("something other than JSON"))
    }

    /// Writes a backup of the gateway.
    pub fn back_up(&self, with_archive: bool, out: &mut dyn Write) -> Result<(), Problem> {
        let call = Call::bare(Method::GET, format!("/backup?archive={with_archive}"));
        io::copy(&mut self.download(call, BACKUP_TYPE)?, out).map(drop).map_err(broken)
    }

    fn download(
        &self,
        call: Call,
        media_type: &str,
    ) -> Result<impl BufRead + Send + use<>, Problem> {
        let body = self.send(call, None)?;
        if body.mime_type() != Some(media_type) {
            return Err(self.stranger(&format!("something other than {media_type}")));
        }
        Ok(BufReader::new(body.into_reader()))
    }

    fn send(&self, call: Call, patience: Option<Duration>) -> Result<ureq::Body, Problem> {
        let mut request = http::Request::builder()
            .method(call.method)
            .uri(format!("{}{PREFIX}{}", self.url, call.path))
            .header(header::AUTHORIZATION, format!("Bearer {}", self.token));
        let (kind, body) = call.body.unzip();
        let body = body.unwrap_or_default();
        if let Some(kind) = kind {
            request = request.header(header::CONTENT_TYPE, kind);
        }
        if body.len() > EAGER_BYTES {
            request = request.header(header::EXPECT, "100-continue");
        }
        let request = request.body(&*body).map_err(|error| {
            Problem::new(ProblemKind::Invalid, format!("this cannot be sent over HTTP: {error}"))
        })?;
        let request = self.agent.configure_request(request).timeout_global(patience).build();
        let (head, body) = self.agent.run(request).map_err(|e| self.lost(e))?.into_parts();
        if head.status.is_success() {
            return Ok(body);
        }
        let problem = serde_json::from_slice(&self.whole(body)?);
        Err(problem.unwrap_or_else(|_| self.stranger(&head.status.to_string())))
    }

    fn whole(&self, body: ureq::Body) -> Result<Vec<u8>, Problem> {
        body.into_with_config().limit(MAX_BYTES).read_to_vec().map_err(|error| self.lost(error))
    }

    fn lost(&self, error: ureq::Error) -> Problem {
        let cause = match error {
            ureq::Error::Io(error) => error.to_string(),
            error => error.to_string(),
        };
        let help = match cause.contains("certificate") {
            true => {
                "use the name in its certificate, and put a private authority's in SSL_CERT_FILE"
            }
            false => "check that the gateway is running, and that its `http` is this address",
        };
        Problem::new(ProblemKind::Unavailable, format!("no answer from {}: {cause}", self.url))
            .with_help(help)
    }

    fn stranger(&self, answer: &str) -> Problem {
        Problem::new(ProblemKind::Failed, format!("{} answered with {answer}", self.url))
            .with_help("check that this is the address of a gateway")
    }
}

/// Trusts what this machine trusts, so that a gateway behind a site's own proxy can be reached.
fn tls() -> TlsConfig {
    let trusted = rustls_native_certs::load_native_certs().certs;
    let roots = trusted.iter().map(|root| Certificate::from_der(root).to_owned());
    TlsConfig::builder()
        .unversioned_rustls_crypto_provider(crate::mqtt::crypto())
        .root_certs(RootCerts::from(roots))
        .build()
}

impl Call {
    pub(super) fn of(request: &Request) -> Self {
        let get = |path| Self::bare(Method::GET, path);
        let post = |path| Self::bare(Method::POST, path);
        let delete = |path| Self::bare(Method::DELETE, path);
        match request {
            Request::Status => get("/status".to_owned()),
            Request::Site => get("/site".to_owned()),
            Request::Probations => get("/probations".to_owned()),
            Request::Forget { node } => delete(within("nodes", node, "")),
            Request::Relay { node, envelope } => {
                post(within("nodes", node, "/relay")).with(BYTES, envelope.0.clone())
            }
            Request::Sensors => get("/sensors".to_owned()),
            Request::Glance => get("/site/sensors".to_owned()),
            Request::Recent { sensor } => get(within("sensors", sensor, "/readings")),
            Request::Queries => get("/queries".to_owned()),
            Request::Explain { name } => get(within("queries", name, "")),
            Request::Results { name, after } => {
                let after = after.map(|after| format!("?after={after}")).unwrap_or_default();
                get(within("queries", name, "/results") + &after)
            }
            Request::AddQuery { name, sql } => {
                post("/queries".to_owned()).json(&json!({"name": name, "sql": sql}))
            }
            Request::EditQuery { name, sql } => {
                Self::bare(Method::PUT, within("queries", name, "")).json(&json!({"sql": sql}))
            }
            Request::ForgetSensor { sensor } => delete(within("sensors", sensor, "")),
            Request::RemoveQuery { name } => delete(within("queries", name, "")),
            Request::Swap { name, clauses, shadow } => post(within("queries", name, "/swap"))
                .json(&json!({"clauses": clauses, "shadow": shadow})),
            Request::Promote { name } => post(within("queries", name, "/promote")),
            Request::Cancel { name } => post(within("queries", name, "/cancel")),
            Request::Alarms => get("/alarms".to_owned()),
            Request::Acknowledge { name, keys, note } => {
                post(within("alarms", name, "/ack")).json(&json!({"keys": keys, "note": note}))
            }
            Request::Silence { name, condition, length, note } => post("/silences".to_owned())
                .json(&json!({"name": name, "where": condition, "for": length, "note": note})),
            Request::Unsilence { name, condition, note } => {
                let given = [("name", name), ("where", condition), ("note", note)];
                let given = given.into_iter().filter_map(|(key, it)| Some((key, it.as_ref()?)));
                delete(format!(
                    "/silences?{}",
                    form_urlencoded::Serializer::new(String::new()).extend_pairs(given).finish()
                ))
            }
            Request::TestOutputs { name } => post(within("queries", name, "/outputs/test")),
            Request::Bundles => get("/bundles".to_owned()),
            Request::Install { packed, grants } => Self::upload(Method::POST, packed, grants),
            Request::Update { packed, grants } => Self::upload(Method::PUT, packed, grants),
            Request::Start { bundle } => post(within("bundles", bundle, "/start")),
            Request::Stop { bundle } => post(within("bundles", bundle, "/stop")),
            Request::Rollback { bundle } => post(within("bundles", bundle, "/rollback")),
            Request::Uninstall { bundle } => delete(within("bundles", bundle, "")),
            Request::Manifest => get("/manifest".to_owned()),
            Request::Apply { manifest, exact } => {
                let path = if *exact { "/manifest/exact" } else { "/manifest" };
                Self::bare(Method::PUT, path.to_owned()).with(YAML, manifest.clone())
            }
            Request::Compare { manifest, exact } => {
                post(format!("/manifest/diff?exact={exact}")).with(YAML, manifest.clone())
            }
            Request::Pending => get("/pending".to_owned()),
            Request::Leave { change } => post("/pending".to_owned()).with(BYTES, change.0.clone()),
            Request::CancelPending { id } => delete(within("pending", id, "")),
        }
    }

    pub(super) fn opening(stream: &Stream) -> Self {
        let path = match stream {
            Stream::Results { name, restate } => {
                within("queries", name, &format!("/stream?restate={restate}"))
            }
            Stream::Readings => "/readings/stream".to_owned(),
        };
        Self::bare(Method::GET, path)
    }

    fn bare(method: Method, path: String) -> Self {
        Self { method, path, body: None }
    }

    fn with(self, kind: &'static str, body: impl Into<Bytes>) -> Self {
        Self { body: Some((kind, body.into())), ..self }
    }

    fn json(self, body: &serde_json::Value) -> Self {
        self.with("application/json", body.to_string())
    }

    fn upload(method: Method, packed: &Packed, grants: &[Capability]) -> Self {
        let grants: Vec<_> = grants.iter().map(word).collect();
        let path = format!("/bundles?grant={}", grants.join(","));
        Self::bare(method, path).with(BYTES, packed.0.clone())
    }
}

fn within(collection: &str, name: &str, rest: &str) -> String {
    format!("/{collection}/{}{rest}", utf8_percent_encode(name, SEGMENT))
}

fn parameters(times: &Range<Time>) -> form_urlencoded::Serializer<'static, String> {
    let mut parameters = form_urlencoded::Serializer::new(String::new());
    let ends = [("from", times.start), ("to", times.end)];
    let given = ends.into_iter().filter(|(_, time)| ![Time::MIN, Time::MAX].contains(time));
    parameters.extend_pairs(given.map(|(name, time)| (name, time.to_string())));
    parameters
}

/// Lines of JSON, of which the last may tell of gaps.
struct Downloaded<R> {
    lines: io::Lines<R>,
    outcome: Result<Gaps, Problem>,
}

impl<R: BufRead> Iterator for Downloaded<R> {
    type Item = String;

    fn next(&mut self) -> Option<String> {
        loop {
            let line =
                self.lines.next()?.map_err(|error| self.outcome = Err(broken(error))).ok()?;
            let Some(gap) = text::gap_in(&line) else { return Some(line) };
            self.outcome.as_mut().ok()?.push(gap);
        }
    }
}

impl<R: BufRead> Said for Downloaded<R> {
    fn finish(&mut self) -> Result<Gaps, Problem> {
        self.outcome.clone()
    }
}
