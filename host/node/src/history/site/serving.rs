//! Scans this gateway's archive for another, no faster than that one reads.

use std::io::{self, Write};
use std::time::{Duration, Instant};

use flate2::Compression;
use flate2::write::DeflateEncoder;
use isotherm_archive::Reader;

use crate::api::Problem;
use crate::history::{Wanted, broken, packed, series};
use crate::links::scans::{Line, Word};

const PIECE: usize = 64 << 10;
/// A smaller piece goes after this long, so that the asker knows that the scan is alive.
const PULSE: Duration = Duration::from_secs(1);
/// How often it makes sure that an asker who calls for nothing is still there.
const REMIND_EVERY: Duration = Duration::from_secs(10);

/// Sends all that is `wanted`, thinned if that has `points`, or why it cannot.
pub(crate) fn serve(line: &Line, archive: &Reader, wanted: &Wanted, points: Option<u32>) {
    if let Err(problem) = scan(line, archive, wanted, points) {
        line.say(Word::Refusal(problem.to_string())).ok();
    }
}

fn scan(
    line: &Line,
    archive: &Reader,
    wanted: &Wanted,
    points: Option<u32>,
) -> Result<(), Problem> {
    let pieces = Pieces { line, waiting: Vec::new(), sent_at: Instant::now(), is_called_for: true };
    let mut deflater = DeflateEncoder::new(pieces, Compression::fast());
    if let Some(points) = points {
        let thinned = series::thin(archive, wanted, points.max(1), deflater.get_mut())?;
        deflater.write_all(&postcard::to_stdvec(&thinned).map_err(broken)?).map_err(broken)?;
    } else {
        packed::write(&mut archive.scan(&wanted.selection()?)?, &mut deflater)?;
    }
    deflater.finish().and_then(|mut pieces| pieces.send()).map_err(broken)
}

struct Pieces<'a> {
    line: &'a Line,
    waiting: Vec<u8>,
    sent_at: Instant,
    is_called_for: bool,
}

impl Pieces<'_> {
    fn send(&mut self) -> io::Result<()> {
        while !std::mem::take(&mut self.is_called_for) {
            match self.line.hear(REMIND_EVERY).map_err(io::Error::other)? {
                Some(Word::Next) => self.is_called_for = true,
                Some(_) => return Err(io::ErrorKind::BrokenPipe.into()),
                None => self.line.say(Word::Waiting).map_err(io::Error::other)?,
            }
        }
        self.sent_at = Instant::now();
        self.line.say(Word::Piece(std::mem::take(&mut self.waiting))).map_err(io::Error::other)
    }
}

impl Write for Pieces<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.waiting.len() >= PIECE {
            self.send()?;
        }
        self.waiting.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        if self.sent_at.elapsed() >= PULSE { self.send() } else { Ok(()) }
    }
}
