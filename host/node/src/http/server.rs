//! The listener: a thread of its own, and a bound on what each connection can hold.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rumqttc::tokio_rustls::TlsAcceptor;
use rustls::ServerConfig;
use rustls::sign::SingleCertAndKey;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Semaphore, oneshot};

use super::limits::Limits;
use super::stall::Impatient;
use super::{Admission, routes};
use crate::api::Backend;
use crate::manifest::Identity;

/// The wait after a failed `accept`, which fails again at once while no descriptor is free.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A running HTTP server. Dropping it closes the port and every connection.
#[derive(Debug)]
pub struct Server {
    address: SocketAddr,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// The address could not be listened on.
#[derive(Debug, thiserror::Error)]
#[error("cannot listen on {address}: {cause}{}", self.fix())]
pub struct ServeError {
    address: SocketAddr,
    cause: io::Error,
}

impl ServeError {
    fn fix(&self) -> &'static str {
        match self.cause.kind() {
            io::ErrorKind::AddrInUse => "; stop what is using it, or choose another port",
            io::ErrorKind::AddrNotAvailable => "; choose an address of this machine",
            io::ErrorKind::PermissionDenied => "; choose a port above 1023",
            _ => "",
        }
    }
}

impl Server {
    /// Serves `backend` and the dashboard. `extra` goes under `/api/v1`, behind the token.
    pub fn start(
        address: SocketAddr,
        admission: impl Into<Admission>,
        backend: Arc<dyn Backend>,
        extra: Router,
    ) -> Result<Self, ServeError> {
        let (admission, limits) = (admission.into(), Limits::default());
        let tls = admission.https.as_ref().map(acceptor).transpose().map_err(io::Error::other);
        let router = routes::all(admission, backend, extra, limits);
        tls.and_then(|tls| Self::serve(address, tls, router, limits))
            .map_err(|cause| ServeError { address, cause })
    }

    /// Where it listens, with the port that was chosen for port 0.
    pub fn address(&self) -> SocketAddr {
        self.address
    }

    pub(super) fn serve(
        address: SocketAddr,
        tls: Option<TlsAcceptor>,
        router: Router,
        limits: Limits,
    ) -> io::Result<Self> {
        let listener = std::net::TcpListener::bind(address)?;
        listener.set_nonblocking(true)?;
        let address = listener.local_addr()?;
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let listener = {
            let _inside = runtime.enter();
            TcpListener::from_std(listener)?
        };
        runtime.spawn(accept(listener, tls, router, limits));
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("http".to_owned()).spawn(move || {
            runtime.block_on(stopped).ok();
        })?;
        Ok(Self { address, running: Some((stop, thread)) })
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            thread.join().ok();
        }
    }
}

fn acceptor(identity: &Identity) -> Result<TlsAcceptor, rustls::Error> {
    let config = ServerConfig::builder_with_provider(crate::mqtt::crypto())
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_cert_resolver(Arc::new(SingleCertAndKey::from(identity.certified()?)));
    Ok(Arc::new(config).into())
}

/// Connections past the limit wait in the kernel's backlog, where they cost nothing.
async fn accept(listener: TcpListener, tls: Option<TlsAcceptor>, router: Router, limits: Limits) {
    let room = Arc::new(Semaphore::new(limits.connections));
    while let Ok(seat) = room.clone().acquire_owned().await {
        match listener.accept().await {
            Ok((socket, _)) => {
                let connection = greet(socket, tls.clone(), router.clone(), limits);
                tokio::spawn(async move {
                    connection.await;
                    drop(seat);
                });
            }
            Err(error) => {
                tracing::debug!("cannot accept an HTTP connection: {error}");
                tokio::time::sleep(ACCEPT_PAUSE).await;
            }
        }
    }
}

async fn greet(socket: TcpStream, tls: Option<TlsAcceptor>, router: Router, limits: Limits) {
    socket.set_nodelay(true).ok();
    let socket = Impatient::new(socket, limits.stall);
    let Some(tls) = tls else { return converse(socket, router, limits).await };
    match tokio::time::timeout(limits.head, tls.accept(socket)).await {
        Ok(Ok(socket)) => converse(socket, router, limits).await,
        Ok(Err(error)) => tracing::debug!("a TLS handshake failed: {error}"),
        Err(_) => tracing::debug!("a TLS handshake took too long"),
    }
}

async fn converse(socket: impl AsyncRead + AsyncWrite + Unpin, router: Router, limits: Limits) {
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(limits.head)
        .max_buf_size(Limits::HEAD_BYTES)
        .serve_connection(TokioIo::new(socket), TowerToHyperService::new(router));
    if let Err(error) = connection.await {
        tracing::debug!("an HTTP connection ended: {error}");
    }
}
