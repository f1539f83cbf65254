//! Signing in, and staying connected.

use std::fs;
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::json;

use super::browser::{Browser, ENTER};
use super::visit;
use crate::gateway::harness::{Rig, SENSORS};

#[test]
fn the_page_needs_the_token_and_keeps_it_out_of_the_address() {
    let rig = Rig::start("");
    let (browser, access) = (Browser::start(), rig.node.access());
    browser.open(&access.url);
    browser.fill("input[name=token]", &format!("not-the-token{ENTER}"));
    browser.sees("[role=alert]", "did not accept that token");
    browser.fill("input[name=token]", &format!("{}{ENTER}", access.token));
    browser.sees("main", "No sensors yet");
    browser.click("[aria-label='Sign out']");
    browser.sees("h1", "Sign in");

    browser.open(&format!("{}/#token={}", access.url, access.token));
    browser.sees(".brand", "shed");
    assert_eq!(browser.evaluate("location.href", json!(null)), format!("{}/", access.url));
    browser.has_only_failed_requests("401");
}

#[test]
fn the_page_says_when_the_gateway_is_away_and_carries_on_after_its_restart() {
    let query = "queries: {warm: DETECT PHENOMENA IN temperature WINDOW 1 h}";
    let mut rig = Rig::prepare(&format!("{SENSORS}{query}"));
    // Below the ports that the system hands out, so that none takes it during the outage.
    let mut ports = 2000 + std::process::id() % 4000..10_000;
    let free = ports.find(|port| TcpListener::bind(format!("127.0.0.1:{port}")).is_ok()).unwrap();
    let manifest = fs::read_to_string(rig.node.path("node.yaml")).unwrap();
    let fixed = manifest.replace("http: 127.0.0.1:0", &format!("http: 127.0.0.1:{free}"));
    fs::write(rig.node.path("node.yaml"), fixed).unwrap();
    rig.node.start();
    rig.feed(&[("a", 30.0), ("b", 30.0)]);
    let browser = visit(&rig.node, "field");
    browser.sees(".phenomena li", "#1 2 sensors");

    rig.node.process().signal(Signal::STOP);
    browser.sees(".banner", "Reconnecting");
    rig.node.process().signal(Signal::CONT);
    browser.sees_no(".banner");

    rig.node.stop();
    browser.sees(".banner", "Reconnecting");
    rig.node.start();
    browser.sees_no(".banner");
    rig.feed(&[("c", 30.0)]);
    browser.sees(".phenomena li", "#1 3 sensors");
    browser.has_only_failed_requests("/api/v1/");
}
