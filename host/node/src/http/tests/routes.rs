//! What goes in by the client comes out at the backend, and what is wrong is refused.

use bytes::Bytes;
use isotherm_bundles::Capability;
use isotherm_core::Span;
use serde_json::json;

use super::{Limits, Rig, TOKEN, VIEWER, bearer, usual};
use crate::api::{Packed, Problem, ProblemKind, Request, Stream};
use crate::http::{Access, AccessError, Server, new_token};

#[test]
fn every_request_reaches_the_backend_as_it_was_made() {
    let odd = || "a/b ?#%2F+é\n@1.2".to_owned();
    let packed = || Packed((0..=255).cycle().take(100_000).collect());
    let requests = [
        Request::Status,
        Request::Sensors,
        Request::Glance,
        Request::Recent { sensor: odd() },
        Request::Site,
        Request::Probations,
        Request::Forget { node: odd() },
        Request::Relay { node: odd(), envelope: packed() },
        Request::Queries,
        Request::Explain { name: odd() },
        Request::Results { name: odd(), after: None },
        Request::Results { name: odd(), after: Some(u64::MAX) },
        Request::AddQuery { name: odd(), sql: odd() },
        Request::EditQuery { name: odd(), sql: odd() },
        Request::ForgetSensor { sensor: odd() },
        Request::RemoveQuery { name: odd() },
        Request::Swap { name: odd(), clauses: odd(), shadow: true },
        Request::Promote { name: odd() },
        Request::Cancel { name: odd() },
        Request::Alarms,
        Request::Acknowledge { name: odd(), keys: vec![odd(), odd()], note: Some(odd()) },
        Request::Silence { name: None, condition: Some(odd()), length: Span::DAY, note: None },
        Request::Unsilence { name: Some(odd()), condition: Some(odd()), note: Some(odd()) },
        Request::Unsilence { name: None, condition: None, note: None },
        Request::TestOutputs { name: odd() },
        Request::Bundles,
        Request::Install { packed: packed(), grants: vec![Capability::I2c, Capability::W1] },
        Request::Update { packed: packed(), grants: Vec::new() },
        Request::Start { bundle: odd() },
        Request::Stop { bundle: odd() },
        Request::Rollback { bundle: odd() },
        Request::Uninstall { bundle: odd() },
        Request::Apply { manifest: odd(), exact: false },
        Request::Apply { manifest: odd(), exact: true },
        Request::Compare { manifest: odd(), exact: true },
        Request::Manifest,
        Request::Pending,
        Request::Leave { change: packed() },
        Request::CancelPending { id: odd() },
    ];
    let rig = Rig::new();
    for request in &requests {
        assert_eq!(rig.client(TOKEN).call(request), Ok(usual(request)), "{request:?}");
    }
    assert_eq!(*rig.backend.asked.lock().unwrap(), requests);

    for request in &requests {
        let is_private =
            matches!(request, Request::Manifest | Request::Compare { .. } | Request::Pending);
        let refusal = rig.client(VIEWER).call(request).err().map(|problem| problem.kind);
        let expected = (is_private || !request.is_read_only()).then_some(ProblemKind::Denied);
        assert_eq!(refusal, expected, "{request:?}");
    }
    for line in ["GET /api/v1/backup", "POST /api/v1/history/import", "GET /api/v1/extra"] {
        rig.ask_with(line, &bearer(VIEWER)).problem(403);
    }
}

#[test]
fn a_problem_comes_back_whole_under_a_fitting_status() {
    use ProblemKind::*;
    let kinds = [Invalid, Denied, NotFound, Conflict, Failed, Unavailable];
    for (kind, status) in kinds.into_iter().zip([400, 401, 404, 409, 500, 503]) {
        let problem = move || Problem::new(kind, "no").with_help("try this");
        let rig = Rig::with(Limits::default(), move |_| Some(Err(problem())));
        assert_eq!(rig.ask("GET /api/v1/status", "").problem(status), problem());
        assert_eq!(rig.client(TOKEN).call(&Request::Status), Err(problem()));
    }
}

#[test]
fn nothing_under_the_prefix_answers_without_the_very_token() {
    let rig = Rig::new();
    let basic = format!("Authorization: Basic {TOKEN}\r\n");
    let wrong = [String::new(), bearer(""), bearer("open"), bearer("open-sesamee"), basic];
    for headers in wrong {
        for path in ["status", "extra", "readings/stream", "nowhere", "status?token=open-sesame"] {
            let answer = rig.ask_with(&format!("GET /api/v1/{path}"), &headers);
            assert_eq!(answer.problem(401).kind, ProblemKind::Denied);
            assert!(answer.head.contains("www-authenticate: Bearer"));
        }
    }
    assert_eq!(*rig.backend.asked.lock().unwrap(), []);
    let any_case = format!("authorization: bearer {TOKEN}\r\n");
    assert_eq!(rig.ask_with("GET /api/v1/extra", &any_case).body, "more");
}

#[test]
fn a_large_upload_with_a_wrong_token_is_told_why() {
    let upload = Request::Install { packed: Packed(vec![0; 8 << 20].into()), grants: Vec::new() };
    assert_eq!(Rig::new().client("wrong").call(&upload).unwrap_err().kind, ProblemKind::Denied);
}

#[test]
fn a_malformed_request_gets_a_problem_that_names_the_cause() {
    let rig = Rig::new();
    for (line, body, status, cause) in [
        ("POST /api/v1/queries", "", 400, "EOF"),
        ("POST /api/v1/queries", r#"{"name": "a"}"#, 400, "missing field `sql`"),
        ("POST /api/v1/queries/a/swap", r#"{"clauses": "", "shadwo": true}"#, 400, "`shadwo`"),
        ("GET /api/v1/queries/a/results?after=soon", "", 400, "after"),
        ("GET /api/v1/queries/%ff", "", 400, "UTF-8"),
        ("POST /api/v1/bundles?grant=i2c,root", "", 400, "`root`"),
        ("GET /api/v1/nowhere", "", 404, "GET /api/v1/nowhere"),
        ("GET /nowhere/at/all", "", 404, "GET /nowhere/at/all"),
        ("DELETE /api/v1/status", "", 405, "DELETE /api/v1/status"),
    ] {
        let problem = rig.ask(line, body).problem(status);
        assert!(problem.message.contains(cause), "{line}: {problem}");
    }
    assert_eq!(*rig.backend.asked.lock().unwrap(), []);
}

#[test]
fn every_answer_carries_the_security_headers() {
    let rig = Rig::new();
    for path in ["/", "/healthz", "/api/v1/status", "/nowhere"] {
        let head = rig.ask_with(&format!("GET {path}"), "").head;
        assert!(head.contains("content-security-policy: default-src 'none';"), "{head}");
        assert!(head.contains("x-content-type-options: nosniff") && !head.contains("unsafe"));
    }
}

#[test]
fn health_is_ok_only_when_the_gateway_is_ready() {
    for (ready, status) in [(true, 200), (false, 503)] {
        let rig = Rig::with(Limits::default(), move |request| {
            let mut view = usual(request);
            view["ready"] = json!(ready);
            Some(Ok(view))
        });
        assert_eq!(rig.ask_with("GET /healthz", "").status, status);
    }
}

#[test]
fn a_stream_gives_whole_lines_and_ends_with_its_source() {
    let rig = Rig::new();
    for stream in [Stream::Readings, Stream::Results { name: "a b".to_owned(), restate: true }] {
        let lines = rig.client(TOKEN).open(&stream).unwrap();
        let (opened, sender) = rig.last_opened();
        assert_eq!(opened, stream);
        sender.blocking_send(Bytes::from("{\"a\":1}\n{\"a\":2}\n{\"cut")).unwrap();
        drop(sender);
        let lines: Vec<_> = lines.filter(|line| !line.is_empty()).collect();
        assert_eq!(lines, [r#"{"a":1}"#, r#"{"a":2}"#]);
    }
}

#[test]
fn a_port_serves_one_server_until_that_is_dropped() {
    let Rig { server, backend } = Rig::new();
    let address = server.address();
    let again = || Server::start(address, TOKEN, backend.clone(), axum::Router::new());
    assert!(again().unwrap_err().to_string().ends_with("choose another port"));
    drop(server);
    super::wait_until(|| again().is_ok());
}

#[test]
fn the_access_file_is_private_and_tells_whether_its_gateway_runs() {
    use std::os::unix::fs::PermissionsExt;
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), folder.path().join(Access::FILE));
    assert!(Access::read(folder).unwrap().is_none());

    let access = Access::new(([0, 0, 0, 0], 80).into(), new_token().unwrap(), None);
    assert_eq!(access.url, "http://127.0.0.1:80");
    assert_ne!(access.token, new_token().unwrap());
    for _ in 0..2 {
        let published = access.publish(folder).unwrap();
        assert!(Access::read(folder).unwrap() == Some((access.clone(), true)));
        drop(published);
        super::wait_until(|| Access::read(folder).unwrap() == Some((access.clone(), false)));
    }
    assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);

    std::fs::write(&path, r#"{"version": 2}"#).unwrap();
    assert!(matches!(Access::read(folder), Err(AccessError::Later(_))));
    std::fs::write(&path, r#"{"version": 1, "url": "", "token": ""}"#).unwrap();
    assert!(matches!(Access::read(folder), Err(AccessError::Damaged(_))));
}
