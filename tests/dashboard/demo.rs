//! `isotherm demo`.

use std::fs;
use std::process::Command;

use isotherm_node::api::SensorView;
use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::browser::Browser;
use super::link_of;
use crate::binary::{Run, isotherm};
use crate::gateway::harness::{Process, wait_for, wait_until};

/// One of the printed commands, as pasted into a shell that knows nothing of the demo.
fn pasted(demo: &Process, words: &str) -> Command {
    let line =
        wait_for(words, || demo.stdout().lines().find(|it| it.contains(words)).map(String::from));
    let mut shell = Command::new("/bin/sh");
    shell.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).current_dir("/");
    shell.args(["-c", &format!("exec {line}")]);
    shell
}

/// Asks the API as the page does, with its token.
fn get(browser: &Browser, route: &str) -> Value {
    browser.call("api/client", &format!("page.get('{route}', new AbortController().signal)"))
}

#[test]
fn the_demo_shows_hot_spots_across_three_gateways_and_its_commands_work() {
    let browser = Browser::start();
    let temporary = TempDir::with_suffix(" it's odd").unwrap();
    let mut command = isotherm();
    command.args(["demo", "--http=127.0.0.1:0"]).env("TMPDIR", temporary.path());
    let mut demo = Process::spawn(command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")));
    browser.open(&link_of(&mut demo));
    browser.sees(".toolbar", "252 sensors");
    browser.sees(".phenomena li", "sensors");
    wait_until("a capture", || get(&browser, "truth")["captured"].as_f64() > Some(0.0));
    browser.sees("[aria-label='Against the truth']", "%");

    wait_until("scan notes to set the pace of `west`", || {
        let sensors: Vec<SensorView> =
            serde_json::from_value(get(&browser, "site/sensors")).unwrap();
        let periods = || sensors.iter().filter(|it| it.node == "west").filter_map(|it| it.period_s);
        periods().any(|period| period < 0.8) && periods().any(|period| period > 2.0)
    });

    browser.press("Pause");
    browser.sees(".playback button", "Play");
    browser.turn_to("site");
    browser.sees("[aria-label=Gateways]", "3 gateways");
    browser.sees("[aria-label=Fragments] tr", "both-ends");
    let paused = get(&browser, "truth")["spots"].take();

    pasted(&demo, "query swap").ok();
    assert!(pasted(&demo, "query explain").ok().contains("probe"));
    browser.open(&format!("{}#/queries/hot-spots", link_of(&mut demo).split_once('#').unwrap().0));
    browser.sees("[data-role='In force']", "probe@");
    assert_eq!(get(&browser, "truth")["spots"], paused);

    let watch = Process::spawn(&mut pasted(&demo, "query watch"));
    browser.press("Play");
    let moves = ["grow", "shrink", "change"];
    wait_until("a hot spot to move", || moves.iter().any(|it| watch.stdout().contains(it)));
    browser.has_no_complaints();

    demo.signal(Signal::INT);
    assert_eq!(demo.ends(), Some(0));
    assert_eq!(fs::read_dir(&temporary).unwrap().count(), 0);
}
