//! `exports`: the servers that get a copy of the gateway's readings.

use std::path::Path;

use serde::Deserialize;
use url::Url;

use super::secret::WrittenSecret;
use super::{KeyPath, Mistake, Secret};

const MAX_EXPORTS: usize = 8;

/// A server that takes Influx line protocol.
#[derive(Clone, Debug, PartialEq)]
pub struct Export {
    /// Where to post. It asks for no precision, so times are in nanoseconds.
    pub url: Secret,
    /// For the `Authorization` header.
    pub token: Option<Secret>,
    /// The URL without its credentials. While that stays, the export keeps its place in the archive.
    pub target: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map such as {influx: {url: ...}}")]
pub(super) struct WrittenExport {
    influx: WrittenInflux,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `url`")]
struct WrittenInflux {
    url: WrittenSecret,
    token: Option<WrittenSecret>,
}

pub(super) fn check_all(written: Vec<WrittenExport>, base: &Path) -> Result<Vec<Export>, Mistake> {
    let mut exports = Vec::<Export>::new();
    for (index, WrittenExport { influx }) in written.into_iter().enumerate() {
        let path = KeyPath::from("exports").item(index).key("influx");
        let export = influx.check(base, &path)?;
        if exports.iter().any(|it| it.target == export.target) {
            return Err(path.key("url").mistake("an earlier export has this address; remove one"));
        }
        if index == MAX_EXPORTS {
            return Err(path.mistake(format!("a gateway has at most {MAX_EXPORTS} exports")));
        }
        exports.push(export);
    }
    Ok(exports)
}

impl WrittenInflux {
    fn check(self, base: &Path, path: &KeyPath) -> Result<Export, Mistake> {
        let url = without(&["precision"], self.url.read_url(base, &path.key("url"))?);
        if url.path() == "/" {
            return Err(path.key("url").mistake(
                "this names a server and not where to write; add `/write?db=NAME` or \
                 `/api/v2/write?org=NAME&bucket=NAME`",
            ));
        }
        let public = without(&["u", "p"], url.clone());
        let place = &public[url::Position::BeforeHost..url::Position::AfterQuery];
        let token = self.token.map(|token| token.read_token(base, &path.key("token")));
        Ok(Export { url: Secret::new(url), token: token.transpose()?, target: place.to_owned() })
    }
}

fn without(keys: &[&str], mut url: Url) -> Url {
    let pairs = url.query().unwrap_or_default().split('&');
    let kept =
        Vec::from_iter(pairs.filter(|it| !keys.contains(&it.split('=').next().unwrap_or(it))));
    url.set_query(Some(kept.join("&")).filter(|query| !query.is_empty()).as_deref());
    url
}
