//! A manifest without its secrets.

use serde_json::Value;
use url::{Position, Url};

const HIDDEN: &str = "(secret)";
/// A key with one of these among its words holds secrets. A webhook's body often has a token.
const SECRET_WORDS: [&str; 8] =
    ["token", "password", "secret", "key", "viewers", "users", "headers", "body"];
/// Keys that may hold a bundle's name with its arguments.
const CALLS: [&str; 3] = ["driver", "decoder", "operators"];

fn sounds_secret(text: &str) -> bool {
    let mut words = text.split(|it: char| !it.is_alphanumeric());
    words.any(|word| SECRET_WORDS.iter().any(|secret| word.to_lowercase().ends_with(secret)))
}

/// Replaces every secret in `manifest`, and keeps its shape. Where a secret is read from stays.
pub(crate) fn redact(manifest: &mut Value) {
    visit(manifest, "", false);
}

/// `key` is the nearest above `value`.
fn visit(value: &mut Value, key: &str, is_secret: bool) {
    match value {
        Value::Object(map) => {
            let is_origin = map.len() == 1 && !matches!(key, "users" | "headers");
            let has_only_names = matches!(key, "queries" | "https" | "tls");
            for (name, value) in map {
                let is_secret = match is_secret {
                    true => !(is_origin && matches!(&**name, "file" | "env")),
                    false => !has_only_names && sounds_secret(name),
                };
                visit(value, if is_secret && key == "users" { "" } else { name }, is_secret);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, key, is_secret)),
        _ if is_secret => *value = HIDDEN.into(),
        Value::String(text) if matches!(key, "url" | "broker") => *text = server_of(text),
        Value::String(text) if CALLS.contains(&key) => {
            if let Some((name, _)) = text.split_once('(').filter(|it| sounds_secret(it.1)) {
                *text = format!("{name}{HIDDEN}");
            }
        }
        _ => {}
    }
}

/// A login or a path may be all that it takes to publish.
fn server_of(address: &str) -> String {
    let Ok(url) = Url::parse(address) else { return HIDDEN.to_owned() };
    let login = if url[Position::BeforeUsername..Position::BeforeHost].is_empty() {
        ""
    } else {
        "(secret)@"
    };
    let rest = if matches!(&url[Position::BeforePath..], "" | "/") { "" } else { "/(secret)" };
    format!("{}://{login}{}{rest}", url.scheme(), &url[Position::BeforeHost..Position::AfterPort])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_secret_is_left_and_all_else_is() {
        let text = "
token: hush
viewers: [hush, {file: wall.txt}]
https: {certificate: a.pem, key: a.key}
broker: {listen: '0.0.0.0:1883', users: {file: hush, ann: {env: ANN}, bob: 1234}}
uplink: {node: barn, broker: 'mqtts://hush:hush@barn:8883'}
exports: [{influx: {url: 'http://db/write?p=hush', token: hush}}]
sensors:
  - {id: a, mqtt: {topic: t, decoder: \"bthome(bindkey = 'hush')\"}, operators: [{x: {api_key: hush}}]}
queries:
  token:
    sql: SELECT * FROM t WINDOW 1 s
    outputs: [{webhook: {url: 'https://ntfy.sh/hush', headers: {file: hush}, body: hush}}]";
        let mut manifest: Value = serde_yaml::from_str(text).unwrap();
        redact(&mut manifest);
        let shown = manifest.to_string();
        assert!(!shown.contains("hush") && !shown.contains("1234"), "{shown}");
        for kept in ["wall.txt", "a.key", "ANN", "@barn:8883", "bthome", "SELECT", "ntfy.sh/"] {
            assert!(shown.contains(kept), "{kept} is not in {shown}");
        }
    }
}
