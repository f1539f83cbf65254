//! The past over HTTP.

use std::fs;
use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use super::{FROST, PLACES, objects, values, with_the_night};
use crate::binary::Run;
use crate::gateway::harness::{Node, Rig, column, wait_until};

/// The status code and the body.
fn ask(node: &Node, path: &str, parameters: &[(&str, &str)], body: Option<&str>) -> (u16, String) {
    let access = node.access();
    let agent =
        ureq::Agent::config_builder().proxy(None).http_status_as_error(false).build().new_agent();
    let url =
        url::Url::parse_with_params(&format!("{}/api/v1/history/{path}", access.url), parameters)
            .unwrap();
    let token = format!("Bearer {}", access.token);
    let response = match body {
        Some(body) => agent.post(url.as_str()).header("authorization", token).send(body),
        None => agent.get(url.as_str()).header("authorization", token).call(),
    };
    let mut response = response.unwrap();
    (response.status().as_u16(), response.body_mut().read_to_string().unwrap())
}

#[track_caller]
fn get(node: &Node, path: &str, parameters: &[(&str, &str)]) -> String {
    let (status, body) = ask(node, path, parameters, None);
    assert_eq!(status, 200, "{body}");
    body
}

#[test]
fn the_routes_give_what_the_commands_do() {
    let rig = with_the_night("queries: {log: SELECT * FROM temperature WINDOW 1 h}");
    rig.feed(&[("a", 20.0)]);
    rig.reaches("log", "active");
    for format in ["jsonl", "csv"] {
        let printed = |args: &[&str]| rig.node.cli(args).args(["--format", format]).ok();
        let fetched = |path, more: &[(&str, &str)]| {
            get(&rig.node, path, &[&[("format", format)], more].concat())
        };
        assert_eq!(fetched("readings", &[]), printed(&["history"]));
        assert_eq!(fetched("query", &[("sql", FROST)]), printed(&["history", "--query", FROST]));
        assert_eq!(fetched("queries/log/results", &[]), printed(&["query", "results", "log"]));
        assert_eq!(
            fetched("queries/log/states", &[]),
            printed(&["query", "results", "log", "--states"])
        );
    }
    let some = [("sensor", "a"), ("sensor", "=c"), ("quantity", "wind"), ("to", "1736812800000")];
    assert_eq!(column(&objects(&get(&rig.node, "readings", &some)), "value"), [0.1, 3.0, 2.0]);
    assert_eq!(
        get(&rig.node, "sensors", &[("format", "csv"), ("to", "2025-02-01")]),
        PLACES.replace('"', "")
    );

    for (path, parameter, status, says) in [
        ("readings", ("form", "1h"), 400, "it takes `from`"),
        ("readings", ("timezone", "Paris"), 400, "like Europe/Paris"),
        ("series", ("points", "0"), 400, "from 1 to"),
        ("series", ("points", "250000"), 400, "fewer `points`"),
        ("query", ("sql", "SELECT * FROM wnid"), 400, "did you mean `wind`"),
        ("queries/lag/results", ("format", "csv"), 404, "did you mean `log`"),
    ] {
        let answer = ask(&rig.node, path, &[parameter], None);
        assert!(answer.0 == status && answer.1.contains(says), "{answer:?}");
    }
}

#[test]
fn a_thinned_series_has_each_stretch_s_low_and_high() {
    let rig = with_the_night("");
    let asked = [
        ("sensor", "b"),
        ("points", "2"),
        ("from", "2025-01-13T22:00"),
        ("to", "2025-01-14T02:00"),
    ];
    assert_eq!(
        get(&rig.node, "series", &[&asked[..], &[("format", "csv")]].concat()),
        "time,sensor,quantity,low,high,mean,count\n\
         2025-01-13T22:00:00Z,b,temperature,-5,1.25,-1.875,2\n\
         2025-01-14T00:00:00Z,b,temperature,0.5,0.5,0.5,1\n"
    );
}

#[test]
fn what_one_gateway_gives_as_json_lines_another_imports() {
    let (old, new) = (with_the_night(""), Rig::start(""));
    let lines = get(&old.node, "sensors", &[]) + &get(&old.node, "readings", &[]);
    let refused = ask(&new.node, "import", &[], Some(&format!("{lines}{{}}")));
    assert!(refused.0 == 400 && refused.1.contains("line 16"), "{refused:?}");
    let (_, counts) = ask(&new.node, "import", &[], Some(&lines));
    assert_eq!(objects(&counts)[0]["added"], json!(12));
    assert_eq!(get(&new.node, "sensors", &[]) + &get(&new.node, "readings", &[]), lines);
}

#[test]
fn only_four_scans_run_at_once_none_holds_up_a_live_query_and_each_stops_when_its_client_goes() {
    let rig = with_the_night("queries: {log: SELECT * FROM temperature}");
    // Long names make more text than sockets and queues hold.
    let rows =
        String::from_iter((0..60_000).map(|second| format!("{},1\n", 1_700_000_000 + second)));
    fs::write(rig.node.path("long.csv"), format!("time,{}\n{rows}", "s".repeat(250))).unwrap();
    rig.node.cli(&["import", "long.csv", "--quantity", &"q".repeat(250)]).ok();
    let access = rig.node.access();
    let stalled = [(); 4].map(|()| {
        let mut socket = TcpStream::connect(access.url.trim_start_matches("http://")).unwrap();
        let token = &access.token;
        write!(
            socket,
            "GET /api/v1/history/readings HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n"
        )
        .unwrap();
        socket.read_exact(&mut [0; 12]).unwrap();
        socket
    });
    rig.feed(&[("a", 20.0)]);
    rig.results("log", 1);
    let refused = ask(&rig.node, "sensors", &[], None);
    assert!(refused.0 == 503 && refused.1.contains("4 requests"), "{refused:?}");
    drop(stalled);
    wait_until("a seat", || ask(&rig.node, "sensors", &[], None).0 == 200);
    assert_eq!(values(&rig.node, &["--from", "-1h"]), [20.0]);
}
