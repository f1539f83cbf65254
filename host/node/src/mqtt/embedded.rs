//! The embedded broker, on a thread of its own.

use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, TcpListener};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

use mqtt5::broker::config::{BrokerConfig, StorageBackend, StorageConfig};
use mqtt5::broker::server::MqttBroker;
use tokio::sync::oneshot;

use super::gate::Gate;
use super::{Held, MAX_PACKET};
use crate::manifest::{Broker, Embedded, Login, Secret};

const MAX_CLIENTS: usize = 10_000;
/// These lie beyond the backlog's limits, and catch only last wills, which that does not see.
const MAX_RETAINED: usize = 200_000;
const MAX_QUEUED: usize = 200_000;
const MAX_QUEUED_BYTES: usize = 64 << 20;
const SESSION_EXPIRY: Duration = Duration::from_secs(24 * 3600);
/// Time for an answer from a device nearby, and the longest that a stop waits for slow ones.
const ROUND_TRIP: Duration = Duration::from_millis(100);
const LINGER: Duration = Duration::from_secs(2);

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
    gate: Arc<Gate>,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl EmbeddedBroker {
    /// Starts the broker, and returns once it is listening. Others wait for [`Self::open`].
    pub(crate) fn start(settings: &Embedded) -> Result<Self, StartError> {
        Self::spawn(settings).map_err(|error| match error.kind() {
            io::ErrorKind::AddrInUse => StartError::Taken(settings.listen),
            _ => StartError::Failed(settings.listen, error),
        })
    }

    fn spawn(settings: &Embedded) -> io::Result<Self> {
        // mqtt5 reports a failure to bind only as text, so the cause is found here.
        drop(TcpListener::bind(settings.listen)?);
        let gate = Arc::new(Gate::new(own_login()?, settings.users.clone()));
        let (listen, shared) = (settings.listen, gate.clone());

        let (started, outcome) = mpsc::channel();
        let (stop, stopped) = oneshot::channel();
        let thread = std::thread::Builder::new().name("broker".into()).spawn(move || {
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
            let served = runtime.and_then(|r| r.block_on(serve(listen, shared, &started, stopped)));
            if let Err(error) = served {
                tracing::error!("the embedded broker stopped: {error}");
                started.send(Err(error)).ok();
            }
        })?;
        let address = outcome.recv().map_err(io::Error::other)??;
        Ok(Self { address, gate, running: Some((stop, thread)) })
    }

    /// Lets other clients in.
    pub(crate) fn open(&self) {
        self.gate.opened.set(()).ok();
    }

    /// Takes messages only from this client from now on. Others still get theirs.
    pub(crate) async fn reserve_for(&self, client_id: &str) {
        self.gate.reserved_for.get_or_init(|| client_id.to_owned());
        // A QoS 2 message is passed on only after a second exchange with its sender.
        tokio::time::sleep(ROUND_TRIP).await;
    }

    /// Gives clients a moment to take what is queued for them.
    pub(crate) async fn linger(&self) {
        tokio::time::timeout(LINGER, self.gate.quiet_for(ROUND_TRIP)).await.ok();
    }

    /// What it holds for its clients.
    pub(crate) fn held(&self) -> Held {
        self.gate.backlog().held()
    }

    /// How this process connects to it.
    pub(crate) fn broker(&self) -> Broker {
        let host = match self.address.ip() {
            ip if !ip.is_unspecified() => ip,
            ip if ip.is_ipv4() => Ipv4Addr::LOCALHOST.into(),
            _ => Ipv6Addr::LOCALHOST.into(),
        };
        let login = Some(self.gate.login.clone());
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
    gate: Arc<Gate>,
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
        .with_event_handler(gate.clone())
        .with_storage(storage);
    let broker = MqttBroker::with_config(config).await.map_err(io::Error::other)?;
    let storage = broker.storage().as_ref().map(Arc::downgrade).unwrap_or_default();
    gate.broker.get_or_init(|| (Arc::downgrade(&broker.router()), storage));
    let mut broker = broker.with_auth_provider(gate);
    started.send(Ok(broker.local_addr().unwrap_or(listen))).ok();
    tokio::select! {
        outcome = broker.run() => outcome.map_err(io::Error::other),
        _ = stopped => Ok(()),
    }
}
