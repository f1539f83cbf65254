//! Finds a file's separator and its header, below any titles.

use std::fs::File;

use crate::error::Problem;
use crate::header::Header;
use crate::table::Table;
use crate::unit::unit_named;

/// How far down the header may be, unless the user gives its line.
const MAX_TITLE_ROWS: u64 = 1000;
const USUAL_TITLE_ROWS: u64 = 30;
const MAX_TITLE_CELLS: usize = 20_000;
/// More of a cell than this says nothing new about its column.
const MAX_CELL_BYTES: usize = 1024;
/// However wide the rows, the search holds no more than one past this many bytes.
const MAX_BYTES: usize = 16 << 20;
/// How many rows of data show what the columns hold.
const SAMPLE: usize = 40;

/// How to tell the header of one kind of file.
pub(crate) struct Search<'a> {
    /// Its line, if the user gave one.
    pub(crate) line: Option<u64>,
    /// Says whether a row could be the header, by naming a column that holds what `is_data` accepts.
    pub(crate) witness: &'a dyn Fn(&Header) -> Option<usize>,
    pub(crate) is_data: &'a dyn Fn(&str) -> bool,
    /// The column in which a row shows by itself that it is data, whatever the header says.
    pub(crate) telling: &'a dyn Fn(&[String]) -> Option<usize>,
}

/// How sure it is that a row is the header.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It is only the first of the widest rows.
    Widest,
    /// It has the right names.
    Named,
    /// Data follows it.
    Followed,
}

/// A row that is not empty.
struct Line {
    number: u64,
    cells: Vec<String>,
}

impl Line {
    fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }

    fn starts_blank(&self) -> bool {
        self.cells[0].is_empty()
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with('#') && self.cells[0].len() > 1
    }
}

impl Search<'_> {
    /// Most headers are near the top, so the rest is searched only if the top leaves a doubt.
    pub(crate) fn find(&self, file: &File) -> Result<Header, Problem> {
        let is_sure = |header: &Header| {
            let is_told = || header.sample.iter().all(|row| (self.telling)(row).is_some());
            let is_named = (self.witness)(header).is_some_and(|it| header.holds(it, self.is_data));
            header.sample.len() == SAMPLE && is_even(header) && (is_named || is_told())
        };
        let near = self.find_within(file, USUAL_TITLE_ROWS).ok().filter(is_sure);
        near.map_or_else(|| self.find_within(file, MAX_TITLE_ROWS), Ok)
    }

    /// The best separator is the one under which a header is followed by rows as wide as itself.
    fn find_within(&self, file: &File, titles: u64) -> Result<Header, Problem> {
        let mut best = None;
        for separator in separators(file)? {
            // Titles and names hold spaces, so these separate cells only if nothing else does.
            if separator == b' ' && best.as_ref().is_some_and(|&((fit, _, _), _)| fit > Fit::Widest)
            {
                break;
            }
            let lines = self.top(file, separator, titles)?;
            let Some((fit, header)) = self.among(&lines, separator) else { continue };
            let width = if separator == b' ' { 0 } else { header.names.len() };
            let rank = (fit, is_even(&header) && (fit > Fit::Widest || width > 1), width);
            if best.as_ref().is_none_or(|(best, _)| rank > *best) {
                best = Some((rank, header));
            }
        }
        best.map(|(_, header)| header).ok_or_else(|| match self.line {
            Some(line @ 1..) => {
                Problem::whole(format!("no row starts on line {line}; check --header"))
            }
            _ => Problem::whole("it is empty; a header row should come first"),
        })
    }

    /// The rows that the header may be among, and a few more.
    fn top(&self, file: &File, separator: u8, titles: u64) -> Result<Vec<Line>, Problem> {
        let first = self.line.unwrap_or_default().saturating_sub(1);
        let last = self.line.unwrap_or(titles).saturating_add(SAMPLE as u64);
        let (mut table, mut lines) = (Table::new(file, separator)?, Vec::new());
        let (mut cells, mut bytes, mut extra) = (0, 0, 0);
        // However wide a table is, its header needs some rows below it.
        while extra < 6 && (bytes < MAX_BYTES || lines.len() < 2) {
            let row = match table.next_row() {
                Ok(Some(row)) if row.line <= last => row,
                // Quotes can look broken merely because this is the wrong separator.
                Ok(_) | Err(Problem::Content { line: Some(_), .. }) => break,
                Err(problem) => return Err(problem),
            };
            if row.line >= first && row.filled().next().is_some() {
                let start =
                    |cell: &str| cell[..cell.floor_char_boundary(MAX_CELL_BYTES)].to_owned();
                let owned = Vec::from_iter(row.cells().map(str::trim).map(start));
                bytes += owned.iter().map(String::len).sum::<usize>();
                lines.push(Line { number: row.line, cells: owned });
                cells += row.len();
                extra += usize::from(cells > MAX_TITLE_CELLS);
            }
        }
        Ok(lines)
    }

    fn among(&self, lines: &[Line], separator: u8) -> Option<(Fit, Header)> {
        let (fit, at) = match self.line {
            Some(0) => (Fit::Widest, None),
            Some(line) => (Fit::Widest, Some(lines.iter().position(|it| it.number == line)?)),
            None => match self.by_names(lines, separator) {
                Some((Fit::Followed, at)) => (Fit::Followed, Some(at)),
                named => {
                    let widest = (0..lines.len()).rev().max_by_key(|&at| lines[at].filled());
                    let found = self.by_data(lines).map(|at| (Fit::Followed, at)).or(named);
                    found.or(widest.map(|at| (Fit::Widest, at))).map(|(fit, at)| (fit, Some(at)))?
                }
            },
        };
        let header = self.header_at(lines, at, separator)?;
        let has_data = || {
            header.names.len() > 1 && header.sample.iter().any(|row| (self.telling)(row).is_some())
        };
        Some((if self.line.is_some() && has_data() { Fit::Followed } else { fit }, header))
    }

    /// The last row with the right names before the data.
    fn by_names(&self, lines: &[Line], separator: u8) -> Option<(Fit, usize)> {
        let mut named = None::<(usize, usize)>;
        for (at, line) in lines.iter().enumerate() {
            if let Some((header, column)) = named
                && line.cells.get(column).is_some_and(|cell| (self.is_data)(cell))
            {
                // A nameless first column may only number the rows, under a row of units.
                let is_index = column == 0
                    && lines[header].starts_blank()
                    && (self.telling)(&line.cells).is_some_and(|told| told > 0);
                return Some((if is_index { Fit::Named } else { Fit::Followed }, header));
            }
            // Right under a header, rows that are no fuller give units or second names.
            let is_under = |(header, _): (usize, usize)| {
                let reach = if line.starts_blank() { 3 } else { 1 };
                line.number - lines[header].number <= reach
                    && lines[header].filled() >= line.filled()
            };
            if line.cells.len() > 1
                && line.number <= MAX_TITLE_ROWS + 1
                && !named.is_some_and(is_under)
            {
                let header = Header::new(line.cells.clone(), line.number, separator);
                let column = (header.names.len() > 1).then(|| (self.witness)(&header)).flatten();
                named = column.map(|column| (at, column)).or(named);
            }
        }
        named.map(|(header, _)| (Fit::Named, header))
    }

    /// The row of names above the longest run of data. Titles have dates too, but only a few.
    fn by_data(&self, lines: &[Line]) -> Option<usize> {
        let told =
            |line: &Line| (line.cells.len() > 1).then(|| (self.telling)(&line.cells)).flatten();
        let (mut longest, mut start, mut column) = (0..0, 0, None);
        for (at, line) in lines.iter().enumerate() {
            if longest.len() >= SAMPLE {
                break;
            }
            let own = told(line);
            if own != column {
                (start, column) = (at, own);
            }
            if own.is_some() && at + 1 - start >= longest.len() {
                longest = start..at + 1;
            }
        }
        // A note or a repeated header may have cut off the first rows of data.
        let model = lines[longest].first()?;
        let is_alike = |line: &Line| {
            line.cells.len() == model.cells.len()
                && line.filled() >= model.filled().min(3)
                && told(line) == told(model)
        };
        let mut at = lines.iter().position(is_alike)?.checked_sub(1)?;
        let is_name_row = |line: &Line| {
            told(line).is_none() && line.cells.len() > 1 && 2 * line.cells.len() > model.cells.len()
        };
        while at > 0 && is_name_row(&lines[at - 1]) && gives_units(&lines[at], &lines[at - 1]) {
            at -= 1;
        }
        is_name_row(&lines[at]).then_some(at)
    }

    /// The header whose main row is `at`, or one of numbers.
    fn header_at(&self, lines: &[Line], at: Option<usize>, separator: u8) -> Option<Header> {
        let rest = &lines[at.map_or(0, |at| at + 1)..];
        let has_data = |line: &&Line| line.cells.iter().any(|cell| (self.is_data)(cell));
        let data = rest.iter().filter(|line| !line.is_comment()).filter(has_data);
        let sample = Vec::from_iter(data.take(SAMPLE).map(|line| line.cells.clone()));
        let Some(at) = at else {
            let width = sample.iter().map(Vec::len).max().or(lines.first().map(|_| 1))?;
            let mut header =
                Header::new((1..=width).map(|n| format!("#{n}")).collect(), 0, separator);
            header.join(None, &[]);
            return Some(Header { sample, ..header });
        };
        let main = &lines[at];
        let adjoins = |line: &Line, distance: u64| {
            main.number.abs_diff(line.number) == distance
                && line.cells.len() > 1
                && !line.is_comment()
                && !has_data(&line)
        };
        let above = lines[..at]
            .last()
            .filter(|it| adjoins(it, 1) && (it.starts_blank() || main.starts_blank()));
        let below = rest.iter().zip(1..=3).take_while(|&(line, distance)| adjoins(line, distance));
        let mut header = Header::new(main.cells.clone(), main.number, separator);
        header.join(
            above.map(|line| &line.cells[..]),
            &Vec::from_iter(below.map(|(line, _)| &line.cells[..])),
        );
        Some(Header { sample, ..header })
    }
}

fn gives_units(line: &Line, above: &Line) -> bool {
    let is_unit = |cell: &String| {
        cell.starts_with(['(', '['])
            || (cell.len() > 1 || cell == "%") && unit_named(cell).is_some()
    };
    above.number + 1 == line.number
        && (line.cells.iter().any(is_unit)
            || above.cells.len() == line.cells.len() && above.filled() > line.filled())
}

/// Whether most rows have a cell for each name, and none beyond.
fn is_even(header: &Header) -> bool {
    let fits = |row: &&Vec<String>| {
        row.get(header.names.len()..).is_some_and(|rest| rest.iter().all(String::is_empty))
    };
    2 * header.sample.iter().filter(fits).count() > header.sample.len()
}

/// Excel reads a first line such as `sep=;` as naming the separator.
fn separators(file: &File) -> Result<Vec<u8>, Problem> {
    let mut table = Table::new(file, 0)?;
    // Whatever is wrong with the row will show again.
    let first = table.next_row().ok().flatten().map_or("", |row| row.cell(0));
    Ok(match first.strip_prefix("sep=").map(str::as_bytes) {
        Some(&[stated]) if stated != b'"' => vec![stated],
        _ => b",;\t| ".to_vec(),
    })
}
