//! The dashboard, in a real browser.

mod alarms;
mod browser;
mod bundles;
mod charts;
mod demo;
mod field;
mod queries;
mod replay;
mod shell;
mod site;

use std::fs;

use self::browser::Browser;
use crate::binary::Run;
use crate::gateway::harness::{Node, Process, wait_for};

/// A browser that has followed the link to `node`, and then opened one of its views.
fn visit(node: &Node, view: &str) -> Browser {
    let (browser, access) = (Browser::start(), node.access());
    browser.open(&format!("{}/#token={}", access.url, access.token));
    browser.turn_to(view);
    browser
}

/// The link that the demo or a replay prints.
fn link_of(process: &mut Process) -> String {
    wait_for("the link", || {
        assert!(process.is_running(), "it ended without a link");
        let printed = process.stdout();
        printed.split_whitespace().find(|word| word.contains("/#token=")).map(str::to_owned)
    })
}

/// Gives `node` old readings, as CSV with a header.
fn import(node: &Node, csv: &str) {
    fs::write(node.path("past.csv"), csv).unwrap();
    node.cli(&["import", "past.csv"]).ok();
}
