//! Why a broker cannot be reached, and what to do about it.

use std::io::{self, ErrorKind};

use rumqttc::ConnectReturnCode;
use rustls::{AlertDescription, CertificateError};
use serde::{Deserialize, Serialize};

/// Why there is no connection.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
#[error("{reason}; {hint}")]
pub(crate) struct Outage {
    /// What happened.
    pub(crate) reason: String,
    /// What to check.
    pub(crate) hint: String,
}

impl Outage {
    pub(super) fn new(reason: impl Into<String>, hint: &str) -> Self {
        Self { reason: reason.into(), hint: hint.to_owned() }
    }

    pub(super) fn silent() -> Self {
        Self::new("the broker does not answer", "check the network, and the broker's address")
    }

    pub(super) fn closed() -> Self {
        let hint = "if this repeats, see the broker's log, and check that no other node has this \
                    name and that the port needs no TLS (`mqtts://`)";
        Self::new("the broker closed the connection", hint)
    }

    pub(super) fn garbled(cause: impl std::fmt::Display) -> Self {
        let hint = "check the port, and whether it needs `mqtt://` or `mqtts://`";
        Self::new(format!("the answer is not MQTT 3.1.1 ({cause})"), hint)
    }

    pub(super) fn refused(code: ConnectReturnCode) -> Self {
        use ConnectReturnCode::*;
        let (what, hint) = match code {
            BadUserNamePassword | NotAuthorized => ("login", "check `user` and `password`"),
            BadClientId => ("client id", "try a shorter `node` name"),
            RefusedProtocolVersion => ("protocol version", "let it accept MQTT 3.1.1"),
            ServiceUnavailable | Success => ("connection", "see the broker's log"),
        };
        Self::new(format!("the broker refused the {what}"), hint)
    }
}

impl From<&rustls::Error> for Outage {
    fn from(error: &rustls::Error) -> Self {
        use CertificateError::*;
        use rustls::Error::{AlertReceived, InvalidCertificate, InvalidMessage};
        let hint = match error {
            InvalidCertificate(ExpiredContext { .. } | NotValidYetContext { .. }) => {
                "check this machine's clock, and the dates of the broker's certificate"
            }
            InvalidCertificate(NotValidForName | NotValidForNameContext { .. }) => {
                "use a host that is among the certificate's subject alternative names"
            }
            InvalidCertificate(Other(other)) if let Some(hint) = certificate_hint(other) => hint,
            InvalidCertificate(_) => {
                "set `tls.ca` to the authority that signed the certificate, or to the certificate \
                 itself if it is self-signed"
            }
            AlertReceived(AlertDescription::CertificateRequired | AlertDescription::UnknownCA) => {
                "set `tls.certificate` and `tls.key` to ones that the broker accepts"
            }
            InvalidMessage(_) => "check that this port speaks TLS, or use `mqtt://`",
            _ => "check the files under `tls`, and see the broker's log",
        };
        Self::new(format!("TLS failed: {error}"), hint)
    }
}

/// Certificates that OpenSSL makes by default and accepts, and that `tls.ca` cannot mend.
fn certificate_hint(error: &rustls::OtherError) -> Option<&'static str> {
    match error.0.downcast_ref()? {
        webpki::Error::CaUsedAsEndEntity => Some(
            "the broker's certificate is self-signed as an authority; make it again with `-addext \
             basicConstraints=CA:FALSE -addext subjectAltName=DNS:HOST`, and set `tls.ca` to it",
        ),
        webpki::Error::UnsupportedCertVersion => Some(
            "a certificate is of X.509 version 1; sign it again with an extension, such as \
             `subjectAltName=DNS:HOST` in `-extfile`, which makes it version 3",
        ),
        _ => None,
    }
}

impl From<io::Error> for Outage {
    fn from(error: io::Error) -> Self {
        if let Some(tls) = error.get_ref().and_then(|inner| inner.downcast_ref::<rustls::Error>()) {
            return tls.into();
        }
        match error.kind() {
            ErrorKind::ConnectionRefused => Self::new(
                "nothing is listening at the broker's address",
                "start the broker, or check its host and port",
            ),
            ErrorKind::ConnectionReset | ErrorKind::BrokenPipe | ErrorKind::UnexpectedEof => {
                Self::closed()
            }
            _ => Self::new(error.to_string(), "check the network, and the broker's address"),
        }
    }
}
