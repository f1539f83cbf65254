//! Every file is a row of frames: a magic number, a length, a checksum and one record.

use serde::{Deserialize, Serialize};

const MAGIC: [u8; 4] = *b"\xf5ISO";
const HEADER: usize = 12;

/// Where a frame lies in its file.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Extent {
    pub(crate) offset: u64,
    pub(crate) length: u32,
}

/// Appends `record` to `out`.
pub(crate) fn put(out: &mut Vec<u8>, record: &impl Serialize) {
    let payload = postcard::to_stdvec(record).expect("records hold sequences of known length");
    out.extend(MAGIC);
    out.extend((payload.len() as u32).to_le_bytes());
    out.extend(crc32fast::hash(&payload).to_le_bytes());
    out.extend_from_slice(&payload);
}

/// The record that `bytes` begin with, and its frame's length; none if it is damaged.
pub(crate) fn parse<'a, T: Deserialize<'a>>(bytes: &'a [u8]) -> Option<(T, usize)> {
    let (length, rest) = bytes.strip_prefix(&MAGIC)?.split_first_chunk()?;
    let (checksum, rest) = rest.split_first_chunk()?;
    let payload = rest.get(..u32::from_le_bytes(*length) as usize)?;
    if crc32fast::hash(payload) != u32::from_le_bytes(*checksum) {
        return None;
    }
    Some((postcard::from_bytes(payload).ok()?, HEADER + payload.len()))
}

/// Every record of a file, or the offset of each stretch of damage. Zeros between frames are padding.
pub(crate) fn walk<'a, T: Deserialize<'a>>(
    bytes: &'a [u8],
) -> impl Iterator<Item = Result<(Extent, T), u64>> {
    let mut next = 0;
    std::iter::from_fn(move || {
        let start = next + bytes[next..].iter().position(|&byte| byte != 0)?;
        let Some((record, length)) = parse(&bytes[start..]) else {
            let is_frame = |&at: &usize| parse::<T>(&bytes[at..]).is_some();
            next = (start + 1..bytes.len()).find(is_frame).unwrap_or(bytes.len());
            return Some(Err(start as u64));
        };
        next = start + length;
        Some(Ok((Extent { offset: start as u64, length: length as u32 }, record)))
    })
}
