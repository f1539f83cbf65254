//! Turns a file's bytes into UTF-8 lines, whatever their compression and encoding.

use std::fs::File;
use std::io::{self, Cursor, Read, Seek};
use std::path::Path;

use encoding_rs::{Decoder, Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};
use flate2::read::MultiGzDecoder;

use crate::{FileError, Problem};

/// The longest row, in bytes.
pub(crate) const MAX_ROW: usize = 16 << 20;
const CHUNK: u64 = 64 << 10;

/// Reads a small file, such as a query, in any encoding that a table may have.
pub fn read_text(path: &Path) -> Result<String, FileError> {
    let read = || {
        let (file, mut text) = (open(path)?, String::new());
        let mut source = Text::new(&file)?;
        while source.append_to(&mut text)? {
            if text.len() > MAX_ROW {
                return Err(Problem::whole("it is longer than 16 MiB; is this the right file?"));
            }
        }
        Ok(text)
    };
    read().map_err(|problem| problem.in_file(path))
}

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
    source: Box<dyn Read + 'a>,
    utf16: Option<Decoder>,
    /// Read, but not yet handed out. It is UTF-8 or Latin-1.
    pending: Vec<u8>,
    ended: bool,
}

impl<'a> Text<'a> {
    /// Starts at the top of `file`.
    pub(crate) fn new(mut file: &'a File) -> Result<Self, Problem> {
        file.rewind().map_err(Problem::Read)?;
        let mut source: Box<dyn Read> = Box::new(file);
        let mut head = take_head(&mut source)?;
        if head.starts_with(b"\x1f\x8b") {
            source = Box::new(MultiGzDecoder::new(Cursor::new(head).chain(source)));
            head = take_head(&mut source)?;
        }
        let (encoding, mark) = encoding_of(&head)?;
        let utf16 = (encoding != UTF_8).then(|| encoding.new_decoder_without_bom_handling());
        let source = Box::new(Cursor::new(head.split_off(mark)).chain(source));
        Ok(Self { source, utf16, pending: Vec::new(), ended: false })
    }

    /// Appends some whole lines to `text`, and says whether there were any.
    pub(crate) fn append_to(&mut self, text: &mut String) -> Result<bool, Problem> {
        while !self.ended {
            let searched = self.pending.len().saturating_sub(1);
            self.read_chunk().map_err(damaged)?;
            if let Some(end) = last_line_end(&self.pending[searched..]) {
                decode(&self.pending[..=searched + end], text);
                self.pending.drain(..=searched + end);
                return Ok(true);
            }
            if self.pending.len() > MAX_ROW {
                return Err(Problem::whole("a line is longer than 16 MiB; is this a CSV file?"));
            }
        }
        Ok(false)
    }

    fn read_chunk(&mut self) -> io::Result<()> {
        let mut chunk = self.source.by_ref().take(CHUNK);
        self.pending.reserve(CHUNK as usize);
        if let Some(decoder) = &mut self.utf16 {
            let mut bytes = Vec::new();
            self.ended = chunk.read_to_end(&mut bytes)? == 0;
            let mut text = String::with_capacity(2 * bytes.len() + 16);
            let _always_fits = decoder.decode_to_string(&bytes, &mut text, self.ended);
            self.pending.extend(text.as_bytes());
        } else {
            self.ended = chunk.read_to_end(&mut self.pending)? == 0;
        }
        if self.ended && !self.pending.is_empty() {
            self.pending.push(b'\n');
        }
        Ok(())
    }
}

fn take_head(source: &mut impl Read) -> Result<Vec<u8>, Problem> {
    let mut head = Vec::new();
    source.take(64).read_to_end(&mut head).map_err(damaged)?;
    Ok(head)
}

/// Only the decompressor fails without a code from the system.
fn damaged(error: io::Error) -> Problem {
    match error.raw_os_error() {
        Some(_) => Problem::Read(error),
        None => Problem::whole(format!("the gzip data is damaged or cut short ({error})")),
    }
}

/// The encoding, and the length of its byte order mark.
fn encoding_of(head: &[u8]) -> Result<(&'static Encoding, usize), Problem> {
    const OTHER_FORMATS: [(&[u8], &str); 7] = [
        (b"PK\x03\x04", "a workbook or a zip archive"),
        (b"\xd0\xcf\x11\xe0", "an Excel workbook"),
        (b"PAR1", "a Parquet file"),
        (b"SQLite format", "an SQLite database"),
        (b"{\"", "JSON"),
        (b"[{", "JSON"),
        (b"\xff\xfe\0\0", "UTF-32"),
    ];
    if let Some((_, format)) = OTHER_FORMATS.iter().find(|(magic, _)| head.starts_with(magic)) {
        return Err(Problem::whole(format!("this is {format}; save the table as CSV in UTF-8")));
    }
    // In UTF-16 every other byte of a header is zero. One stray zero means nothing.
    let zeros_from = |first| {
        let zeros = head.iter().skip(first).step_by(2).filter(|&&byte| byte == 0);
        zeros.count() > head.len() / 8
    };
    match (Encoding::for_bom(head), zeros_from(0), zeros_from(1)) {
        (Some(marked), ..) => Ok(marked),
        (None, false, false) => Ok((UTF_8, 0)),
        (None, false, true) => Ok((UTF_16LE, 0)),
        (None, true, false) => Ok((UTF_16BE, 0)),
        (None, true, true) => {
            Err(Problem::whole("this is not text; save the table as CSV in UTF-8"))
        }
    }
}

/// A final carriage return is held back, since its line feed may be still to come.
fn last_line_end(bytes: &[u8]) -> Option<usize> {
    memchr::memrchr2(b'\n', b'\r', bytes.strip_suffix(b"\r").unwrap_or(bytes))
}

/// Decides line by line, because files that were joined together can mix the two encodings.
fn decode(lines: &[u8], text: &mut String) {
    if let Ok(valid) = str::from_utf8(lines) {
        return text.push_str(valid);
    }
    for line in lines.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
        match str::from_utf8(line) {
            Ok(valid) => text.push_str(valid),
            Err(_) => text.push_str(&WINDOWS_1252.decode_without_bom_handling(line).0),
        }
    }
}
