//! Opening a connection: TCP, then TLS, then the MQTT handshake.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use rumqttc::tokio_rustls::TlsConnector;
use rumqttc::{Connect, ConnectReturnCode, LastWill, Packet, QoS};
use rustls::crypto::CryptoProvider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{PrivateKeyDer, ServerName};
use rustls::{ClientConfig, RootCertStore};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::session::Session;
use super::socket::{Incoming, Socket, Stream};
use super::{Options, Outage, inquiry};
use crate::manifest::{Broker, Tls};

/// Enough for a name lookup and a TLS handshake over a poor mobile link.
const TIMEOUT: Duration = Duration::from_secs(20);

/// Connects with a persistent session. Unless `resume`, one that the broker holds is ended first.
/// With `inquire`, the broker is first asked for its limit.
pub(super) async fn dial(
    options: Arc<Options>,
    resume: bool,
    inquire: bool,
) -> Result<Session, Outage> {
    let mut max_packet = None;
    let attempt = async {
        if inquire {
            let answer = inquiry::max_packet(open(&options.broker).await?, &options);
            max_packet = timeout(TIMEOUT / 2, answer).await.ok().flatten();
        }
        let (socket, session_present) = handshake(&options, false).await?;
        if resume || !session_present {
            return Ok(socket);
        }
        // MQTT 3.1.1 ends a session only through a connection that keeps none.
        socket.hang_up().await;
        handshake(&options, true).await?.0.hang_up().await;
        Ok(handshake(&options, false).await?.0)
    };
    let socket = timeout(TIMEOUT, attempt).await.unwrap_or_else(|_| Err(Outage::silent()))?;
    Ok(Session::new(socket, max_packet, options.keep_alive() / 2))
}

/// Gives the socket, and whether the broker had a session for this client.
async fn handshake(options: &Options, clean: bool) -> Result<(Socket, bool), Outage> {
    let mut connect = Connect::new(&options.client_id);
    connect.keep_alive = options.keep_alive().as_secs().try_into().unwrap_or(u16::MAX);
    connect.clean_session = clean;
    connect.last_will = options.will.as_ref().map(|will| {
        LastWill::new(&will.topic, will.payload.clone(), QoS::AtLeastOnce, will.retained)
    });
    if let Some(login) = &options.broker.login {
        connect.set_login(&login.user, login.password.expose());
    }

    let mut socket = Socket::new(open(&options.broker).await?);
    socket.send(&Packet::Connect(connect));
    loop {
        poll_fn(|cx| socket.poll_exchange(cx)).await?;
        match socket.receive()? {
            Some(Incoming::Packet(Packet::ConnAck(ack))) => {
                return match ack.code {
                    ConnectReturnCode::Success => Ok((socket, ack.session_present)),
                    code => Err(Outage::refused(code)),
                };
            }
            Some(_) => return Err(Outage::garbled("it does not start with CONNACK")),
            None => {}
        }
    }
}

async fn open(broker: &Broker) -> Result<Box<dyn Stream>, Outage> {
    let tcp = TcpStream::connect((broker.host.as_str(), broker.port)).await?;
    tcp.set_nodelay(true)?;
    let Some(tls) = &broker.tls else { return Ok(Box::new(tcp)) };
    let name = ServerName::try_from(broker.host.clone())
        .map_err(|error| Outage::new(error.to_string(), "check the broker's host"))?;
    let config = client_config(tls).map_err(|error| Outage::from(&error))?;
    Ok(Box::new(TlsConnector::from(Arc::new(config)).connect(name, tcp).await?))
}

/// The cryptography of every TLS connection that a node makes.
#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but cross-builds with ease")]
pub(crate) fn crypto() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

fn client_config(tls: &Tls) -> Result<ClientConfig, rustls::Error> {
    let mut roots = RootCertStore::empty();
    if tls.authorities.is_empty() {
        roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
    }
    for authority in &tls.authorities {
        roots.add(authority.clone())?;
    }
    let builder = ClientConfig::builder_with_provider(crypto())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let Some(identity) = &tls.identity else { return Ok(builder.with_no_client_auth()) };
    let key = PrivateKeyDer::from_pem_slice(identity.key.expose().as_bytes())
        .map_err(|error| rustls::Error::General(error.to_string()))?;
    builder.with_client_auth_cert(identity.chain.clone(), key)
}
