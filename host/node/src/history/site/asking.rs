//! Reads another gateway's scan, a piece at a time.

use std::io::{self, Cursor, Read};
use std::time::Duration;

use flate2::read::DeflateDecoder;

use crate::history::packed::Unpacker;
use crate::history::series::Thinned;
use crate::history::{Gaps, Readings};
use crate::links::scans::{Line, Word};

pub(super) const SILENT: &str = "it does not answer; check its link, and try again";
/// A gateway that is scanning sends a piece every second, so this is for the link.
const PATIENCE: Duration = Duration::from_secs(60);
/// In bytes: more than the most points can take, with long names.
const MAX_THINNED: u64 = 64 << 20;

/// The readings of the scan that has been opened on `line`.
pub(super) fn readings(line: Line) -> Result<Box<dyn Readings>, String> {
    let pieces = Pieces { line, piece: Cursor::default() };
    Ok(Box::new(Unpacker::new(DeflateDecoder::new(pieces)).map_err(|it| it.to_string())?))
}

/// The series that have been asked for on `line`.
pub(super) fn thinned(line: Line) -> Result<(Thinned, Gaps), String> {
    let (pieces, mut bytes) = (Pieces { line, piece: Cursor::default() }, Vec::new());
    let mut inflated = DeflateDecoder::new(pieces).take(MAX_THINNED);
    inflated.read_to_end(&mut bytes).map_err(|it| it.to_string())?;
    postcard::from_bytes(&bytes).map_err(|_| "its answer broke off; try again".to_owned())
}

struct Pieces {
    line: Line,
    piece: Cursor<Vec<u8>>,
}

impl Read for Pieces {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.position() == self.piece.get_ref().len() as u64 {
            let piece = match self.line.hear(PATIENCE).map_err(io::Error::other)? {
                Some(Word::Piece(piece)) => piece,
                // The readings say themselves whether they are whole.
                Some(_) => return Ok(0),
                None => return Err(io::Error::other(SILENT)),
            };
            // The next travels while this one is used. If there is none, nobody waits for it.
            self.line.say(Word::Next).ok();
            self.piece = Cursor::new(piece);
        }
        self.piece.read(buffer)
    }
}
