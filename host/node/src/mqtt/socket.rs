//! A stream with a buffer each way: packets go in and out without waiting, and bytes move on a poll.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, BytesMut};
use rumqttc::Packet;
use rumqttc::mqttbytes::{self, Error};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::{MAX_PACKET, Outage};

/// The most bytes read at once, which bounds a batch.
const READ_SIZE: usize = 64 << 10;
/// With this much unsent, reading stops too, so that acknowledgements cannot pile up.
const MAX_UNSENT: usize = 8 << 20;

pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) enum Incoming {
    Packet(Packet),
    /// The head of a message whose payload is being thrown away as it comes.
    Oversize {
        topic: String,
        packet_id: Option<u16>,
        bytes: usize,
    },
}

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    chunk: Box<[u8]>,
    input: BytesMut,
    /// How much of an oversize packet is still to come.
    skip: usize,
    output: BytesMut,
    /// Whether TLS may still hold written bytes.
    unflushed: bool,
}

impl Socket {
    pub(super) fn new(stream: Box<dyn Stream>) -> Self {
        let (input, output) = (BytesMut::new(), BytesMut::new());
        Self { stream, chunk: vec![0; READ_SIZE].into(), input, skip: 0, output, unflushed: false }
    }

    pub(super) fn send(&mut self, packet: &Packet) {
        let written = packet.write(&mut self.output, usize::MAX);
        debug_assert!(written.is_ok(), "sizes and packet ids are checked before this");
    }

    pub(super) fn unsent(&self) -> usize {
        self.output.len()
    }

    /// The next packet among the bytes already read.
    pub(super) fn receive(&mut self) -> Result<Option<Incoming>, Outage> {
        if self.skip > 0 {
            let skipped = self.skip.min(self.input.len());
            self.input.advance(skipped);
            self.skip -= skipped;
        }
        match Packet::read(&mut self.input, MAX_PACKET) {
            Ok(packet) => Ok(Some(Incoming::Packet(packet))),
            Err(Error::InsufficientBytes(_)) => Ok(None),
            Err(Error::PayloadSizeLimitExceeded(length)) if self.input[0] >> 4 == 3 => {
                Ok(self.pass_over(length))
            }
            Err(error) => Err(Outage::garbled(error)),
        }
    }

    /// Starts to skip a PUBLISH of `length` bytes after its fixed header, once its topic is here.
    fn pass_over(&mut self, length: usize) -> Option<Incoming> {
        let Err(Error::InsufficientBytes(missing)) = mqttbytes::check(self.input.iter(), length)
        else {
            return None;
        };
        let total = self.input.len() + missing;
        let mut body = self.input.get(total - length..)?;
        let topic_length = usize::from(body.try_get_u16().ok()?);
        let (topic, mut rest) = body.split_at_checked(topic_length)?;
        let has_id = self.input[0] & 0b0110 != 0;
        let packet_id = if has_id { Some(rest.try_get_u16().ok()?) } else { None };
        let topic = String::from_utf8_lossy(topic).into_owned();
        self.skip = total;
        Some(Incoming::Oversize { topic, packet_id, bytes: rest.len() + missing })
    }

    /// Writes all that it can, and is ready once something has been read.
    pub(super) fn poll_exchange(&mut self, cx: &mut Context) -> Poll<Result<(), Outage>> {
        if self.poll_flush(cx)?.is_pending() && self.unsent() > MAX_UNSENT {
            return Poll::Pending;
        }
        let mut chunk = ReadBuf::new(&mut self.chunk);
        ready!(Pin::new(&mut self.stream).poll_read(cx, &mut chunk))?;
        self.input.extend_from_slice(chunk.filled());
        Poll::Ready(if chunk.filled().is_empty() { Err(Outage::closed()) } else { Ok(()) })
    }

    pub(super) fn poll_flush(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while !self.output.is_empty() {
            match ready!(Pin::new(&mut self.stream).poll_write(cx, &self.output))? {
                0 => return Poll::Ready(Err(io::ErrorKind::BrokenPipe.into())),
                written => self.output.advance(written),
            }
            self.unflushed = true;
        }
        if self.unflushed {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
            self.unflushed = false;
        }
        Poll::Ready(Ok(()))
    }

    /// Says goodbye and waits for the broker to hang up. Closing with bytes unread would reset the
    /// connection, and the broker might never see the last packets.
    pub(super) async fn hang_up(mut self) {
        self.send(&Packet::Disconnect);
        while std::future::poll_fn(|cx| self.poll_exchange(cx)).await.is_ok() {
            self.input.clear();
        }
    }
}
