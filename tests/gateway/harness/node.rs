//! A gateway: `isotherm run`, in a folder that outlives the process.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use isotherm_node::api::{BundleView, Done, QueryView, Request, Status};
use isotherm_node::http::{Access, Client};
use rustix::process::Signal;
use serde::de::DeserializeOwned;
use tempfile::TempDir;

use super::{Process, wait_until};
use crate::binary::isotherm;

pub(crate) struct Node {
    process: Option<Process>,
    /// The keys that every one of its manifests has.
    head: String,
    folder: TempDir,
}

impl Node {
    /// Writes `node.yaml`: `yaml`, under this name and `broker`, and any free port for HTTP.
    pub(crate) fn new(name: &str, broker: &str, yaml: &str) -> Self {
        let head = format!("node: {name}\nhttp: 127.0.0.1:0\nbroker: {broker}\n");
        let node = Self { process: None, head, folder: TempDir::new().unwrap() };
        node.write("node.yaml", yaml);
        node
    }

    /// Writes a manifest with the keys that [`Self::new`] gave.
    pub(crate) fn write(&self, file: &str, yaml: &str) {
        fs::write(self.path(file), format!("{}{yaml}\n", self.head)).unwrap();
    }

    /// A file beside the manifest.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// The binary, run beside the manifest, and told of no gateway but this one.
    pub(crate) fn cli(&self, args: &[&str]) -> Command {
        let mut command = isotherm();
        command.args(args).current_dir(&self.folder).env("ISOTHERM_DATA", self.path("state"));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.env_remove("NOTIFY_SOCKET").env_remove("ISOTHERM_LOG");
        command
    }

    /// Starts it, and waits until it is ready.
    #[track_caller]
    pub(crate) fn start(&mut self) {
        self.launch(&[]);
        wait_until("the gateway to be ready", || self.status().ready);
    }

    /// Starts it with these variables set, and waits only until it answers.
    #[track_caller]
    pub(crate) fn launch(&mut self, variables: &[(&str, &str)]) {
        let mut command = self.cli(&["run", "node.yaml"]);
        self.process = Some(Process::spawn(command.envs(variables.iter().copied())));
        assert!(self.process().says("the dashboard is at"), "the gateway did not start");
    }

    /// Stops it cleanly.
    #[track_caller]
    pub(crate) fn stop(&mut self) {
        self.process().signal(Signal::TERM);
        assert_eq!(self.process().ends(), Some(0));
    }

    /// `kill -9`
    #[track_caller]
    pub(crate) fn kill(&mut self) {
        self.process().signal(Signal::KILL);
        self.process().ends();
    }

    /// Rewrites its manifest, sends SIGHUP, and gives the line of the log with the verdict.
    #[track_caller]
    pub(crate) fn reload(&mut self, yaml: &str) -> String {
        self.write("node.yaml", yaml);
        let process = self.process();
        let seen = process.stderr().len();
        process.signal(Signal::HUP);
        super::wait_for("a reload", || {
            let is_verdict = |line: &&str| line.contains("node.yaml");
            process.stderr()[seen..].lines().find(is_verdict).map(str::to_owned)
        })
    }

    /// The latest process, running or not.
    pub(crate) fn process(&mut self) -> &mut Process {
        self.process.as_mut().unwrap()
    }

    pub(crate) fn access(&self) -> Access {
        Access::read(&self.path("state")).unwrap().unwrap().0
    }

    pub(crate) fn client(&self) -> Client {
        let Access { url, token, .. } = self.access();
        Client::new(&url.parse().unwrap(), &token)
    }

    #[track_caller]
    pub(crate) fn ask<T: DeserializeOwned>(&self, request: Request) -> T {
        serde_json::from_value(self.client().call(&request).unwrap()).unwrap()
    }

    #[track_caller]
    pub(crate) fn status(&self) -> Status {
        self.ask(Request::Status)
    }

    #[track_caller]
    pub(crate) fn explain(&self, query: &str) -> QueryView {
        self.ask(Request::Explain { name: query.into() })
    }

    pub(crate) fn query_names(&self) -> Vec<String> {
        let queries: Vec<QueryView> = self.ask(Request::Queries);
        queries.into_iter().map(|query| query.name).collect()
    }

    /// One installed version of a bundle.
    pub(crate) fn bundle(&self, name: &str, version: &str) -> Option<BundleView> {
        let bundles: Vec<BundleView> = self.ask(Request::Bundles);
        bundles
            .into_iter()
            .find(|it| it.listing.name == name && it.listing.version.to_string() == version)
    }

    #[track_caller]
    pub(crate) fn add(&self, query: &str, sql: &str) -> Done {
        self.ask(Request::AddQuery { name: query.into(), sql: sql.into() })
    }

    #[track_caller]
    pub(crate) fn swap(&self, query: &str, clauses: &str) -> Done {
        self.ask(Request::Swap { name: query.into(), clauses: clauses.into(), shadow: false })
    }
}
