//! Child processes, and what Linux says that they cost.

use std::fs;
use std::io::Seek;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use rustix::process::{Pid, Signal};
use wait4::{ResUse, Wait4};

pub(crate) fn isotherm() -> Command {
    Command::new(env!("CARGO_BIN_EXE_isotherm"))
}

/// What a command took, from its start to its end.
pub(crate) struct Cost {
    /// User and system time, in seconds.
    pub(crate) cpu: f64,
    /// The most that was resident.
    pub(crate) peak_mib: f64,
    /// Its standard error.
    pub(crate) said: String,
    pub(crate) code: Option<i32>,
}

/// Runs a command, which must succeed.
pub(crate) fn cost_of(command: &mut Command) -> Result<Cost> {
    let cost = try_cost_of(command)?;
    ensure!(cost.code == Some(0), "{command:?} failed: {}", cost.said);
    Ok(cost)
}

pub(crate) fn try_cost_of(command: &mut Command) -> Result<Cost> {
    // A child's peak starts from ours, so that is set back.
    fs::write("/proc/self/clear_refs", "5")?;
    let mut said = tempfile::tempfile()?;
    let child = command.stdout(Stdio::null()).stderr(said.try_clone()?).spawn();
    let child = child.with_context(|| format!("cannot run {command:?}"))?;
    let ResUse { status, rusage } = child.wait4()?;
    said.rewind()?;
    Ok(Cost {
        cpu: (rusage.utime + rusage.stime).as_secs_f64(),
        peak_mib: rusage.maxrss as f64 / f64::from(1 << 20),
        said: std::io::read_to_string(said)?,
        code: status.code(),
    })
}

pub(crate) fn wait_until(what: &str, mut is_so: impl FnMut() -> bool) -> Result<()> {
    let deadline = Instant::now() + Duration::from_secs(120);
    while !is_so() {
        if Instant::now() > deadline {
            bail!("gave up waiting until {what}");
        }
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(())
}

/// Bytes that this process has sent to the storage layer so far.
pub(crate) fn written_by_self() -> Result<f64> {
    field("self", "io", "write_bytes:")
}

/// The bytes in all the files under `folder`.
pub(crate) fn size_of_folder(folder: &Path) -> Result<f64> {
    let size = |entry: std::io::Result<fs::DirEntry>| {
        let path = entry?.path();
        if path.is_dir() { size_of_folder(&path) } else { Ok(path.metadata()?.len() as f64) }
    };
    fs::read_dir(folder)?.map(size).sum()
}

fn field(process: impl std::fmt::Display, file: &str, name: &str) -> Result<f64> {
    let text = fs::read_to_string(format!("/proc/{process}/{file}"))?;
    let rest = text.lines().find_map(|line| line.strip_prefix(name));
    Ok(rest.and_then(|rest| rest.split_whitespace().next()).context("no such field")?.parse()?)
}

/// A server, which is killed when this is dropped.
pub(crate) struct Server(Child);

impl Server {
    pub(crate) fn start(command: &mut Command) -> Result<Self> {
        let child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        child.map(Self).with_context(|| format!("cannot run {command:?}"))
    }

    /// Stops it cleanly.
    pub(crate) fn stop(&mut self) -> Result<()> {
        rustix::process::kill_process(Pid::from_child(&self.0), Signal::TERM)?;
        ensure!(self.0.wait()?.success(), "it did not stop cleanly");
        Ok(())
    }

    /// Seconds on a processor so far, over all its threads.
    pub(crate) fn cpu(&self) -> Result<f64> {
        let mut nanos = 0.0;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0.id()))? {
            let stat = fs::read_to_string(thread?.path().join("schedstat"))?;
            nanos += stat.split(' ').next().unwrap_or_default().parse::<f64>()?;
        }
        Ok(nanos / 1e9)
    }

    pub(crate) fn resident_mib(&self) -> Result<f64> {
        Ok(field(self.0.id(), "status", "VmRSS:")? / 1024.0)
    }

    /// The part of that which is its binary and libraries, and which the kernel may evict.
    pub(crate) fn code_mib(&self) -> Result<f64> {
        Ok(field(self.0.id(), "status", "RssFile:")? / 1024.0)
    }

    /// The part that is its own, and which only swap could free.
    pub(crate) fn anonymous_mib(&self) -> Result<f64> {
        Ok(field(self.0.id(), "status", "RssAnon:")? / 1024.0)
    }

    pub(crate) fn peak_mib(&self) -> Result<f64> {
        Ok(field(self.0.id(), "status", "VmHWM:")? / 1024.0)
    }

    /// Bytes sent to the storage layer so far.
    pub(crate) fn written(&self) -> Result<f64> {
        field(self.0.id(), "io", "write_bytes:")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}
