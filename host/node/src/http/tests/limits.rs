//! Each limit, just under and just over, and clients that stall.

use std::io::Read;
use std::time::Duration;

use bytes::Bytes;
use isotherm_bundles::Bundle;
use serde_json::Value;

use super::{Answer, Limits, Rig, TOKEN, bearer, head, usual, wait_until};
use crate::api::{Packed, ProblemKind, Request, Stream};
use crate::manifest::Manifest;

const SHORT: Duration = Duration::from_millis(100);

fn limited(change: impl FnOnce(&mut Limits)) -> Rig {
    let mut limits = Limits::default();
    change(&mut limits);
    Rig::with(limits, |request| Some(Ok(usual(request))))
}

#[test]
fn a_body_may_reach_its_limit_but_not_pass_it() {
    let install = |size| Request::Install { packed: Packed(vec![0; size].into()), grants: vec![] };
    let apply = |size| Request::Apply { manifest: "#".repeat(size), exact: false };
    let framing = r#"{"name":"","sql":""}"#.len();
    let add = |size| Request::AddQuery { name: String::new(), sql: "-".repeat(size - framing) };
    let rig = Rig::new();
    let cases: [(&dyn Fn(usize) -> Request, _); 3] =
        [(&install, Bundle::MAX_PACKED), (&apply, Manifest::MAX_BYTES), (&add, Limits::JSON_BYTES)];
    for (request, most) in cases {
        rig.client(TOKEN).call(&request(most)).unwrap();
        let problem = rig.client(TOKEN).call(&request(most + 1)).unwrap_err();
        assert!(problem.message.contains(&format!("larger than the {most} bytes")), "{problem}");
    }
}

#[test]
fn a_body_of_unstated_length_has_the_same_limit() {
    let size = Limits::JSON_BYTES + 1;
    let head = head("POST /api/v1/queries", &(bearer(TOKEN) + "Transfer-Encoding: chunked\r\n"));
    let rig = Rig::new();
    Answer::read(rig.connect(&format!("{head}{size:x}\r\n{}", " ".repeat(size)))).problem(413);
}

#[test]
fn a_body_that_stalls_is_given_up_and_the_next_upload_goes_ahead() {
    let rig = limited(|limits| limits.stall = SHORT);
    let head = head("POST /api/v1/bundles", &(bearer(TOKEN) + "Content-Length: 10\r\n"));
    Answer::read(rig.connect(&(head + "half"))).problem(408);
    assert_eq!(rig.ask("POST /api/v1/bundles", "whole").status, 201);
}

#[test]
fn connections_that_never_ask_lose_their_places_to_those_that_wait() {
    let rig = limited(|limits| (limits.connections, limits.head) = (2, SHORT * 5));
    let idlers = [rig.connect(""), rig.connect("GET /healthz HT")];
    assert_eq!(rig.ask("GET /healthz", "").status, 200);
    let mut closed = idlers.iter().map(|mut idler| {
        idler.set_nonblocking(true).unwrap();
        idler.read_to_end(&mut Vec::new()).is_ok()
    });
    assert!(closed.any(|closed| closed), "a third connection was served beside two others");
}

#[test]
fn a_gateway_that_never_answers_is_reported() {
    let rig = Rig::with(Limits { answer: SHORT, ..Limits::default() }, |_| None);
    assert!(rig.ask("GET /api/v1/status", "").problem(503).message.contains("not answered"));
}

#[test]
fn a_quiet_stream_shows_life_and_a_reader_who_goes_frees_its_place() {
    let rig = limited(|limits| (limits.streams, limits.quiet) = (1, SHORT / 10));
    let open = || rig.client(TOKEN).open(&Stream::Readings);
    let mut lines = open().unwrap();
    let (_, sender) = rig.last_opened();
    assert_eq!(lines.by_ref().take(3).collect::<Vec<_>>(), ["", "", ""]);
    assert_eq!(open().err().unwrap().kind, ProblemKind::Unavailable);
    drop(lines);
    wait_until(|| sender.is_closed() && open().is_ok());
}

#[test]
fn a_reader_who_stalls_is_dropped_and_holds_up_nobody() {
    let rig = limited(|limits| limits.stall = SHORT);
    let _stalled = rig.client(TOKEN).open(&Stream::Readings).unwrap();
    let (_, sender) = rig.last_opened();
    let lines = Bytes::from("{}\n".repeat(1 << 18));
    wait_until(|| {
        sender.try_send(lines.clone()).ok();
        assert_eq!(rig.ask("GET /healthz", "").status, 200);
        sender.is_closed()
    });
}

#[test]
fn large_answers_that_nobody_reads_are_bounded_and_hold_up_no_small_one() {
    let large = Value::from("x".repeat(24 << 20));
    let rig = Rig::with(Limits::default(), move |request| {
        Some(Ok(if *request == Request::Sensors { large.clone() } else { usual(request) }))
    });
    let mut stalled = rig.connect(&head("GET /api/v1/sensors", &bearer(TOKEN)));
    stalled.read_exact(&mut [0]).unwrap();
    assert!(rig.ask("GET /api/v1/sensors", "").problem(503).message.contains("do not read"));
    assert_eq!(
        ["/healthz", "/api/v1/status"].map(|it| rig.ask(&format!("GET {it}"), "").status),
        [200; 2]
    );
    drop(stalled);
    wait_until(|| rig.ask("GET /api/v1/sensors", "").status == 200);
}
