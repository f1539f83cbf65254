//! A table's header, the first rows below it, and the ways to name a column.

use std::fs::File;

use foldhash::HashMap;
use isotherm_core::text::{listed, quoted};

use crate::error::Problem;
use crate::names::key;
use crate::number::is_missing;
use crate::table::{Row, Table};
use crate::unit::{unit_in, unit_named};

/// The names of a table's columns.
#[derive(Clone, Debug, Default)]
pub(crate) struct Header {
    /// From the row that names the time.
    pub(crate) names: Vec<String>,
    /// From all the rows of the header, top down.
    pub(crate) full_names: Vec<String>,
    pub(crate) units: Vec<Option<&'static str>>,
    /// The first rows of data, which show what each column holds.
    pub(crate) sample: Vec<Vec<String>>,
    /// It is 0 if the file has no header, and the columns are only numbered.
    pub(crate) line: u64,
    pub(crate) separator: u8,
}

impl Header {
    /// A header of one row.
    pub(crate) fn new(mut names: Vec<String>, line: u64, separator: u8) -> Self {
        while names.pop_if(|name| name.is_empty()).is_some() {}
        Self { names, line, separator, ..Self::default() }
    }

    /// Takes in the header's other rows. A merged cell is saved as its text and then empty cells,
    /// so a column that has no name of its own borrows from its left.
    pub(crate) fn join(&mut self, above: Option<&[String]>, below: &[&[String]]) {
        let widths = below.iter().filter_map(|row| row.iter().rposition(|cell| !cell.is_empty()));
        self.names
            .resize(widths.fold(self.names.len(), |most, last| most.max(last + 1)), String::new());
        let rows =
            Vec::from_iter(above.into_iter().chain([&self.names[..]]).chain(below.iter().copied()));
        let (repeated, mut group) = (self.repeated(), "");
        for (column, name) in self.names.iter().enumerate() {
            let mut parts =
                Vec::from_iter(rows.iter().map(|row| row.get(column).map_or("", |cell| cell)));
            if !parts[0].is_empty() {
                group = parts[0];
            } else if (repeated[column] || name.is_empty()) && parts.iter().any(|it| !it.is_empty())
            {
                parts[0] = group;
            }
            let unit_below = || {
                below
                    .iter()
                    .find_map(|row| unit_named(row.get(column)?.trim_matches(['(', ')', '[', ']'])))
            };
            self.units.push(unit_in(name).or_else(unit_below));
            parts.retain(|part| !part.is_empty());
            self.full_names.push(parts.join(" "));
        }
    }

    /// For each column, whether another has the same name.
    fn repeated(&self) -> Vec<bool> {
        let mut counts = HashMap::<&str, usize>::default();
        self.names.iter().for_each(|name| *counts.entry(name).or_default() += 1);
        self.names.iter().map(|name| !name.is_empty() && counts[name.as_str()] > 1).collect()
    }

    /// What to call each column: its full name only where the short ones do not tell them apart.
    pub(crate) fn titles(&self) -> &[String] {
        let has_gap = self
            .names
            .iter()
            .zip(&self.full_names)
            .skip(1)
            .any(|(name, full)| name.is_empty() && !full.is_empty());
        if has_gap || self.repeated().contains(&true) { &self.full_names } else { &self.names }
    }

    /// A column as a message names it.
    pub(crate) fn shown(&self, column: usize) -> String {
        match self.names[column].as_str() {
            "" => format!("`#{}`", column + 1),
            name => quoted(name).to_string(),
        }
    }

    /// The rows below the header.
    pub(crate) fn rows<'a>(&self, file: &'a File) -> Result<Table<'a>, Problem> {
        let mut table = Table::new(file, self.separator)?;
        while self.line > 0 && table.next_row()?.is_some_and(|row| row.line < self.line) {}
        Ok(table)
    }

    /// Whether most of a column's first cells pass `test`, of those that are not missing.
    pub(crate) fn holds(&self, column: usize, test: impl Fn(&str) -> bool) -> bool {
        let cells = self.sample.iter().filter_map(|row| row.get(column));
        let votes =
            cells.filter(|cell| !is_missing(cell)).map(|cell| if test(cell) { 1 } else { -1 });
        votes.sum::<i32>() > 0
    }

    /// The column with the earliest of `keys`.
    pub(crate) fn usual(&self, keys: &[&str]) -> Option<usize> {
        let rank = |(column, name): (usize, &String)| {
            let key = key(name);
            Some((keys.iter().position(|&usual| usual == key)?, column))
        };
        self.names.iter().enumerate().filter_map(rank).min().map(|(_, column)| column)
    }

    /// The columns that the user could mean by `name`, in its closest spelling.
    pub(crate) fn all_named(&self, name: &str) -> Vec<usize> {
        if let Some(column) = place(name) {
            return Vec::from_iter((column < self.names.len()).then_some(column));
        }
        let wanted = key(name);
        let exact = |own: &str| own == name;
        let loose = |own: &str| !wanted.is_empty() && key(own) == wanted;
        let among = |names: &[String], test: &dyn Fn(&str) -> bool| {
            Some(Vec::from_iter((0..names.len()).filter(|&column| test(&names[column]))))
                .filter(|found| !found.is_empty())
        };
        (among(&self.names, &exact).or_else(|| among(&self.full_names, &exact)))
            .or_else(|| among(&self.names, &loose).or_else(|| among(&self.full_names, &loose)))
            .unwrap_or_default()
    }

    /// The first of them.
    pub(crate) fn named(&self, name: &str) -> Option<usize> {
        self.all_named(name).first().copied()
    }

    /// The column that `flag` calls `name`.
    pub(crate) fn require(&self, name: &str, flag: &str) -> Result<usize, Problem> {
        self.named(name).ok_or_else(|| {
            self.lacks(&format!("column {}", quoted(name)), &format!("check {flag}"))
        })
    }

    /// Whether `row` is this header again, as where files were joined.
    pub(crate) fn repeats(&self, row: Row) -> bool {
        let same =
            |(column, name): (usize, &String)| row.cell(column).trim().eq_ignore_ascii_case(name);
        self.names.iter().enumerate().all(same)
    }

    pub(crate) fn problem(&self, message: impl std::fmt::Display) -> Problem {
        if self.line == 0 { Problem::whole(message) } else { Problem::at(self.line, message) }
    }

    /// Says that there is no column for `what`.
    pub(crate) fn lacks(&self, what: &str, fix: &str) -> Problem {
        self.problem(format!("no {what} among {}; {fix}", listed(&self.names)))
    }

    pub(crate) fn twice(&self, name: &str, columns: [usize; 2]) -> Problem {
        let (name, [first, second]) = (quoted(name), columns.map(|column| column + 1));
        self.problem(format!(
            "columns #{first} and #{second} both stand for {name}; say what each holds with \
             --column '#{first}=[SENSOR:]QUANTITY'"
        ))
    }
}

/// The column that `#3` stands for, counted from 0.
pub(crate) fn place(name: &str) -> Option<usize> {
    name.strip_prefix('#')?.parse::<usize>().ok()?.checked_sub(1)
}
