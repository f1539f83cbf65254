//! The I2C address that a host lends to a driver.

use embedded_hal::i2c::{self as hal, ErrorKind, NoAcknowledgeSource, Operation};

use super::glue::isotherm::bundle::i2c as host;
use super::{Cause, Device, Fault};

/// Takes an address, the bytes to write, and how many to read.
type Transfer = Box<dyn FnMut(u8, &[u8], usize) -> Result<Vec<u8>, Fault>>;

/// One chip on an I2C bus (capability `i2c`).
///
/// It is an embedded-hal [`I2c`](hal::I2c) bus too, so it can be handed to a driver crate. Any
/// address but [`Self::address`] is refused.
pub struct I2c {
    address: u8,
    transfer: Transfer,
}

impl I2c {
    /// For tests: a chip at `address`. `answer` gets the bytes written and the count to read.
    pub fn fake(
        address: u8,
        mut answer: impl FnMut(&[u8], usize) -> Result<Vec<u8>, Fault> + 'static,
    ) -> Self {
        let transfer = move |to: u8, written: &[u8], count| {
            if to != address {
                return Err(Fault::new(Cause::Denied, format!("{to:#04x} was not granted")));
            }
            answer(written, count)
        };
        Self { address, transfer: Box::new(transfer) }
    }

    /// The chip's 7-bit address.
    pub fn address(&self) -> u8 {
        self.address
    }

    /// Writes `bytes` to the chip.
    pub fn send(&mut self, bytes: &[u8]) -> Result<(), Fault> {
        self.exchange(self.address, bytes, 0).map(drop)
    }

    /// Reads `N` bytes from the chip.
    pub fn receive<const N: usize>(&mut self) -> Result<[u8; N], Fault> {
        self.read_after(&[])
    }

    /// Writes a register's number and, after a repeated start, reads `N` bytes.
    pub fn read_register<const N: usize>(&mut self, register: u8) -> Result<[u8; N], Fault> {
        self.read_after(&[register])
    }

    fn read_after<const N: usize>(&mut self, written: &[u8]) -> Result<[u8; N], Fault> {
        let mut bytes = [0; N];
        bytes.copy_from_slice(&self.exchange(self.address, written, N)?);
        Ok(bytes)
    }

    fn exchange(&mut self, address: u8, written: &[u8], count: usize) -> Result<Vec<u8>, Fault> {
        let bytes = (self.transfer)(address, written, count)?;
        if bytes.len() != count {
            let reason = format!("asked for {count} bytes and got {}", bytes.len());
            return Err(Fault::new(Cause::Other, reason));
        }
        Ok(bytes)
    }
}

impl Device for I2c {
    fn granted() -> Result<Self, Fault> {
        let transfer = |address, written: &[u8], count: usize| {
            Ok(host::transfer(address, written, count.try_into().unwrap_or(u32::MAX))?)
        };
        Ok(Self { address: host::address()?, transfer: Box::new(transfer) })
    }
}

impl hal::Error for Fault {
    fn kind(&self) -> ErrorKind {
        match self.cause {
            Cause::Absent => ErrorKind::NoAcknowledge(NoAcknowledgeSource::Unknown),
            Cause::StuckBus => ErrorKind::Bus,
            _ => ErrorKind::Other,
        }
    }
}

impl hal::ErrorType for I2c {
    type Error = Fault;
}

impl hal::I2c for I2c {
    /// Writes and then reads go as one transfer. A Pi's controller cannot write after a read
    /// without a stop, so such a transaction is refused.
    fn transaction(&mut self, address: u8, operations: &mut [Operation<'_>]) -> Result<(), Fault> {
        let (mut written, mut buffers) = (Vec::new(), Vec::new());
        for operation in operations {
            match operation {
                Operation::Read(buffer) => buffers.push(buffer),
                Operation::Write(bytes) if buffers.is_empty() => written.extend_from_slice(bytes),
                Operation::Write(_) => {
                    return Err(Fault::new(Cause::Other, "a transaction wrote after it read"));
                }
            }
        }
        let count = buffers.iter().map(|buffer| buffer.len()).sum();
        let answer = self.exchange(address, &written, count)?;
        let slots = buffers.into_iter().flat_map(|buffer| buffer.iter_mut());
        slots.zip(answer).for_each(|(slot, byte)| *slot = byte);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use embedded_hal::i2c::I2c as _;
    use embedded_hal::i2c::Operation::{Read, Write};

    use super::*;

    fn echo() -> I2c {
        I2c::fake(0x48, |written, _| Ok(written.to_vec()))
    }

    #[test]
    fn adjacent_writes_and_reads_go_as_one_transfer() {
        let (mut first, mut second) = ([0], [0; 2]);
        let mut operations = [Write(&[1, 2]), Write(&[3]), Read(&mut first), Read(&mut second)];
        echo().transaction(0x48, &mut operations).unwrap();
        assert_eq!((first, second), ([1], [2, 3]));
    }

    #[test]
    fn a_write_after_a_read_is_refused() {
        let fault = echo().transaction(0x48, &mut [Read(&mut [0]), Write(&[1])]).unwrap_err();
        assert_eq!(fault.reason, "a transaction wrote after it read");
    }
}
