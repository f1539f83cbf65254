//! Finds the gateway that a command is meant for, and its token.

use std::env;
use std::ffi::OsStr;
use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use isotherm_node::http::{Access, AccessError, Client};
use isotherm_node::manifest::{Manifest, Outline};
use url::Url;

use crate::failure::{Failure, Outcome};

/// Where the packaged service keeps its state.
const SYSTEM_FOLDER: &str = "/var/lib/isotherm";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Finding the gateway")]
pub(super) struct Target {
    /// Its address, such as http://pi.local:8080; put its token in ISOTHERM_TOKEN
    #[arg(long, env = "ISOTHERM_URL", hide_env_values = true)]
    url: Option<String>,
    /// Its state folder [default: ./state, that of a manifest here, or /var/lib/isotherm]
    #[arg(long, env = "ISOTHERM_DATA", value_name = "FOLDER")]
    data: Option<PathBuf>,
}

/// A gateway, or the state folder of one that is stopped.
pub(super) enum Found {
    Running(Client),
    Stopped(PathBuf),
}

impl Target {
    pub(super) fn running_or_stopped(&self) -> Outcome<Found> {
        let failure = match self.client() {
            Err(failure @ Failure::Other(_)) if self.url.as_deref().is_none_or(str::is_empty) => {
                failure
            }
            found => return found.map(Found::Running),
        };
        let mut stopped = self.folders();
        stopped.retain(|folder| {
            matches!(Access::read(folder), Ok(Some((_, false))))
                || (self.data.is_some() && matches!(Access::read(folder), Ok(None)))
        });
        if stopped.len() > 1 {
            stopped.retain(|folder| folder != Path::new(SYSTEM_FOLDER));
        }
        if stopped.len() > 1 {
            let folders = listed(stopped.iter());
            return Err(Failure::input(format!("several gateways have run, in {folders}"))
                .with_help("choose one with --data"));
        }
        stopped.pop().map(Found::Stopped).ok_or(failure)
    }

    pub(super) fn client(&self) -> Outcome<Client> {
        let url = self.url.as_deref().filter(|url| !url.is_empty()).map(address).transpose()?;
        let (url, token) = match (url, token_from_environment()?) {
            (Some(url), Some(token)) => (url, token),
            (Some(url), None) => self.listening_at(&url)?,
            (None, token) => {
                let access = self.running()?;
                (address(&access.url)?, token.unwrap_or(access.token))
            }
        };
        Ok(Client::new(&url, &token))
    }

    /// A state folder's token goes only to that folder's own address.
    fn listening_at(&self, asked: &Url) -> Outcome<(Url, String)> {
        let mut numeric = asked.clone();
        if asked.host_str() == Some("localhost") {
            numeric.set_host(Some("127.0.0.1")).ok();
        }
        let own = |folder: &PathBuf| match Access::read(folder) {
            Ok(Some((Access { url, https_url, token, .. }, running))) => {
                let is_it = |url: &String| Url::parse(url).is_ok_and(|url| url == numeric);
                (is_it(&url) || https_url.as_ref().is_some_and(is_it))
                    .then_some((url, token, running))
            }
            _ => None,
        };
        match self.folders().iter().filter_map(own).max_by_key(|&(.., running)| running) {
            Some((url, token, true)) => Ok((address(&url)?, token)),
            Some((.., false)) => Err(not_running(&format!("at {asked}"))),
            None => Err(Failure::input(format!("there is no token for {asked}")).with_help(
                "set ISOTHERM_TOKEN to the `token` in access.json, in that gateway's state folder",
            )),
        }
    }

    fn running(&self) -> Outcome<Access> {
        let (mut running, mut obstacle) = (Vec::new(), None);
        let folders = self.folders();
        for folder in &folders {
            // The system's gateway must not get what was meant for one that belongs here.
            if folder == Path::new(SYSTEM_FOLDER) && (obstacle.is_some() || !running.is_empty()) {
                break;
            }
            match Access::read(folder) {
                Ok(None) => {}
                Ok(Some((access, true))) => running.push((folder.clone(), access)),
                Ok(Some(_)) => obstacle = Some(not_running(&format!("of {}", folder.display()))),
                Err(error) => obstacle = Some(unreadable(&error)),
            }
        }
        if running.len() > 1 {
            let folders = listed(running.iter().map(|(folder, _)| folder));
            return Err(Failure::input(format!("several gateways are running, in {folders}"))
                .with_help("choose one with --data"));
        }
        let nothing = || {
            Failure::other(format!("found no gateway in {}", listed(folders.iter()))).with_help(
                "start one with `isotherm run NODE.yaml`, or name one with --data or --url",
            )
        };
        running.pop().map(|(_, access)| access).ok_or_else(|| obstacle.unwrap_or_else(nothing))
    }

    fn folders(&self) -> Vec<PathBuf> {
        if let Some(folder) = &self.data {
            return vec![folder.clone()];
        }
        let mut folders = vec![PathBuf::from("./state")];
        for folder in folders_of_manifests().into_iter().chain([SYSTEM_FOLDER.into()]) {
            let real = |path: &PathBuf| path.canonicalize().unwrap_or_else(|_| path.clone());
            if !folders.iter().any(|known| real(known) == real(&folder)) {
                folders.push(folder);
            }
        }
        folders
    }
}

/// `ISOTHERM_TOKEN`, unless it is unset or empty.
pub(crate) fn token_from_environment() -> Outcome<Option<String>> {
    let token = env::var_os("ISOTHERM_TOKEN").unwrap_or_default();
    let token = token.to_string_lossy().trim().to_owned();
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Failure::input("ISOTHERM_TOKEN cannot be sent in a header")
            .with_help("use only ASCII letters, digits and punctuation"));
    }
    Ok(Some(token).filter(|token| !token.is_empty()))
}

/// The `data` of each node manifest in the current folder.
fn folders_of_manifests() -> Vec<PathBuf> {
    let is_manifest = |path: &PathBuf| {
        matches!(path.extension().and_then(OsStr::to_str), Some("yaml" | "yml")) && path.is_file()
    };
    let data = |path: PathBuf| {
        Outline::parse(&isotherm_files::read_text(&path, Manifest::MAX_BYTES).ok()?).ok()?.data
    };
    let files = fs::read_dir(".").into_iter().flatten().flatten().map(|entry| entry.path());
    let mut folders: Vec<_> = files.filter(is_manifest).filter_map(data).collect();
    folders.sort();
    folders
}

fn address(text: &str) -> Outcome<Url> {
    let wrong = |why: &dyn std::fmt::Display| {
        Failure::input(format!("the gateway's address is wrong: {why}"))
            .with_help("write it like http://pi.local:8080, and put the token in ISOTHERM_TOKEN")
    };
    let scheme = if text.contains("://") { "" } else { "http://" };
    let url = Url::parse(&format!("{scheme}{}", text.trim())).map_err(|error| wrong(&error))?;
    match url.scheme() {
        _ if !url.username().is_empty() || url.password().is_some() => {
            Err(wrong(&"it has a login"))
        }
        "http" | "https" => Ok(url),
        other => Err(wrong(&format!("it begins with `{other}`"))),
    }
}

fn not_running(which: &str) -> Failure {
    Failure::other(format!("the gateway {which} is not running"))
        .with_help("start it with `isotherm run NODE.yaml`")
}

fn unreadable(error: &AccessError) -> Failure {
    match error {
        AccessError::Io { cause, .. } if cause.kind() == io::ErrorKind::PermissionDenied => {
            Failure::other(error)
                .with_help("run this as the gateway's user, or give --url and ISOTHERM_TOKEN")
        }
        _ => Failure::other(error),
    }
}

fn listed<'a>(folders: impl Iterator<Item = &'a PathBuf>) -> String {
    folders.map(|folder| folder.display().to_string()).collect::<Vec<_>>().join(", ")
}
