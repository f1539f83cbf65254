//! Headless Chromium, driven over WebDriver as a user would drive it.

use std::process::Command;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::gateway::harness::{Process, wait_for, wait_until};

/// WebDriver's codes for keys.
pub(super) const ENTER: &str = "\u{e007}";
pub(super) const HOME: &str = "\u{e011}";
pub(super) const RIGHT: &str = "\u{e014}";
const SELECT_ALL: &str = "\u{e009}a\u{e000}";
/// The key under which WebDriver names an element.
const ELEMENT: &str = "element-6066-11e4-a52e-4f735466cecf";

const FLAGS: [&str; 8] = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--window-size=1400,1000",
];

/// Every way of finding something waits for it, since the page fills in as answers come.
pub(super) struct Browser {
    session: String,
    agent: ureq::Agent,
    _driver: Process,
    _scratch: TempDir,
    _alone: MutexGuard<'static, ()>,
}

impl Browser {
    pub(super) fn start() -> Self {
        // Several browsers at once would starve the other tests.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let scratch = TempDir::new().unwrap();
        // Left to choose, it takes a port that is free for IPv6, and may not be for IPv4.
        let port = isotherm_mosquitto::free_port();
        let driver = Process::spawn(
            Command::new("chromedriver")
                .arg(format!("--port={port}"))
                .env("TMPDIR", scratch.path()),
        );
        wait_for("chromedriver to start", || driver.stdout().find("successfully on port"));
        let agent = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let (session, agent) = (format!("http://127.0.0.1:{port}/session"), agent.build().into());
        let mut browser =
            Self { session, agent, _driver: driver, _scratch: scratch, _alone: alone };

        // Chromium refuses to run as root inside its sandbox.
        let unconfined = rustix::process::geteuid().is_root().then_some("--no-sandbox");
        let capabilities = json!({
            "goog:chromeOptions": {"args": Vec::from_iter(FLAGS.into_iter().chain(unconfined))},
            "goog:loggingPrefs": {"browser": "WARNING"},
        });
        let made =
            browser.post("", json!({"capabilities": {"alwaysMatch": capabilities}})).unwrap();
        browser.session += &format!("/{}", made["sessionId"].as_str().unwrap());
        browser
    }

    fn post(&self, route: &str, body: Value) -> Result<Value, Value> {
        let mut response =
            self.agent.post(format!("{}{route}", self.session)).send_json(body).unwrap();
        let value = response.body_mut().read_json::<Value>().unwrap()["value"].take();
        if response.status().is_success() { Ok(value) } else { Err(value) }
    }

    pub(super) fn open(&self, url: &str) {
        self.post("/url", json!({"url": url})).unwrap();
    }

    /// Goes to an address within the page, such as `#/queries`.
    pub(super) fn go(&self, hash: &str) {
        self.evaluate("location.hash = it", json!(hash));
    }

    /// The value of `expression`, in which `page` is one of the page's modules.
    pub(super) fn call(&self, module: &str, expression: &str) -> Value {
        self.evaluate(
            &format!("import(new URL(it, location)).then(page => {expression})"),
            json!(format!("assets/{module}.js")),
        )
    }

    pub(super) fn become_phone(&self) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": false});
        let command = json!({"cmd": "Emulation.setDeviceMetricsOverride", "params": screen});
        self.post("/goog/cdp/execute", command).unwrap();
    }

    /// The value of a JavaScript expression, in which `it` is `argument`.
    pub(super) fn evaluate(&self, expression: &str, argument: Value) -> Value {
        let script = format!("const [it] = arguments; return {expression}");
        self.post("/execute/sync", json!({"script": script, "args": [argument]})).unwrap()
    }

    /// What each element that matches `selector` shows now, on one line.
    pub(super) fn texts(&self, selector: &str) -> Vec<String> {
        let each = r"[...document.querySelectorAll(it)].map(e => e.innerText.replace(/\s+/g, ' '))";
        serde_json::from_value(self.evaluate(each, json!(selector))).unwrap()
    }

    #[track_caller]
    pub(super) fn sees(&self, selector: &str, text: &str) {
        let shows = || self.texts(selector).iter().any(|shown| shown.contains(text));
        wait_until(&format!("{text:?} in `{selector}`"), shows);
    }

    #[track_caller]
    pub(super) fn sees_no(&self, selector: &str) {
        wait_until(&format!("`{selector}` to go"), || self.texts(selector).is_empty());
    }

    /// Tries again if the element is not there yet, or is replaced just then.
    #[track_caller]
    fn act(&self, (using, locator): (&str, &str), action: &str, body: &Value) {
        wait_for(&format!("`{locator}` to take a {action}"), || {
            let found = self.post("/element", json!({"using": using, "value": locator})).ok()?;
            self.post(&format!("/element/{}/{action}", found[ELEMENT].as_str()?), body.clone()).ok()
        });
    }

    #[track_caller]
    pub(super) fn click(&self, selector: &str) {
        self.act(("css selector", selector), "click", &json!({}));
    }

    /// Drags the mouse from the middle of an element, so many pixels to the right.
    pub(super) fn drag(&self, selector: &str, pixels: i32) {
        let origin =
            self.post("/element", json!({"using": "css selector", "value": selector})).unwrap();
        let steps = json!([
            {"type": "pointerMove", "origin": origin, "x": 0, "y": 0},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerMove", "origin": "pointer", "x": pixels, "y": 0},
            {"type": "pointerUp", "button": 0},
        ]);
        let mouse = json!({"type": "pointer", "id": "mouse", "actions": steps});
        self.post("/actions", json!({"actions": [mouse]})).unwrap();
    }

    /// Presses the button, or follows the link, that says `label`.
    #[track_caller]
    pub(super) fn press(&self, label: &str) {
        let path = format!("(//button[not(@disabled)]|//a)[normalize-space()='{label}']");
        self.act(("xpath", &path), "click", &json!({}));
    }

    /// Follows a tab. Its label will not do, since a count may appear in it at any moment.
    #[track_caller]
    pub(super) fn turn_to(&self, view: &str) {
        self.click(&format!("nav a[href^='#/{view}']"));
    }

    #[track_caller]
    pub(super) fn choose(&self, menu: &str, value: &str) {
        self.click(&format!("select[aria-label='{menu}'] option[value='{value}']"));
    }

    /// A file input takes a path this way.
    #[track_caller]
    pub(super) fn keys(&self, selector: &str, keys: &str) {
        self.act(("css selector", selector), "value", &json!({"text": keys}));
    }

    /// Types over whatever an input holds.
    #[track_caller]
    pub(super) fn fill(&self, selector: &str, text: &str) {
        self.keys(selector, &format!("{SELECT_ALL}{text}"));
    }

    /// The console's errors and warnings since this was last called.
    fn complaints(&self) -> Vec<String> {
        let log = self.post("/se/log", json!({"type": "browser"})).unwrap();
        let message = |entry: &Value| entry["message"].as_str().unwrap().to_owned();
        log.as_array().unwrap().iter().map(message).collect()
    }

    /// Chromium logs every request that fails, even one that the page is ready for. Those with
    /// `excuse` in their message pass.
    #[track_caller]
    pub(super) fn has_only_failed_requests(&self, excuse: &str) {
        let mut complaints = self.complaints();
        complaints.retain(|it| !(it.contains("Failed to load resource") && it.contains(excuse)));
        assert_eq!(complaints, [""; 0]);
    }

    #[track_caller]
    pub(super) fn has_no_complaints(&self) {
        assert_eq!(self.complaints(), [""; 0]);
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        if thread::panicking() {
            let script = json!({"script": "return document.body.innerText", "args": []});
            eprintln!("-- the page shows: {:?}", self.post("/execute/sync", script));
            eprintln!("-- its console has: {:?}", self.post("/se/log", json!({"type": "browser"})));
        }
        // This is what ends Chromium, which would outlive its driver.
        self.agent.delete(&self.session).call().ok();
    }
}
