//! Posts to a server on loopback.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;

use super::super::over_the_web;
use super::*;

fn send(url: String) -> mpsc::Receiver<Outcome> {
    over_the_web(|| ())(Post { url, headers: Default::default(), body: String::new() })
}

#[test]
fn a_password_is_sent_decoded_and_a_pause_is_understood_in_seconds_and_as_a_date() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for (asked, seconds) in [("120", 120), ("Fri, 31 Dec 2100 23:59:59 GMT", 86_400)] {
        let outcome = send(format!("http://me:p%40ss%3A@{}/frost", listener.local_addr().unwrap()));
        let (mut stream, _) = listener.accept().unwrap();
        let head =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|it| !it.is_empty());
        let head = Vec::from_iter(head);
        assert_eq!(head[0], "POST /frost HTTP/1.1");
        assert!(head.contains(&"authorization: Basic bWU6cEBzczo=".to_owned()), "{head:?}");
        write!(stream, "HTTP/1.1 429 X\r\nretry-after: {asked}\r\ncontent-length: 4\r\n\r\nslow")
            .unwrap();
        let Answer { text, pause, .. } = outcome.recv().unwrap().unwrap();
        assert_eq!((&*text, pause), ("slow", Some(Duration::from_secs(seconds))));
    }
}

#[test]
fn a_failed_tls_handshake_is_reported_without_the_secret_part_of_the_url() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let outcome = send(format!("https://{}/secret-topic", listener.local_addr().unwrap()));
    let mut first_byte = [0];
    listener.accept().unwrap().0.read_exact(&mut first_byte).unwrap();
    assert_eq!(first_byte, [22], "a TLS handshake starts with this");
    assert!(!outcome.recv().unwrap().unwrap_err().contains("secret"));
}
