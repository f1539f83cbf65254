//! The token, how commands find their gateway, and what a service manager is told.

use std::fs;
use std::io::ErrorKind;
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use rustix::process::Signal;

use super::harness::{Node, Rig, wait_for};
use super::{LOG, manifest};
use crate::binary::Run;

/// The status code and the body, with no token.
fn get(node: &Node, path: &str) -> (u16, String) {
    let config = ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build();
    let mut answer = config.new_agent().get(node.access().url + path).call().unwrap();
    (answer.status().as_u16(), answer.body_mut().read_to_string().unwrap())
}

#[test]
fn the_api_needs_the_token_and_health_and_metrics_do_not() {
    let mut rig = Rig::prepare(&manifest(&[("log", LOG)], ""));
    rig.broker.stop();
    rig.node.launch(&[]);
    assert_eq!(get(&rig.node, "/healthz").0, 503);
    rig.broker.start();
    wait_for("health", || (get(&rig.node, "/healthz").0 == 200).then_some(()));

    assert_eq!(get(&rig.node, "/api/v1/status").0, 401);
    let said = rig.node.cli(&["query", "remove", "log"]).env("ISOTHERM_TOKEN", "guess").refused();
    assert!(said.contains("token"), "{said}");

    rig.feed(&[("a", 21.5)]);
    let gauge = "isotherm_sensor_value{sensor=\"a\",quantity=\"temperature\"} 21.5\n";
    let (_, metrics) = get(&rig.node, "/metrics");
    assert!(metrics.contains("isotherm_query_results_total{query=\"log\"} 1\n"), "{metrics}");
    assert!(!metrics.contains(gauge));
    rig.node.reload(&manifest(&[], "metrics: {sensor_values: true}"));
    assert!(get(&rig.node, "/metrics").1.contains(gauge));
}

#[test]
fn the_token_is_the_environments_or_the_manifests_or_made_once_and_never_logged() {
    let mut rig = Rig::start("");
    let made = rig.node.access().token;
    let mode = rig.node.path("state/access.json").metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    assert!(made.len() >= 32 && !rig.node.process().stderr().contains(&made));

    rig.node.reload("token: written");
    assert_eq!(rig.node.access().token, "written");
    rig.node.cli(&["status"]).env("ISOTHERM_TOKEN", &made).refused();
    rig.node.cli(&["status"]).ok();
    rig.node.stop();
    rig.node.launch(&[("ISOTHERM_TOKEN", "set")]);
    rig.node.cli(&["status"]).env("ISOTHERM_TOKEN", "set").ok();
    rig.node.kill();
    rig.node.write("node.yaml", "");
    rig.node.start();
    assert_eq!(rig.node.access().token, made);
}

#[test]
fn commands_find_the_gateway_by_its_folder_its_manifest_or_its_address() {
    let mut rig = Rig::prepare("data: elsewhere");
    fs::create_dir(rig.node.path("empty")).unwrap();
    std::os::unix::fs::symlink("elsewhere", rig.node.path("state")).unwrap();
    rig.node.start();
    let access = rig.node.access();
    rig.node.cli(&["status"]).env_remove("ISOTHERM_DATA").ok();
    fs::remove_file(rig.node.path("state")).unwrap();
    rig.node.cli(&["status"]).env_remove("ISOTHERM_DATA").ok();

    let status = |folder| rig.node.cli(&["status", "--data", folder]);
    status("elsewhere").args(["--url", &access.url.replace("http://127.0.0.1", "localhost")]).ok();
    status("empty").env("ISOTHERM_URL", &access.url).env("ISOTHERM_TOKEN", &access.token).ok();
    let lost = status("empty").run();
    assert!(lost.code == Some(1) && lost.stderr.contains("no gateway in empty"), "{lost:?}");
    assert!(status("empty").args(["--url", "http://[oops"]).refused().contains("address"));
}

#[test]
fn a_folders_token_goes_to_no_other_address_nor_to_whoever_has_the_port_next() {
    let mut rig = Rig::start("");
    let assert_unasked = |stranger: TcpListener| {
        stranger.set_nonblocking(true).unwrap();
        assert_eq!(stranger.accept().unwrap_err().kind(), ErrorKind::WouldBlock);
    };
    let stranger = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", stranger.local_addr().unwrap());
    assert!(rig.node.cli(&["status", "--url", &url]).refused().contains("ISOTHERM_TOKEN"));
    rig.node
        .cli(&["status"])
        .env("ALL_PROXY", &url)
        .env_remove("NO_PROXY")
        .env_remove("no_proxy")
        .ok();
    assert_unasked(stranger);

    let url = rig.node.access().url;
    rig.node.kill();
    let heir = wait_for("the port", || TcpListener::bind(url.trim_start_matches("http://")).ok());
    for args in [&["status"][..], &["status", "--url", &url]] {
        let ran = rig.node.cli(args).run();
        assert!(ran.code == Some(1) && ran.stderr.contains("is not running"), "{ran:?}");
    }
    assert_unasked(heir);
}

#[test]
fn a_port_that_is_taken_stops_a_start_but_not_a_running_gateway() {
    let mut rig = Rig::start("");
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let path = rig.node.path("node.yaml");
    let yaml = fs::read_to_string(&path).unwrap();
    fs::write(&path, yaml.replace("127.0.0.1:0", &taken.local_addr().unwrap().to_string()))
        .unwrap();
    rig.node.process().signal(Signal::HUP);
    assert!(
        rig.node.process().says("keeps its old address") && rig.node.process().says("is in force")
    );
    rig.node.cli(&["status"]).ok();

    rig.node.process().signal(Signal::INT);
    assert_eq!(rig.node.process().ends(), Some(0));
    let ran = rig.node.cli(&["run", "node.yaml"]).run();
    assert!(ran.code == Some(1) && ran.stderr.contains("choose another port"), "{ran:?}");
}

#[test]
fn systemd_hears_of_the_start_the_pulse_and_the_stop() {
    let mut rig = Rig::prepare("");
    let path = rig.node.path("notify");
    let systemd = UnixDatagram::bind(&path).unwrap();
    systemd.set_nonblocking(true).unwrap();
    let hears = |state: &str| {
        let mut buffer = [0; 64];
        wait_for(state, || {
            systemd.recv(&mut buffer).ok().filter(|&n| &buffer[..n] == state.as_bytes())
        });
    };
    rig.node.launch(&[("NOTIFY_SOCKET", path.to_str().unwrap()), ("WATCHDOG_USEC", "900000")]);
    ["READY=1", "WATCHDOG=1", "WATCHDOG=1"].into_iter().for_each(hears);
    rig.node.process().signal(Signal::TERM);
    hears("STOPPING=1");
}
