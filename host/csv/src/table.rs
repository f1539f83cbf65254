//! Splits text into rows and cells.
//!
//! The `csv` crate copies every cell, and takes a quote after a space as text. Here a row without
//! quotes is only a set of places in the buffer.

use std::fs::File;
use std::ops::Range;

use crate::Problem;
use crate::text::{MAX_ROW, Text};

/// The most cells in a row.
const MAX_CELLS: usize = 131_072;

/// One row. Space around a cell is dropped, unless it is inside quotes.
#[derive(Clone, Copy)]
pub(crate) struct Row<'a> {
    text: &'a str,
    cells: &'a [Range<usize>],
    /// Where it starts, counted from 1.
    pub(crate) line: u64,
}

impl<'a> Row<'a> {
    /// A cell past the end of the row is empty.
    #[inline]
    pub(crate) fn cell(self, column: usize) -> &'a str {
        self.cells.get(column).map_or("", |cell| &self.text[cell.clone()])
    }

    pub(crate) fn len(self) -> usize {
        self.cells.len()
    }

    pub(crate) fn cells(self) -> impl Iterator<Item = &'a str> {
        (0..self.len()).map(move |column| self.cell(column))
    }

    pub(crate) fn filled(self) -> impl Iterator<Item = &'a str> {
        self.cells().filter(|cell| !cell.trim().is_empty())
    }

    /// Refuses cells beyond the header's, since the ones before them may have shifted.
    #[inline]
    pub(crate) fn check_width(self, width: usize) -> Result<(), Problem> {
        if self.len() <= width || self.cells().skip(width).all(str::is_empty) {
            return Ok(());
        }
        let message = format!(
            "this row has {} cells, but the header has {width}; put \"quotes\" around any cell \
             that holds the separator, such as a number with a decimal comma",
            self.len()
        );
        Err(Problem::at(self.line, message))
    }
}

/// The rows of a file.
pub(crate) struct Table<'a> {
    source: Text<'a>,
    /// An ASCII character. A space stands for any run of blanks.
    separator: u8,
    /// Whole lines, of which those from `at` on are unread.
    text: String,
    at: usize,
    next_line: u64,
    /// The cells of a row that had quotes.
    unquoted: String,
    cells: Vec<Range<usize>>,
}

impl<'a> Table<'a> {
    /// Starts at the top of `file`.
    pub(crate) fn new(file: &'a File, separator: u8) -> Result<Self, Problem> {
        let (text, unquoted, cells) = Default::default();
        Ok(Self { source: Text::new(file)?, separator, text, at: 0, next_line: 1, unquoted, cells })
    }

    /// Copying a row out of a call would cost as much as splitting it.
    #[inline(always)]
    pub(crate) fn next_row(&mut self) -> Result<Option<Row<'_>>, Problem> {
        if self.at == self.text.len() && !self.refill()? {
            return Ok(None);
        }
        let line = self.next_line;
        if self.separator != b' ' && self.split_plain() {
            return Ok(Some(Row { text: &self.text, cells: &self.cells, line }));
        }
        self.split_quoted()?;
        Ok(Some(Row { text: &self.unquoted, cells: &self.cells, line }))
    }

    #[cold]
    fn refill(&mut self) -> Result<bool, Problem> {
        self.at = 0;
        self.source.refill(&mut self.text, self.next_line)
    }

    /// Splits the next line, unless it has a quote or too many cells.
    #[inline]
    fn split_plain(&mut self) -> bool {
        self.cells.clear();
        let bytes = self.text.as_bytes();
        let (mut start, mut from, mut padded) = (self.at, self.at, false);
        let end = loop {
            let at = next_mark(bytes, from, self.separator);
            from = at + 1;
            match bytes[at] {
                byte if byte == self.separator => {
                    if self.cells.len() == MAX_CELLS - 1 {
                        return false;
                    }
                    self.cells.push(start..at);
                    start = from;
                }
                b'\n' | b'\r' => break at,
                b'"' => return false,
                _ => padded = true,
            }
        };
        self.cells.push(start..end);
        if padded {
            self.trim_cells();
        }
        self.end_line(end);
        true
    }

    #[inline(never)]
    fn trim_cells(&mut self) {
        for cell in &mut self.cells {
            let rest = self.text[cell.clone()].trim_start_matches(is_padding);
            let start = cell.end - rest.len();
            *cell = start..start + rest.trim_end_matches(is_padding).len();
        }
    }

    #[inline]
    fn end_line(&mut self, end: usize) {
        self.at = end + if self.text.as_bytes()[end..].starts_with(b"\r\n") { 2 } else { 1 };
        self.next_line += 1;
    }

    #[inline(never)]
    fn split_quoted(&mut self) -> Result<(), Problem> {
        self.cells.clear();
        self.unquoted.clear();
        let (line, separator) = (self.next_line, char::from(self.separator));
        let ends_cell = |c| matches!(c, '\n' | '\r') || c == separator;
        let leads_cell = |c| is_padding(c) && (c == ' ' || !ends_cell(c));
        loop {
            let (start, first_line) = (self.unquoted.len(), self.next_line);
            self.at = self.text.len() - self.text[self.at..].trim_start_matches(leads_cell).len();
            if self.text[self.at..].starts_with('"') {
                self.at += 1;
                self.take_quoted(line)?;
            }
            let rest = &self.text[self.at..];
            let length = rest.find(ends_cell).unwrap_or(rest.len() - 1);
            let bare = rest[..length].trim_end_matches(is_padding);
            if self.next_line > first_line && !bare.is_empty() {
                return Err(unclosed(line));
            }
            self.unquoted.push_str(bare);
            self.cells.push(start..self.unquoted.len());
            if !rest[length..].starts_with(separator) {
                self.end_line(self.at + length);
                return Ok(());
            }
            if self.cells.len() == MAX_CELLS {
                return Err(Problem::whole(format!(
                    "line {line} has more than {MAX_CELLS} cells; give each reading a row of its own"
                )));
            }
            self.at += length + 1;
        }
    }

    /// Takes everything up to the closing quote, which may be some lines away.
    fn take_quoted(&mut self, line: u64) -> Result<(), Problem> {
        loop {
            let rest = &self.text[self.at..];
            let inside = rest.split_once('"').map_or(rest, |(inside, _)| inside);
            self.unquoted.push_str(inside);
            self.next_line += inside.bytes().filter(|&byte| byte == b'\n').count() as u64;
            self.at += inside.len();
            if self.text[self.at..].starts_with("\"\"") {
                self.unquoted.push('"');
                self.at += 2;
            } else if self.at < self.text.len() {
                self.at += 1;
                return Ok(());
            } else if self.unquoted.len() > MAX_ROW || !self.refill()? {
                return Err(unclosed(line));
            }
        }
    }
}

fn unclosed(line: u64) -> Problem {
    Problem::at(line, "a quote opens here and is not closed; close it or remove it")
}

/// Byte order marks turn up inside joined files, and NULs after a logger loses power.
fn is_padding(c: char) -> bool {
    c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\x1a')
}

/// The place of the next separator, quote, blank, control character or non-ASCII byte. Cells are
/// too short for `memchr` to pay, so this tests eight bytes at a time in a register.
#[inline]
fn next_mark(bytes: &[u8], mut at: usize, separator: u8) -> usize {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
    let below = |word: u64, limit: u8| word.wrapping_sub(EACH * u64::from(limit)) & !word;
    while let Some(&chunk) = bytes[at..].first_chunk() {
        let word = u64::from_le_bytes(chunk);
        let separators = below(word ^ (EACH * u64::from(separator)), 1);
        let marks = (separators | below(word, b'"' + 1) | word) & (EACH * 0x80);
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 8;
    }
    let is_mark = |&byte: &u8| byte == separator || byte <= b'"' || !byte.is_ascii();
    at + bytes[at..].iter().take_while(|byte| !is_mark(byte)).count()
}
