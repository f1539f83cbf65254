//! Finds a file's separator and its header row, below any titles, and knows the usual headers.

use std::fs::File;

use isotherm_core::text::{listed, quoted};

use crate::Problem;
use crate::table::{Row, Table};

/// How far down the header may be.
const MAX_TITLE_ROWS: u64 = 1000;
const MAX_TITLE_CELLS: usize = 20_000;
const SEPARATORS: [u8; 4] = *b",;\t|";

/// Headers of the sensor column, as [`key`]s, the most telling first.
pub(crate) const SENSOR: &[&str] = &[
    "sensor",
    "sensorid",
    "station",
    "stationid",
    "device",
    "deviceid",
    "entityid",
    "node",
    "nodeid",
    "mote",
    "moteid",
    "capteur",
    "numersta",
    "numero",
    "sensorname",
    "devicename",
    "id",
    "stationname",
    "site",
    "siteid",
];

/// The names of a table's columns.
#[derive(Clone, Debug)]
pub(crate) struct Header {
    pub(crate) names: Vec<String>,
    pub(crate) line: u64,
    pub(crate) separator: u8,
}

impl Header {
    fn of(row: Row, separator: u8) -> Self {
        let mut names: Vec<_> = row.cells().map(|name| name.trim().to_owned()).collect();
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Self { names, line: row.line, separator }
    }

    /// Finds the header. `witness` says whether a row could be it, by naming a column in which
    /// the rows below would hold something that `is_data` accepts.
    pub(crate) fn find(
        file: &File,
        witness: impl Fn(&Self) -> Option<usize>,
        is_data: impl Fn(&str) -> bool,
    ) -> Result<Self, Problem> {
        let mut best = None;
        for separator in separators(file)? {
            // Titles and names hold spaces, so these separate cells only if nothing else does.
            if separator == b' ' && best.as_ref().is_some_and(|&((fit, _), _)| fit > Fit::Widest) {
                break;
            }
            let Some((fit, header)) = search(file, separator, &witness, &is_data)? else {
                continue;
            };
            let rank = (fit, if separator == b' ' { 0 } else { header.names.len() });
            if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                best = Some((rank, header));
            }
        }
        let empty = || Problem::whole("it is empty; a header row should come first");
        best.map(|(_, header)| header).ok_or_else(empty)
    }

    fn filled(&self) -> usize {
        self.names.iter().filter(|name| !name.is_empty()).count()
    }

    /// The rows below the header.
    pub(crate) fn rows<'a>(&self, file: &'a File) -> Result<Table<'a>, Problem> {
        let mut table = Table::new(file, self.separator)?;
        while table.next_row()?.is_some_and(|row| row.line < self.line) {}
        Ok(table)
    }

    /// The column with the earliest of `keys`.
    pub(crate) fn usual(&self, keys: &[&str]) -> Option<usize> {
        let rank = |(column, name): (usize, &String)| {
            let key = key(name);
            Some((keys.iter().position(|&usual| usual == key)?, column))
        };
        self.names.iter().enumerate().filter_map(rank).min().map(|(_, column)| column)
    }

    /// The column that the user calls `name`.
    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        self.names.iter().position(|own| own == name).or_else(|| self.usual(&[&key(name)]))
    }

    /// Whether `row` is this header again, as where files were joined.
    pub(crate) fn repeats(&self, row: Row) -> bool {
        let same =
            |(column, name): (usize, &String)| row.cell(column).trim().eq_ignore_ascii_case(name);
        self.names.iter().enumerate().all(same)
    }

    /// Says that there is no column for `what`.
    pub(crate) fn lacks(&self, what: &str, fix: &str) -> Problem {
        Problem::at(self.line, format!("no {what} among {}; {fix}", listed(&self.names)))
    }

    pub(crate) fn twice(&self, name: &str) -> Problem {
        Problem::at(self.line, format!("two columns stand for {}; rename one", quoted(name)))
    }
}

/// How sure it is that a row is the header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is only the first of the widest rows.
    Widest,
    /// It has the right names.
    Named,
    /// Data follows, too.
    Followed,
}

/// Excel reads a first line such as `sep=;` as naming the separator.
fn separators(file: &File) -> Result<Vec<u8>, Problem> {
    let mut table = Table::new(file, 0)?;
    let first = table.next_row()?.map_or("", |row| row.cell(0));
    Ok(match first.strip_prefix("sep=").map(str::as_bytes) {
        Some(&[stated]) if stated != b'"' => vec![stated],
        _ => [&SEPARATORS[..], b" "].concat(),
    })
}

fn search(
    file: &File,
    separator: u8,
    witness: impl Fn(&Header) -> Option<usize>,
    is_data: impl Fn(&str) -> bool,
) -> Result<Option<(Fit, Header)>, Problem> {
    let mut table = Table::new(file, separator)?;
    let (mut named, mut widest) = (None::<(usize, Header)>, None::<Header>);
    let mut title_cells = 0;
    while named.is_some() || title_cells <= MAX_TITLE_CELLS {
        let row = match table.next_row() {
            Ok(Some(row)) if row.line <= MAX_TITLE_ROWS + 1 => row,
            // Quotes can look broken merely because this is the wrong separator.
            Ok(_) | Err(Problem::Content { line: Some(_), .. }) => break,
            Err(problem) => return Err(problem),
        };
        if let Some((_, header)) = named.take_if(|(column, _)| is_data(row.cell(*column))) {
            return Ok(Some((Fit::Followed, header)));
        }
        let header = Header::of(row, separator);
        title_cells += header.names.len();
        if let Some(column) = (header.names.len() > 1).then(|| witness(&header)).flatten() {
            // Right under a header, a row that is no fuller gives units or second names.
            let is_over = |(_, above): &(_, Header)| {
                above.line + 1 == header.line && above.filled() >= header.filled()
            };
            if !named.as_ref().is_some_and(is_over) {
                named = Some((column, header));
            }
        } else if header.names.len() > widest.as_ref().map_or(0, |widest| widest.names.len()) {
            widest = Some(header);
        }
    }
    let named = named.map(|(_, header)| (Fit::Named, header));
    Ok(named.or(widest.map(|header| (Fit::Widest, header))))
}

/// Parts `Temperature (°C)` into its name and its note.
pub(crate) fn split_note(header: &str) -> (&str, &str) {
    match header.split_once(['(', '[', '°']) {
        Some((name, note)) if !name.is_empty() => {
            (name.trim_end(), note.trim_end_matches([')', ']']).trim())
        }
        _ => (header, ""),
    }
}

/// A header without its case, accents, punctuation and note.
pub fn key(header: &str) -> String {
    let letters = split_note(header).0.chars().filter(|c| c.is_alphanumeric());
    letters.flat_map(char::to_lowercase).map(unaccented).collect()
}

fn unaccented(letter: char) -> char {
    match letter {
        'à'..='å' => 'a',
        'è'..='ë' => 'e',
        'ì'..='ï' => 'i',
        'ò'..='ö' => 'o',
        'ù'..='ü' => 'u',
        other => other,
    }
}
