//! Hands out a file's lines, gzipped or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::Path;

use flate2::bufread::MultiGzDecoder;
use isotherm_files::TextReader;

use crate::Problem;

/// The longest row, in bytes.
pub(crate) const MAX_ROW: usize = 16 << 20;

/// Opens `path` so that it can be read twice. A pipe, or `-`, is copied to a temporary file.
pub(crate) fn open(path: &Path) -> Result<File, Problem> {
    if path == "-" {
        return copied(&mut io::stdin().lock());
    }
    let mut file = File::open(path).map_err(Problem::Read)?;
    let kind = file.metadata().map_err(Problem::Read)?.file_type();
    if kind.is_dir() {
        return Err(Problem::whole("this is a folder; name a file"));
    }
    if kind.is_file() { Ok(file) } else { copied(&mut file) }
}

fn copied(pipe: &mut impl Read) -> Result<File, Problem> {
    let mut copy = tempfile::tempfile().map_err(Problem::Temporary)?;
    io::copy(pipe, &mut copy).map_err(Problem::Temporary)?;
    Ok(copy)
}

/// A file's text, handed out in pieces that end where lines do.
pub(crate) struct Text<'a> {
    reader: TextReader<Box<dyn Read + 'a>>,
    /// Read, but not yet handed out.
    rest: String,
}

impl<'a> Text<'a> {
    /// Starts at the top of `file`.
    pub(crate) fn new(mut file: &'a File) -> Result<Self, Problem> {
        file.rewind().map_err(Problem::Read)?;
        let mut file = BufReader::new(file);
        let mut source: Box<dyn BufRead> = match file.fill_buf().map_err(Problem::Read)? {
            [0x1f, 0x8b, ..] => Box::new(BufReader::new(MultiGzDecoder::new(file))),
            _ => Box::new(file),
        };
        check_format(source.fill_buf().map_err(|error| unreadable(error, 1))?)?;
        Ok(Self { reader: TextReader::new(source), rest: String::new() })
    }

    /// Puts the next whole lines in `text`, and says whether there were any. The first is `line`.
    pub(crate) fn refill(&mut self, text: &mut String, line: u64) -> Result<bool, Problem> {
        text.clone_from(&self.rest);
        self.rest.clear();
        loop {
            let searched = text.len().saturating_sub(1);
            if !self.reader.append_to(text).map_err(|error| unreadable(error, line))? {
                text.extend((!text.is_empty()).then_some('\n'));
                return Ok(!text.is_empty());
            }
            if let Some(end) = last_line_end(&text.as_bytes()[searched..]) {
                self.rest.push_str(text.drain(searched + end + 1..).as_str());
                return Ok(true);
            }
            if text.len() > MAX_ROW {
                return Err(Problem::whole("a line is longer than 16 MiB; is this a CSV file?"));
            }
        }
    }
}

/// Only the decoder and the decompressor fail without a code from the system.
fn unreadable(error: io::Error, line: u64) -> Problem {
    match (error.raw_os_error(), error.kind()) {
        (Some(_), _) => Problem::Read(error),
        (None, io::ErrorKind::InvalidData) => Problem::at(line, error),
        (None, _) => Problem::whole(format!("the gzip data is damaged or cut short ({error})")),
    }
}

/// Refuses what people take for a table, but is not one in text.
fn check_format(start: &[u8]) -> Result<(), Problem> {
    let format = match start {
        [b'P', b'K', 3, 4, ..] => "a workbook or a zip archive",
        [0xd0, 0xcf, 0x11, 0xe0, ..] => "an Excel workbook",
        [b'{', b'"', ..] | [b'[', b'{', ..] => "JSON",
        [0xff, 0xfe, 0, 0, ..] => "UTF-32",
        _ if start.starts_with(b"PAR1") => "a Parquet file",
        _ if start.starts_with(b"SQLite format") => "an SQLite database",
        _ if start.windows(2).take(64).filter(|pair| *pair == [0, 0]).count() > 8 => "not text",
        _ => return Ok(()),
    };
    Err(Problem::whole(format!("this is {format}; save the table as CSV in UTF-8")))
}

/// A final carriage return is held back, since its line feed may be still to come.
fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes))
}
