//! `isotherm replay --serve`.

use std::process::Command;

use isotherm_node::api::{ProblemKind, Request};
use isotherm_node::http::Client;
use serde_json::Value;

use super::browser::Browser;
use super::link_of;
use crate::binary::{Run, isotherm, root};
use crate::gateway::harness::Process;

fn heat_waves() -> Command {
    let mut command = isotherm();
    command.current_dir(root().join("examples/australia"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.args(["replay", "readings.csv", "--quantity=temperature", "--sensors=stations.csv"]);
    command.args([
        "--query-file=heat-waves.sql",
        "--swap=2025-02-01 SIMILARITY distance(epsilon = 1)",
    ]);
    command
}

#[test]
fn a_recording_plays_in_the_page_with_the_results_that_replay_prints() {
    let printed = heat_waves().arg("--format=jsonl").ok();
    let expected: Vec<Value> =
        printed.lines().map(|it| serde_json::from_str(it).unwrap()).collect();
    let mut replay = Process::spawn(heat_waves().args(["--serve", "--http=0"]));
    let link = link_of(&mut replay);
    let (url, token) = link.split_once("/#token=").unwrap();
    let client = Client::new(&url.parse().unwrap(), token);

    let browser = Browser::start();
    browser.open(&link);
    browser.sees(".timeline .now", "1 Jan 2025");
    let days_a_second = |days: u32| browser.choose("Speed", &(days * 86_400).to_string());
    days_a_second(1);
    browser.press("Play");
    browser.sees(".events li", "appeared");
    browser.press("Pause");
    browser.sees(".playback button", "Play");
    let paused_at = client.call(&Request::Status).unwrap()["now"].clone();
    browser.turn_to("queries");
    browser.sees(".results", "#");
    assert_eq!(client.call(&Request::Status).unwrap()["now"], paused_at);
    assert_eq!(browser.texts(".swap"), [""; 0], "a recording cannot be changed");

    days_a_second(30);
    browser.press("Play");
    browser.sees(".playback button", "Play again");
    browser.sees("[data-role='In force']", "epsilon = 1)");
    let results = Request::Results { name: "replay".into(), after: None };
    let mut served: Vec<Value> = serde_json::from_value(client.call(&results).unwrap()).unwrap();
    for result in &mut served {
        result.as_object_mut().unwrap().retain(|key, _| key != "seq" && key != "epoch");
    }
    assert_eq!(served, expected);

    days_a_second(1);
    browser.press("Play again");
    browser.sees(".playback button", "Pause");
    assert_eq!(client.call(&Request::Queries).unwrap()[0]["epoch"], 1);
    let removal = client.call(&Request::RemoveQuery { name: "replay".into() });
    assert_eq!(removal.unwrap_err().kind, ProblemKind::Conflict);
    browser.has_no_complaints();
}
