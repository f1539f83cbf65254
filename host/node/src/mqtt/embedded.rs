//! The embedded broker, on a thread of its own.

use std::collections::BTreeMap;
use std::future::ready;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use futures_util::future::BoxFuture;
use mqtt5::broker::auth::{AuthProvider, AuthResult};
use mqtt5::broker::config::{BrokerConfig, StorageBackend, StorageConfig};
use mqtt5::broker::server::MqttBroker;
use mqtt5::packet::connect::ConnectPacket;
use mqtt5::protocol::v5::reason_codes::ReasonCode;
use subtle::ConstantTimeEq;
use tokio::sync::oneshot;

use super::MAX_PACKET;
use crate::manifest::{Broker, Embedded, Login, Secret};

const MAX_CLIENTS: usize = 10_000;
const MAX_RETAINED: usize = 100_000;
const MAX_QUEUED: usize = 10_000;
const MAX_QUEUED_BYTES: usize = 16 << 20;
const SESSION_EXPIRY: Duration = Duration::from_secs(24 * 3600);

/// Why the embedded broker did not start.
#[derive(Debug, thiserror::Error)]
pub(crate) enum StartError {
    /// Another program has the port.
    #[error(
        "the embedded broker cannot listen on {0}, which is in use; to use the broker that runs \
         there write `broker: mqtt://{0}`, or choose another port with `broker: {{listen: ...}}`"
    )]
    Taken(SocketAddr),
    /// Anything else.
    #[error("the embedded broker cannot listen on {0}: {1}; check `broker.listen`")]
    Failed(SocketAddr, io::Error),
}

/// A running broker that keeps everything in memory. Dropping it stops it and frees the port.
#[derive(Debug)]
pub(crate) struct EmbeddedBroker {
    /// Where it listens, with the real port if 0 was asked for.
    pub(super) address: SocketAddr,
    login: Login,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl EmbeddedBroker {
    /// Starts the broker, and returns once it is listening.
    pub(crate) fn start(settings: &Embedded) -> Result<Self, StartError> {
        Self::spawn(settings).map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => StartError::Taken(settings.listen),
            _ => StartError::Failed(settings.listen, error),
        })
    }

    fn spawn(settings: &Embedded) -> io::Result<Self> {
        // mqtt5 reports a failure to bind only as text, so the cause is found here.
        drop(TcpListener::bind(settings.listen)?);
        let login = own_login()?;
        let mut users = settings.users.clone();
        users.insert(login.user.clone(), login.password.clone());
        let (listen, gate) = (settings.listen, Gate { users, open: settings.users.is_empty() });

        let (started, outcome) = mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("broker".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let served = runtime.and_then(|r| r.block_on(serve(listen, gate, &started, stopped)));
            if let Err(error) = served {
                tracing::error!("the embedded broker stopped: {error}");
                started.send(Err(error)).ok();
            }
        })?;
        let address = outcome.recv().map_err(io::Error::other)??;
        Ok(Self { address, login, running: Some((stop, thread)) })
    }

    /// How this process connects to it.
    pub(crate) fn broker(&self) -> Broker {
        let host = match self.address.ip() {
            ip if !ip.is_unspecified() => ip,
            ip if ip.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
            _ => Ipv6Addr::LOCALHOST.into(),
        };
        let login = Some(self.login.clone());
        Broker { host: host.to_string(), port: self.address.port(), tls: None, login }
    }
}

impl Drop for EmbeddedBroker {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

/// The node's own login, which no one else can know.
fn own_login() -> io::Result<Login> {
    let mut password = [0; 16];
    getrandom::fill(&mut password).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(Login { user: "$isotherm".into(), password: Secret::new(hex::encode(password)) })
}

async fn serve(
    listen: SocketAddr,
    gate: Gate,
    started: &mpsc::Sender<io::Result<SocketAddr>>,
    stopped: oneshot::Receiver<()>,
) -> io::Result<()> {
    let storage = StorageConfig::new()
        .with_backend(StorageBackend::Memory)
        .with_max_queued_messages_per_client(MAX_QUEUED)
        .with_max_queued_bytes_per_client(MAX_QUEUED_BYTES);
    let config = BrokerConfig::new()
        .with_bind_address(listen)
        .with_max_clients(MAX_CLIENTS)
        .with_max_packet_size(MAX_PACKET)
        .with_max_retained_messages(MAX_RETAINED)
        .with_session_expiry(SESSION_EXPIRY)
        .with_sys_topics_enabled(false)
        .with_storage(storage);
    let broker = MqttBroker::with_config(config).await.map_err(io::Error::other)?;
    let mut broker = broker.with_auth_provider(Arc::new(gate));
    started.send(Ok(broker.local_addr().unwrap_or(listen))).ok();
    tokio::select! {
        outcome = broker.run() => outcome.map_err(io::Error::other),
        _ = stopped => Ok(()),
    }
}

/// Checks passwords. Whoever is let in may use every topic.
struct Gate {
    users: BTreeMap<String, Secret>,
    open: bool,
}

impl AuthProvider for Gate {
    fn authenticate<'a>(
        &'a self,
        connect: &'a ConnectPacket,
        _: SocketAddr,
    ) -> BoxFuture<'a, mqtt5::Result<AuthResult>> {
        let expected = connect.username.as_ref().and_then(|user| self.users.get(user));
        let given = connect.password.as_deref().unwrap_or_default();
        let known = expected.is_some_and(|secret| secret.expose().as_bytes().ct_eq(given).into());
        let result = if self.open || known {
            AuthResult::success()
        } else {
            AuthResult::fail(ReasonCode::BadUsernameOrPassword)
        };
        Box::pin(ready(Ok(result)))
    }

    fn authorize_publish<'a>(&'a self, _: &str, _: Option<&str>, _: &str) -> BoxFuture<'a, bool> {
        Box::pin(ready(true))
    }

    fn authorize_subscribe<'a>(&'a self, _: &str, _: Option<&str>, _: &str) -> BoxFuture<'a, bool> {
        Box::pin(ready(true))
    }
}
