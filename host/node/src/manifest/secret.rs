//! Passwords and tokens: written in place, or taken from a file or the environment.

use std::fmt;
use std::path::{Path, PathBuf};

use isotherm_files::read_text;
use serde::Deserialize;
use ureq::http::Uri;
use url::Url;

use super::shape::TextOr;
use super::{KeyPath, Mistake};

/// MQTT's own limit on a password.
const MAX_BYTES: usize = u16::MAX as usize;

/// Text that `Debug` does not show.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Secret(String);

impl Secret {
    /// Wraps `text`.
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// The text itself.
    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("(secret)")
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Origin {
    file: Option<PathBuf>,
    env: Option<String>,
}

#[derive(Deserialize)]
#[serde(transparent)]
pub(super) struct WrittenSecret(TextOr<Origin>);

pub(super) fn web_address(text: &str, path: &KeyPath) -> Result<Url, Mistake> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .filter(|url| url.as_str().parse::<Uri>().is_ok())
        .ok_or_else(|| path.mistake("this is no web address; write it like `https://HOST/PATH`"))
}

impl WrittenSecret {
    pub(super) fn read_url(self, base: &Path, path: &KeyPath) -> Result<Url, Mistake> {
        web_address(self.read(base, path)?.expose(), path)
    }

    pub(super) fn read_token(self, base: &Path, path: &KeyPath) -> Result<Secret, Mistake> {
        let token = self.read(base, path)?;
        if token.expose().bytes().all(|byte| byte.is_ascii_graphic()) {
            return Ok(token);
        }
        Err(path
            .mistake("a token is sent in a header; use only ASCII letters, digits and punctuation"))
    }

    pub(super) fn read(self, base: &Path, path: &KeyPath) -> Result<Secret, Mistake> {
        let text = match self.0 {
            TextOr::Text(text) => text,
            TextOr::Map(Origin { file: Some(file), env: None }) => {
                let text = read_text(&base.join(&file), MAX_BYTES)
                    .map_err(|error| path.key("file").unreadable(&file, &error))?;
                text.trim_end_matches(['\r', '\n']).to_owned()
            }
            TextOr::Map(Origin { file: None, env: Some(name) }) => {
                std::env::var(&name).map_err(|_| {
                    let fix = "set it in the environment that the node starts in";
                    path.key("env").mistake(format!("the variable `{name}` is not set; {fix}"))
                })?
            }
            TextOr::Map(_) => {
                return Err(path.mistake("a secret has one source; give either `file` or `env`"));
            }
        };
        match text.len() {
            0 => Err(path.mistake("this secret is empty; fill it in, or remove the key")),
            1..=MAX_BYTES => Ok(Secret(text)),
            _ => Err(path.mistake("this secret is too long; it may have 65,535 bytes")),
        }
    }
}
