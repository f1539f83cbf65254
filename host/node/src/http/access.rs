//! `access.json` in the state folder, by which commands find the gateway that runs there.
//!
//! The gateway keeps the file locked. So a command can tell that it has stopped, and never sends
//! the token to whoever has its port now.

use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::{Path, PathBuf};

use isotherm_files::durable;
use serde::{Deserialize, Serialize};

const VERSION: u32 = 1;
/// Room for the longest token that a manifest can give.
const MAX_BYTES: u64 = 256 << 10;

/// Where a gateway listens, and its token.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Access {
    version: u32,
    /// As seen from its own machine.
    pub url: String,
    /// Where it serves TLS, if it does. `url` is then a port for this machine's commands alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub https_url: Option<String>,
    /// The token in force.
    pub token: String,
    /// The token that the gateway once made for itself, for whenever it is given none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub made_token: Option<String>,
}

/// Shows that the gateway is running, until it is dropped.
#[derive(Debug)]
pub struct Published(#[expect(dead_code, reason = "held for its lock")] File);

/// Why `access.json` is of no use.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages explain the fields")]
pub enum AccessError {
    /// The system refused.
    #[error("cannot {step} {}: {cause}", path.display())]
    Io { step: &'static str, path: PathBuf, cause: io::Error },
    /// It is not what a gateway wrote.
    #[error("{} is damaged; remove it, and the gateway makes a new token", .0.display())]
    Damaged(PathBuf),
    /// A later release wrote it.
    #[error("{} is from a later release of Isotherm; use that release", .0.display())]
    Later(PathBuf),
}

impl Access {
    /// The file's name.
    pub const FILE: &str = "access.json";

    /// For a gateway that listens on `address`.
    pub fn new(address: SocketAddr, token: String, made_token: Option<String>) -> Self {
        let url = format!("http://{}", from_here(address));
        Self { version: VERSION, url, https_url: None, token, made_token }
    }

    /// This, for a gateway that also serves TLS on `address`.
    #[must_use]
    pub fn with_https(self, address: SocketAddr) -> Self {
        Self { https_url: Some(format!("https://{}", from_here(address))), ..self }
    }

    /// What the last gateway in `folder` wrote, if any has run there, and whether it still runs.
    pub fn read(folder: &Path) -> Result<Option<(Self, bool)>, AccessError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }

        let path = folder.join(Self::FILE);
        let file = match File::open(&path) {
            Err(error) if is_absence(&error) => return Ok(None),
            file => file.map_err(failed("read", &path))?,
        };
        let mut json = Vec::new();
        (&file).take(MAX_BYTES).read_to_end(&mut json).map_err(failed("read", &path))?;
        if serde_json::from_slice(&json).is_ok_and(|Versioned { version }| version > VERSION) {
            return Err(AccessError::Later(path));
        }
        let access = serde_json::from_slice::<Self>(&json).ok().filter(Self::has_tokens);
        let running = matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock));
        Ok(Some((access.ok_or(AccessError::Damaged(path))?, running)))
    }

    /// Writes the file so that a power cut leaves the old one or the new, for its owner alone.
    /// The caller must have the folder to itself.
    pub fn publish(&self, folder: &Path) -> Result<Published, AccessError> {
        let path = folder.join(Self::FILE);
        // A full disk is no reason not to start with what is there already.
        if !matches!(Self::read(folder), Ok(Some((stored, false))) if stored == *self) {
            let write = |json: String| durable::replace(&path, (json + "\n").as_bytes(), 0o600);
            let json = serde_json::to_string_pretty(self).map_err(io::Error::from);
            json.and_then(write).map_err(failed("write", &path))?;
        }
        let file = File::open(&path).and_then(|file| file.lock().map(|()| file));
        file.map(Published).map_err(failed("lock", &path))
    }

    fn has_tokens(&self) -> bool {
        !self.token.is_empty() && self.made_token.as_deref() != Some("")
    }
}

fn from_here(address: SocketAddr) -> SocketAddr {
    let ip = match address.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => Ipv4Addr::LOCALHOST.into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => Ipv6Addr::LOCALHOST.into(),
        ip => ip,
    };
    SocketAddr::new(ip, address.port())
}

fn is_absence(error: &io::Error) -> bool {
    matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory)
}

fn failed(step: &'static str, path: &Path) -> impl FnOnce(io::Error) -> AccessError {
    move |cause| AccessError::Io { step, path: path.to_owned(), cause }
}
