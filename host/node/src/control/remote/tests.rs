//! Two gateways whose clocks are far apart, which no end-to-end test can arrange.

use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use isotherm_bundles::SecretKey;
use isotherm_core::{Span, Time};

use super::Remote;
use crate::api::{Request, Status};
use crate::http::{Client, Server};
use crate::manifest::Manifest;
use crate::{Node, Options};

fn start(folder: &Path, yaml: &str, lead: Span) -> Node {
    let wall = Arc::new(move || Time::from(jiff::Timestamp::now()) + lead);
    Node::start_by(wall, Manifest::parse(yaml, folder).unwrap(), Options::new(folder)).unwrap()
}

#[test]
fn a_gateway_whose_clock_is_far_off_is_named_and_can_still_be_managed() {
    let (folder, key) = (tempfile::tempdir().unwrap(), SecretKey::generate().unwrap());
    let folder = folder.path();
    key.write(&folder.join("a.key"), &folder.join("a.pub")).unwrap();
    let barn = start(folder, "{node: barn, broker: {listen: '127.0.0.1:0'}}", Span::ZERO);
    let anywhere = ([127, 0, 0, 1], 0).into();
    let server = Server::start(anywhere, "token", barn.backend(), axum::Router::new()).unwrap();
    let client = Client::new(&format!("http://{}", server.address()).parse().unwrap(), "token");
    let client = Arc::new(client);
    let status =
        || serde_json::from_value::<Status>(client.call(&Request::Status).unwrap()).unwrap();
    let yaml = format!(
        "{{node: shed, data: shed, broker: '{}', uplink: {{node: barn}}, trust: [a.pub]}}",
        status().broker.url
    );
    let _shed = start(folder, &yaml, Span::from_secs(-400 * 86_400));

    let mut remote = Remote::new(client.clone(), "shed", Arc::new(key));
    let deadline = Instant::now() + Duration::from_secs(60);
    while let Err(problem) = remote.call(&Request::Status) {
        assert!(Instant::now() < deadline, "{problem}");
        std::thread::sleep(Duration::from_millis(20));
    }
    let add = Request::AddQuery { name: "log".into(), sql: "SELECT * FROM wind".into() };
    assert_eq!(remote.call(&add).unwrap()["message"], "added query `log`");
    let problems = status().problems.join("\n");
    assert!(
        problems.contains("the clock of \"shed\"") && problems.contains("behind"),
        "{problems}"
    );
}
