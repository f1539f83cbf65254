//! A TCP proxy on loopback that counts bytes, and can slow them or cut them off.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::Duration;

/// Its threads last as long as the program.
pub(crate) struct Proxy {
    pub(crate) port: u16,
    bytes: AtomicU64,
    /// Bytes a second each way; 0 for no limit.
    rate: AtomicU64,
    /// None while it is cut.
    open: Mutex<Option<Vec<TcpStream>>>,
}

impl Proxy {
    pub(crate) fn to(port: u16) -> io::Result<Arc<Self>> {
        let listener = TcpListener::bind("127.0.0.1:0")?;
        let (own, open) = (listener.local_addr()?.port(), Some(Vec::new()).into());
        let proxy = Arc::new(Self { port: own, bytes: 0.into(), rate: 0.into(), open });
        let accepting = proxy.clone();
        thread::spawn(move || {
            listener.incoming().flatten().for_each(|it| drop(accepting.join(it, port)))
        });
        Ok(proxy)
    }

    /// In both directions, so far.
    pub(crate) fn bytes(&self) -> f64 {
        self.bytes.load(Relaxed) as f64
    }

    pub(crate) fn cut(&self) {
        let open = self.open.lock().unwrap_or_else(PoisonError::into_inner).take();
        open.into_iter().flatten().for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
    }

    pub(crate) fn mend(&self, bytes_a_second: u64) {
        self.rate.store(bytes_a_second, Relaxed);
        *self.open.lock().unwrap_or_else(PoisonError::into_inner) = Some(Vec::new());
    }

    fn join(self: &Arc<Self>, near: TcpStream, port: u16) -> io::Result<()> {
        let mut open = self.open.lock().unwrap_or_else(PoisonError::into_inner);
        let Some(open) = &mut *open else { return Ok(()) };
        let far = TcpStream::connect(("127.0.0.1", port))?;
        for (from, to) in [(near.try_clone()?, far.try_clone()?), (far, near)] {
            open.push(from.try_clone()?);
            let proxy = self.clone();
            thread::spawn(move || (proxy.carry(&from, &to), to.shutdown(Shutdown::Both)));
        }
        Ok(())
    }

    fn carry(&self, mut from: &TcpStream, mut to: &TcpStream) -> io::Result<()> {
        to.set_nodelay(true)?;
        let mut bytes = [0; 1024];
        while let count @ 1.. = from.read(&mut bytes)? {
            let micros = (1_000_000 * count as u64).checked_div(self.rate.load(Relaxed));
            thread::sleep(Duration::from_micros(micros.unwrap_or(0)));
            self.bytes.fetch_add(count as u64, Relaxed);
            to.write_all(&bytes[..count])?;
        }
        Ok(())
    }
}
