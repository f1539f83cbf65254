//! The `broker` keys: a URL, a map with a login and certificates, or the embedded broker's settings.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use isotherm_files::read_text;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::CertifiedKey;
use serde::Deserialize;
use url::{Host, Url};

use super::secret::WrittenSecret;
use super::shape::{Entries, Listen, Parsed, TextOr};
use super::{KeyPath, Mistake, Secret};

const MAX_PEM_BYTES: usize = 4 << 20;

/// Whose broker a node uses.
#[derive(Clone, Debug, PartialEq)]
pub enum BrokerChoice {
    /// Its own.
    Embedded(Embedded),
    /// One that is already running.
    External(Broker),
}

/// The embedded broker's settings.
#[derive(Clone, Debug, PartialEq)]
pub struct Embedded {
    /// Where it listens. Port 0 asks for any free one.
    pub listen: SocketAddr,
    /// Passwords by user. With none, anyone who can reach the port is let in.
    pub users: BTreeMap<String, Secret>,
}

impl Default for Embedded {
    fn default() -> Self {
        Self { listen: (Ipv4Addr::LOCALHOST, 1883).into(), users: BTreeMap::new() }
    }
}

/// How to reach a broker. It prints as a URL without the login.
#[derive(Clone, Debug, PartialEq)]
pub struct Broker {
    /// A name or an IP address.
    pub host: String,
    /// The TCP port.
    pub port: u16,
    /// None for plain TCP.
    pub tls: Option<Tls>,
    /// None to connect anonymously.
    pub login: Option<Login>,
}

/// A user and a password.
#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    /// The user's name.
    pub user: String,
    /// Empty if the broker asks only for a name.
    pub password: Secret,
}

/// Whom to believe over TLS, and what to show them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Tls {
    /// With none, the system's authorities are used.
    pub authorities: Vec<CertificateDer<'static>>,
    /// The node's own certificate.
    pub identity: Option<Identity>,
}

/// A certificate of the node's own.
#[derive(Clone, Debug, PartialEq)]
pub struct Identity {
    /// The certificate, then its intermediates.
    pub chain: Vec<CertificateDer<'static>>,
    /// The private key, as PEM.
    pub key: Secret,
}

impl Identity {
    /// The certificate and its key, as TLS takes them. It fails if they do not belong together.
    pub(crate) fn certified(&self) -> Result<CertifiedKey, rustls::Error> {
        let key = PrivateKeyDer::from_pem_slice(self.key.expose().as_bytes())
            .map_err(|error| rustls::Error::General(error.to_string()))?;
        CertifiedKey::from_der(self.chain.clone(), key, &crate::mqtt::crypto())
    }
}

impl fmt::Display for Broker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scheme = if self.tls.is_some() { "mqtts" } else { "mqtt" };
        match self.host.contains(':') {
            true => write!(f, "{scheme}://[{}]:{}", self.host, self.port),
            false => write!(f, "{scheme}://{}:{}", self.host, self.port),
        }
    }
}

pub(super) type WrittenBroker = TextOr<Keys>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Keys {
    url: Option<String>,
    user: Option<String>,
    password: Option<WrittenSecret>,
    tls: Option<TlsFiles>,
    listen: Option<Parsed<Listen>>,
    users: Option<Entries<WrittenSecret>>,
    anonymous: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `ca`, or `certificate` and `key`")]
struct TlsFiles {
    ca: Option<PathBuf>,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a map with `certificate` and `key`")]
pub(super) struct IdentityFiles {
    certificate: PathBuf,
    key: PathBuf,
}

pub(super) fn check(
    written: WrittenBroker,
    base: &Path,
    path: &KeyPath,
) -> Result<BrokerChoice, Mistake> {
    match written {
        TextOr::Text(url) => from_url(&url, path).map(BrokerChoice::External),
        TextOr::Map(mut keys) => match keys.url.take() {
            Some(url) => keys.external(&url, base, path).map(BrokerChoice::External),
            None => keys.embedded(base, path).map(BrokerChoice::Embedded),
        },
    }
}

/// The messages leave the URL out, since it may hold a password.
fn from_url(text: &str, path: &KeyPath) -> Result<Broker, Mistake> {
    let wrong = |cause: &str| {
        path.mistake(format!("{cause}; write it like `mqtt://HOST:1883` or `mqtts://HOST:8883`"))
    };
    let url = Url::parse(text).map_err(|error| wrong(&format!("this is no URL ({error})")))?;
    let (tls, usual_port) = match url.scheme() {
        "mqtt" | "tcp" => (None, 1883),
        "mqtts" | "ssl" | "tls" => (Some(Tls::default()), 8883),
        _ => return Err(wrong("a broker's URL starts with `mqtt://` or `mqtts://`")),
    };
    let host = match url.host().ok_or_else(|| wrong("this URL has no host"))? {
        Host::Ipv6(address) => address.to_string(),
        host => host.to_string(),
    };
    if !matches!(url.path(), "" | "/") || url.query().is_some() || url.fragment().is_some() {
        return Err(wrong("a broker's URL ends with its port"));
    }
    let login = (!url.username().is_empty()).then(|| Login {
        user: percent_decoded(url.username()),
        password: Secret::new(percent_decoded(url.password().unwrap_or_default())),
    });
    Ok(Broker { host, port: url.port().unwrap_or(usual_port), tls, login })
}

/// Decodes as a form's value, with what only a form treats specially escaped first.
fn percent_decoded(text: &str) -> String {
    let pair = format!("={}", text.replace('+', "%2B").replace('&', "%26"));
    url::form_urlencoded::parse(pair.as_bytes()).map(|(_, value)| value).collect()
}

impl Keys {
    fn external(self, url: &str, base: &Path, path: &KeyPath) -> Result<Broker, Mistake> {
        let embedded_keys = [
            ("listen", self.listen.is_some()),
            ("users", self.users.is_some()),
            ("anonymous", self.anonymous.is_some()),
        ];
        path.refuse_keys(&embedded_keys, "is for the embedded broker; remove it, or remove `url`")?;
        let mut broker = from_url(url, &path.key("url"))?;
        if let Some(user) = self.user {
            broker.login = Some(Login { user, password: Secret::default() });
        }
        if let Some(password) = self.password {
            let Some(login) = &mut broker.login else {
                return Err(path.name("password").mistake("a password needs a user; add `user:`"));
            };
            login.password = password.read(base, &path.key("password"))?;
        }
        if let Some(files) = self.tls {
            if broker.tls.is_none() {
                let said = "`tls` is set, but this URL is for plain TCP; start it with `mqtts://`";
                return Err(path.key("url").mistake(said));
            }
            broker.tls = Some(files.read(base, &path.key("tls"))?);
        }
        Ok(broker)
    }

    fn embedded(self, base: &Path, path: &KeyPath) -> Result<Embedded, Mistake> {
        let external_keys = [
            ("user", self.user.is_some()),
            ("password", self.password.is_some()),
            ("tls", self.tls.is_some()),
        ];
        path.refuse_keys(&external_keys, "is for an outside broker; add that broker's `url`")?;
        let mut embedded = Embedded::default();
        if let Some(Parsed(Listen(address))) = self.listen {
            embedded.listen = address;
        }
        for (user, password) in self.users.unwrap_or_default().0 {
            let password = password.read(base, &path.key("users").key(&user))?;
            embedded.users.insert(user, password);
        }
        match (embedded.users.is_empty(), self.anonymous) {
            (true, None) if !embedded.listen.ip().is_loopback() => Err(path.key("listen").mistake(
                "anyone on the network could publish readings here; add `users`, or allow it \
                 with `anonymous: true`",
            )),
            (true, Some(false)) | (false, Some(true)) => Err(path.name("anonymous").mistake(
                "the broker has either `users` or `anonymous: true`; keep exactly one of them",
            )),
            _ => Ok(embedded),
        }
    }
}

fn read_pem(file: &Path, base: &Path, path: &KeyPath) -> Result<String, Mistake> {
    read_text(&base.join(file), MAX_PEM_BYTES).map_err(|error| path.unreadable(file, &error))
}

fn certificates(
    file: &Path,
    base: &Path,
    path: &KeyPath,
) -> Result<Vec<CertificateDer<'static>>, Mistake> {
    let found: Result<Vec<_>, _> =
        CertificateDer::pem_slice_iter(read_pem(file, base, path)?.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        path.mistake("this file holds no certificate; give a PEM file with BEGIN CERTIFICATE")
    })
}

impl IdentityFiles {
    pub(super) fn read(self, base: &Path, path: &KeyPath) -> Result<Identity, Mistake> {
        let identity = self.read_unchecked(base, path)?;
        identity.certified().map(|_| identity).map_err(|error| match error {
            rustls::Error::InconsistentKeys(_) => path
                .key("key")
                .mistake("this is not the certificate's key; give the two files of one renewal"),
            error => path.mistake(format!(
                "these cannot be served ({error}); use an X.509 v3 certificate, with an RSA key of \
                 at least 2,048 bits or an EC key"
            )),
        })
    }

    fn read_unchecked(self, base: &Path, path: &KeyPath) -> Result<Identity, Mistake> {
        let chain = certificates(&self.certificate, base, &path.key("certificate"))?;
        let key = read_pem(&self.key, base, &path.key("key"))?;
        if PrivateKeyDer::from_pem_slice(key.as_bytes()).is_err() {
            let said = "this file holds no private key; give a PEM key without a passphrase";
            return Err(path.key("key").mistake(said));
        }
        Ok(Identity { chain, key: Secret::new(key) })
    }
}

impl TlsFiles {
    fn read(self, base: &Path, path: &KeyPath) -> Result<Tls, Mistake> {
        let authorities =
            self.ca.map_or(Ok(Vec::new()), |file| certificates(&file, base, &path.key("ca")))?;
        let identity = match (self.certificate, self.key) {
            (Some(certificate), Some(key)) => {
                Some(IdentityFiles { certificate, key }.read_unchecked(base, path)?)
            }
            (None, None) => None,
            _ => return Err(path.mistake("`certificate` and `key` go together; give both")),
        };
        Ok(Tls { authorities, identity })
    }
}
