//! One connection or serial port, and what its errors mean to a user.

use std::fs::{File, TryLockError};
use std::io::{self, ErrorKind};
use std::time::Duration;

use rustix::fs::{Mode, OFlags};
use serial2_tokio::{CharSize, FlowControl, SerialPort, Settings, StopBits};
use tokio::net::TcpStream;
use tokio::runtime::{Builder, Runtime};
use tokio::time::{sleep, timeout};
use tokio_modbus::client::{Client, Context, rtu, tcp};
use tokio_modbus::slave::SlaveContext;
use tokio_modbus::{Error, ExceptionCode, Request, Response, Slave};

use super::{Device, Link, Parity, Serial, Table};
use crate::{Cause, Fault};

/// The least silence before a request on a serial line. Cheap probes need more than the standard's.
const SHORTEST_GAP: Duration = Duration::from_millis(10);

type Answer = Result<Response, ExceptionCode>;

/// Neighbouring addresses of one table, as one request asks for them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is its name")]
pub struct Block {
    pub table: Table,
    pub start: u16,
    pub count: u16,
}

/// Carries requests to devices.
pub trait Transport {
    /// Blocks, and gives a word for each address. [`Cause::Exception`] is a fault of this block
    /// alone, and any other is one of the whole device.
    fn read(&mut self, device: &Device, block: Block) -> Result<Vec<u16>, Fault>;
}

/// A connection or port, opened when it is needed and again after each failure.
#[derive(Default)]
pub struct Line {
    open: Option<(Link, Open)>,
    runtime: Option<Runtime>,
}

enum Open {
    Tcp(Context),
    Serial { port: SerialPort, baud: u32, _lock: File },
}

/// Why a request got no answer.
#[derive(PartialEq)]
enum Failure {
    Timeout,
    CutOff,
    Garbled(String),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            // At the end of a stream, the crate gives whatever error the thread had last.
            Error::Transport(error) if error.kind() != ErrorKind::InvalidData => Self::CutOff,
            _ => Self::Garbled(error.to_string()),
        }
    }
}

impl Transport for Line {
    fn read(&mut self, device: &Device, block: Block) -> Result<Vec<u16>, Fault> {
        let kept = self.open.take().filter(|(link, _)| *link == device.link);
        let start = || Builder::new_current_thread().enable_all().build();
        let runtime = self.runtime.take().map_or_else(start, Ok);
        let runtime = self.runtime.insert(runtime.map_err(|error| closed(&device.link, &error))?);
        let (open, answer) = runtime.block_on(async {
            if let Some((_, mut open)) = kept {
                match open.call(device, block).await {
                    // Devices close idle connections, and another's late answer may be in the way.
                    Err(Failure::CutOff | Failure::Garbled(_)) => {}
                    answer => return Ok((open, answer)),
                }
            }
            let mut open = Open::new(device).await.map_err(|error| closed(&device.link, &error))?;
            let answer = open.call(device, block).await;
            Ok::<_, Fault>((open, answer))
        })?;
        // A late answer over TCP must not be taken for the next one. A port is emptied instead.
        let is_serial = matches!(open, Open::Serial { .. });
        let is_usable = answer.is_ok() || is_serial && answer == Err(Failure::Timeout);
        self.open = is_usable.then(|| (device.link.clone(), open));
        let response = answer.map_err(|failure| failed(device, failure))?;
        let words = match response.map_err(|code| refused(device, block, code))? {
            Response::ReadCoils(bits) | Response::ReadDiscreteInputs(bits) => {
                bits.into_iter().take(block.count.into()).map(u16::from).collect()
            }
            Response::ReadHoldingRegisters(words) | Response::ReadInputRegisters(words) => words,
            _ => Vec::new(),
        };
        if words.len() != usize::from(block.count) {
            let problem = format!("it has {} values, not {}", words.len(), block.count);
            return Err(failed(device, Failure::Garbled(problem)));
        }
        Ok(words)
    }
}

impl Open {
    async fn new(device: &Device) -> io::Result<Self> {
        match &device.link {
            Link::Tcp(address) => {
                let stream = timeout(device.timeout.into(), TcpStream::connect(address)).await??;
                stream.set_nodelay(true)?;
                Ok(Self::Tcp(tcp::attach(stream)))
            }
            Link::Serial(serial) => open_port(serial),
        }
    }

    async fn call(&mut self, device: &Device, block: Block) -> Result<Answer, Failure> {
        let Block { table, start, count } = block;
        let request = match table {
            Table::Coil => Request::ReadCoils(start, count),
            Table::Discrete => Request::ReadDiscreteInputs(start, count),
            Table::Holding => Request::ReadHoldingRegisters(start, count),
            Table::Input => Request::ReadInputRegisters(start, count),
        };
        let (mut patience, mut fresh) = (Duration::from(device.timeout), None);
        let context = match self {
            Self::Tcp(context) => context,
            Self::Serial { port, baud, .. } => {
                let character = Duration::from_secs(11) / (*baud).max(1);
                sleep(SHORTEST_GAP.max(character * 4)).await;
                let data = if table.has_bits() { count.div_ceil(8) } else { count * 2 };
                patience += character * (13 + u32::from(data));
                port.discard_input_buffer().map_err(Error::from)?;
                fresh.insert(rtu::attach(port.try_clone().map_err(Error::from)?))
            }
        };
        context.set_slave(Slave(device.unit));
        Ok(timeout(patience, context.call(request)).await.map_err(|_| Failure::Timeout)??)
    }
}

fn open_port(serial: &Serial) -> io::Result<Open> {
    // A line has one master, whose settings another must not even change.
    let flags = OFlags::RDONLY | OFlags::NOCTTY | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let lock = File::from(rustix::fs::open(&serial.port, flags, Mode::empty())?);
    lock.try_lock().map_err(|error| match error {
        TryLockError::WouldBlock => ErrorKind::ResourceBusy.into(),
        TryLockError::Error(error) => error,
    })?;
    let port = SerialPort::open(&serial.port, |mut settings: Settings| {
        settings.set_raw();
        settings.set_baud_rate(serial.baud)?;
        settings.set_char_size(CharSize::Bits8);
        settings.set_flow_control(FlowControl::None);
        settings.set_stop_bits(if serial.stop_bits == 2 { StopBits::Two } else { StopBits::One });
        settings.set_parity(match serial.parity {
            Parity::None => serial2_tokio::Parity::None,
            Parity::Even => serial2_tokio::Parity::Even,
            Parity::Odd => serial2_tokio::Parity::Odd,
        });
        Ok(settings)
    })?;
    Ok(Open::Serial { port, baud: serial.baud, _lock: lock })
}

fn closed(link: &Link, error: &io::Error) -> Fault {
    let hint = match (link, error.kind()) {
        (Link::Tcp(_), _) => "check the address under `tcp`, and that Modbus TCP is switched on",
        (_, ErrorKind::NotFound) => "check `port`; adapters are listed in /dev/serial/by-id",
        (_, ErrorKind::PermissionDenied) => "put the gateway's user in the group `dialout`",
        (_, ErrorKind::ResourceBusy) => "stop the gateway or program that is using it",
        _ => "check that `port` is a serial port, which allows this `baud` and `parity`",
    };
    Fault::new(Cause::NoBus, format!("{link} cannot be opened ({error})")).with_hint(hint)
}

fn failed(device: &Device, failure: Failure) -> Fault {
    let Device { link, unit, timeout, .. } = device;
    let (cause, what) = match failure {
        Failure::Timeout => (Cause::Absent, format!("does not answer within {timeout}")),
        Failure::CutOff => (Cause::NoBus, "was cut off".to_owned()),
        Failure::Garbled(how) => (Cause::Checksum, format!("gave a senseless answer ({how})")),
    };
    let hint = match link {
        Link::Tcp(_) => {
            "check `unit`, that the port speaks Modbus TCP, and that it takes one more client"
        }
        Link::Serial(_) => {
            "check `unit`, `baud` and `parity`, its power, and whether A and B are swapped"
        }
    };
    Fault::new(cause, format!("unit {unit} on {link} {what}")).with_hint(hint)
}

fn refused(device: &Device, Block { table, start, .. }: Block, code: ExceptionCode) -> Fault {
    use ExceptionCode::*;
    let (cause, hint) = match code {
        GatewayPathUnavailable | GatewayTargetDevice => {
            (Cause::Absent, "the gateway cannot reach it; check `unit`, its power and its wires")
        }
        IllegalFunction => (Cause::Exception, "try `input` in place of `holding`, or the reverse"),
        IllegalDataAddress | IllegalDataValue => (
            Cause::Exception,
            "check the address and `type`; a data sheet's 30001 is `input: 0`, and its 40001 is \
             `holding: 0`",
        ),
        _ => (Cause::Exception, "see the device's manual; if it is busy, raise `every`"),
    };
    let (unit, number) = (device.unit, u8::from(code));
    let reason = format!("unit {unit} answers `{table}: {start}` with exception {number} ({code})");
    Fault::new(cause, reason).with_hint(hint)
}
