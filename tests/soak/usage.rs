//! What a gateway takes of the machine over a run, and whether that stays flat.

use std::fs;
use std::time::Instant;

use super::site::HISTORY;
use crate::gateway::harness::Node;

/// Something that must not grow, and by how much its median may all the same.
struct Resource {
    name: &'static str,
    measure: fn(process: &str, &Node) -> u64,
    slack: u64,
}

const RESOURCES: [Resource; 4] = [
    Resource { name: "KiB of memory", measure: |process, _| memory(process), slack: 1024 },
    Resource { name: "file handles", measure: |process, _| count(process, "fd"), slack: 1 },
    Resource { name: "threads", measure: |process, _| count(process, "task"), slack: 1 },
    Resource { name: "KiB of store", measure: |_, node| store(node), slack: 64 },
];

/// Resident memory that no file backs, since pages of the binary come and go with the machine's load.
fn memory(process: &str) -> u64 {
    let status = fs::read_to_string(format!("{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("RssAnon:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

fn count(process: &str, folder: &str) -> u64 {
    fs::read_dir(format!("{process}/{folder}")).unwrap().count() as u64
}

fn store(node: &Node) -> u64 {
    fs::metadata(node.path("state/isotherm.db")).unwrap().len() / 1024
}

#[derive(Default)]
pub(super) struct Usage {
    samples: Vec<(Instant, [u64; RESOURCES.len()])>,
}

impl Usage {
    pub(super) fn sample(&mut self, node: &mut Node) {
        let process = format!("/proc/{}", node.process().pid().as_raw_nonzero());
        self.samples.push((Instant::now(), RESOURCES.map(|it| (it.measure)(&process, node))));
    }

    /// Compares the first and last thirds of the run, from when the history has long been full.
    pub(super) fn judge(&self, gateway: &str) -> Vec<String> {
        let warm = self.samples[0].0 + 2 * HISTORY;
        let samples = &self.samples[self.samples.partition_point(|(at, _)| *at < warm)..];
        if self.samples.last().unwrap().0 < warm + HISTORY {
            eprintln!("{gateway}: the run is too short to judge growth");
            return Vec::new();
        }
        let third = samples.len() / 3;
        let mut findings = Vec::new();
        for (index, Resource { name, slack, .. }) in RESOURCES.into_iter().enumerate() {
            let [early, late] = [&samples[..third], &samples[samples.len() - third..]]
                .map(|part| median(part.iter().map(|(_, amounts)| amounts[index]).collect()));
            eprintln!("{gateway}: {early} {name}, then {late}");
            if late > early + slack {
                findings.push(format!("{gateway} grew from {early} {name} to {late}"));
            }
        }
        findings
    }
}

fn median(mut amounts: Vec<u64>) -> u64 {
    amounts.sort_unstable();
    amounts[amounts.len() / 2]
}
