//! A loopback server for webhooks.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use serde_json::Value;

use super::wait_for;

pub(crate) struct Receiver(TcpListener);

impl Receiver {
    pub(crate) fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub(crate) fn url(&self) -> String {
        format!("http://{}", self.0.local_addr().unwrap())
    }

    /// Answers a request with `status`, if there is one, and gives its path and its body.
    pub(crate) fn take(&self, status: &str) -> Option<(String, String)> {
        let (mut stream, _) = self.0.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        let mut reader = BufReader::new(&stream);
        let head = (&mut reader).lines().map(Result::unwrap).take_while(|line| !line.is_empty());
        let head = Vec::from_iter(head);
        let path = head[0].strip_prefix("POST ").unwrap().trim_end_matches(" HTTP/1.1").to_owned();
        let length = head.iter().find_map(|line| line.strip_prefix("content-length: "));
        let body = std::io::read_to_string(reader.take(length.unwrap().parse().unwrap()));
        write!(stream, "HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")
            .unwrap();
        Some((path, body.unwrap()))
    }

    /// Answers the next request with `status`, and gives its JSON.
    #[track_caller]
    pub(crate) fn answer(&self, status: &str) -> Value {
        serde_json::from_str(&wait_for("a webhook", || self.take(status)).1).unwrap()
    }
}
