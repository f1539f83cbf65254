//! Reads all of a device's fields, in as few requests as it will take.

use super::{Block, Device, Field, Transport};
use crate::{Cause, Fault};

/// The most that one request may ask for.
const MAX_REGISTERS: u32 = 125;
const MAX_BITS: u32 = 2000;

/// Samples one device.
pub struct Reader {
    device: Device,
    /// Each with the indexes of the fields in it.
    requests: Vec<(Block, Vec<usize>)>,
}

fn block_of(field: &Field) -> Block {
    Block { table: field.table, start: field.address, count: field.kind.width() }
}

/// Both in one, if `next` begins within `first` or just after. Many devices refuse a gap.
fn joined(first: Block, next: Block) -> Option<Block> {
    let end = |block: Block| u32::from(block.start) + u32::from(block.count);
    let count = end(first).max(end(next)).checked_sub(first.start.into())?;
    let most = if first.table.has_bits() { MAX_BITS } else { MAX_REGISTERS };
    let joins = first.table == next.table && u32::from(next.start) <= end(first) && count <= most;
    joins.then_some(Block { count: count as u16, ..first })
}

impl Reader {
    /// One that has asked nothing yet.
    pub fn new(device: Device) -> Self {
        let mut fields = Vec::from_iter(device.fields.iter().map(block_of).enumerate());
        fields.sort_by_key(|(_, block)| (block.table, block.start));
        let mut requests: Vec<(Block, Vec<usize>)> = Vec::new();
        for (index, block) in fields {
            match requests.last_mut() {
                Some((last, fields)) if let Some(both) = joined(*last, block) => {
                    *last = both;
                    fields.push(index);
                }
                _ => requests.push((block, vec![index])),
            }
        }
        Self { device, requests }
    }

    /// What it reads.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// Gives each field's value or fault, in their order, unless the whole device fails.
    ///
    /// Fields that are refused together are asked for one by one from then on. So a wrong address
    /// costs only its own field, and a device that takes only short requests is still read.
    pub fn sample(&mut self, line: &mut impl Transport) -> Result<Vec<Result<f64, Fault>>, Fault> {
        let mut values = vec![Ok(0.0); self.device.fields.len()];
        let mut next = 0;
        while let Some((block, indexes)) = self.requests.get(next) {
            match (line.read(&self.device, *block), &indexes[..]) {
                (Err(fault), _) if fault.cause != Cause::Exception => return Err(fault),
                (Err(fault), &[index]) => values[index] = Err(fault),
                (Err(_), _) => {
                    let alone =
                        |&index: &usize| (block_of(&self.device.fields[index]), vec![index]);
                    let apart = Vec::from_iter(indexes.iter().map(alone));
                    self.requests.splice(next..=next, apart);
                    continue;
                }
                (Ok(words), _) => {
                    for &index in indexes {
                        let field = &self.device.fields[index];
                        let words = &words[usize::from(field.address - block.start)..];
                        values[index] = field.decode(&words[..field.kind.width().into()]);
                    }
                }
            }
            next += 1;
        }
        Ok(values)
    }
}
