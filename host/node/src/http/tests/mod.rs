//! A real server on loopback, in front of a backend that gives the description's examples.

mod description;
mod limits;
mod metrics;
mod routes;

use std::io::{Read, Write};
use std::net::{Ipv4Addr, TcpStream};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use axum::Router;
use axum::routing::get;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::{BoxFuture, pending, ready};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::limits::Limits;
use super::{Admission, Client, Server};
use crate::api::{Backend, Lines, Problem, Reply, Request, Stream, Written, write};

const TOKEN: &str = "open-sesame";
const VIEWER: &str = "wall-screen";
const PATIENCE: Duration = Duration::from_secs(60);

type Script = Box<dyn Fn(&Request) -> Option<Reply> + Send + Sync>;

/// Answers as its script says, or never if that gives `None`.
struct Scripted {
    script: Script,
    asked: Mutex<Vec<Request>>,
    opened: Mutex<Vec<(Stream, mpsc::Sender<Bytes>)>>,
}

impl Backend for Scripted {
    fn call(&self, request: Request) -> BoxFuture<'static, Written> {
        let reply = (self.script)(&request);
        self.asked.lock().unwrap().push(request);
        reply.map_or(pending().boxed(), |reply| ready(reply.and_then(write)).boxed())
    }

    fn open(&self, stream: Stream) -> BoxFuture<'static, Result<Lines, Problem>> {
        let (sender, lines) = mpsc::channel(4);
        self.opened.lock().unwrap().push((stream, sender));
        ready(Ok(lines)).boxed()
    }
}

struct Rig {
    server: Server,
    backend: Arc<Scripted>,
}

impl Rig {
    fn new() -> Self {
        Self::with(Limits::default(), |request| Some(Ok(usual(request))))
    }

    fn with(
        limits: Limits,
        script: impl Fn(&Request) -> Option<Reply> + Send + Sync + 'static,
    ) -> Self {
        let (asked, opened) = Default::default();
        let backend = Arc::new(Scripted { script: Box::new(script), asked, opened });
        let extra = Router::new().route("/extra", get(async || "more"));
        let admission = Admission { viewers: vec![VIEWER.into()], ..TOKEN.into() };
        let router = super::routes::all(admission, backend.clone(), extra, limits);
        let server = Server::serve((Ipv4Addr::LOCALHOST, 0).into(), None, router, limits).unwrap();
        Self { server, backend }
    }

    fn client(&self, token: &str) -> Client {
        Client::new(&format!("http://{}", self.server.address()).parse().unwrap(), token)
    }

    /// A connection on which `text` has been sent.
    fn connect(&self, text: &str) -> TcpStream {
        let mut socket = TcpStream::connect(self.server.address()).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        socket.write_all(text.as_bytes()).unwrap();
        socket
    }

    /// Sends `line`, such as `GET /healthz`, with the token.
    fn ask(&self, line: &str, body: &str) -> Answer {
        let length = format!("Content-Length: {}\r\n", body.len());
        Answer::read(self.connect(&(head(line, &(bearer(TOKEN) + &length)) + body)))
    }

    fn ask_with(&self, line: &str, headers: &str) -> Answer {
        Answer::read(self.connect(&head(line, headers)))
    }

    fn last_opened(&self) -> (Stream, mpsc::Sender<Bytes>) {
        self.backend.opened.lock().unwrap().pop().unwrap()
    }
}

fn head(line: &str, headers: &str) -> String {
    format!("{line} HTTP/1.1\r\nHost: gateway\r\nConnection: close\r\n{headers}\r\n")
}

fn bearer(token: &str) -> String {
    format!("Authorization: Bearer {token}\r\n")
}

#[derive(Debug)]
struct Answer {
    status: u16,
    head: String,
    body: String,
}

impl Answer {
    fn read(mut socket: TcpStream) -> Self {
        let mut text = Vec::new();
        // A server that leaves part of a request unread ends with a reset.
        socket.read_to_end(&mut text).ok();
        let text = String::from_utf8(text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    #[track_caller]
    fn problem(&self, status: u16) -> Problem {
        assert_eq!(self.status, status, "{self:?}");
        assert!(self.head.contains("content-type: application/json"), "{self:?}");
        serde_json::from_str(&self.body).unwrap()
    }
}

fn usual(request: &Request) -> Value {
    let example = description::example_of;
    match request {
        Request::Status => example("Status"),
        Request::Site => example("Site"),
        Request::Queries => json!([example("Query")]),
        Request::Sensors | Request::Glance => json!([example("Sensor")]),
        _ => example("Done"),
    }
}

#[track_caller]
fn wait_until(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < PATIENCE, "it never happened");
        std::thread::sleep(Duration::from_millis(5));
    }
}
