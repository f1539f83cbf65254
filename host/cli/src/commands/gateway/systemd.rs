//! Tells systemd how the gateway is doing, for a service with `Type=notify` and `WatchdogSec=`.

use std::env;
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use isotherm_node::api::{Backend, Request};

use crate::failure::Outcome;

/// Does nothing outside such a service.
pub(super) fn notify(state: &str) {
    let Some(name) = env::var_os("NOTIFY_SOCKET") else { return };
    let send = || {
        let socket = UnixDatagram::unbound()?;
        socket.set_nonblocking(true)?;
        socket.send_to_addr(state.as_bytes(), &address(&name)?)
    };
    if let Err(error) = send() {
        tracing::warn!("cannot tell systemd {state}: {error}");
    }
}

/// Feeds the watchdog for as long as the gateway answers, so that one which hangs is restarted.
pub(super) fn feed_watchdog(backend: Arc<dyn Backend>) -> Outcome {
    let number = |name| env::var(name).ok()?.parse::<u64>().ok();
    let is_ours = number("WATCHDOG_PID").is_none_or(|pid| pid == u64::from(std::process::id()));
    let Some(micros) = number("WATCHDOG_USEC").filter(|&micros| is_ours && micros > 0) else {
        return Ok(());
    };
    let runtime = super::signals::runtime()?;
    thread::spawn(move || {
        loop {
            if runtime.block_on(async { backend.call(Request::Status).await }).is_ok() {
                notify("WATCHDOG=1");
            }
            thread::sleep(Duration::from_micros(micros / 3));
        }
    });
    Ok(())
}

fn address(name: &OsStr) -> io::Result<SocketAddr> {
    match name.as_bytes() {
        #[cfg(target_os = "linux")]
        [b'@', name @ ..] => {
            use std::os::linux::net::SocketAddrExt;
            SocketAddr::from_abstract_name(name)
        }
        _ => SocketAddr::from_pathname(name),
    }
}
