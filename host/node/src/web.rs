//! What all requests to other servers have in common.

use std::time::Duration;

use ureq::Agent;
use ureq::tls::TlsConfig;

use crate::manifest::Secret;

/// A client that follows no redirect and uses no proxy, so that secrets go only where they are sent.
pub(crate) fn agent(timeout: Duration) -> Agent {
    let tls = TlsConfig::builder().unversioned_rustls_crypto_provider(crate::mqtt::crypto());
    Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .http_status_as_error(false)
        .max_redirects(0)
        .proxy(None)
        .user_agent(concat!("isotherm/", env!("CARGO_PKG_VERSION")))
        .build()
        .into()
}

/// All that messages may say of a URL, since the rest may be a secret.
pub(crate) fn host(url: &Secret) -> String {
    let url = url::Url::parse(url.expose()).ok();
    url.and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default()
}
