//! Prints a query's rows, from a replay or from a node, as a table, JSON lines or CSV.

use std::io::{self, Write};

use isotherm_core::Directory;
use isotherm_core::query::Query;
use isotherm_core::row::Row;
use jiff::tz::TimeZone;

use super::columns::Columns;
use super::csv;
use super::line::{Line, Received, Shape};
use super::table::Table;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    /// Columns, for reading
    #[default]
    Table,
    /// One JSON object a line
    #[value(alias = "json")]
    Jsonl,
    /// For spreadsheets
    Csv,
}

/// Hands `out` one or more whole lines at a time.
pub(crate) struct Printer<W> {
    format: Format,
    out: W,
    buffer: Vec<u8>,
    table: Table,
    columns: Columns,
    /// What the latest header was for.
    headed: Option<Shape>,
    epoch: String,
}

impl<W: Write> Printer<W> {
    pub(crate) fn new(format: Format, out: W) -> Self {
        let (buffer, table, headed, epoch) = Default::default();
        Self {
            format,
            out,
            buffer,
            table,
            columns: Columns::new(format == Format::Csv),
            headed,
            epoch,
        }
    }

    /// Has a table show the times of a summary or an alarm in `zone`, unless that has its own.
    pub(crate) fn set_zone(&mut self, zone: TimeZone) {
        self.columns.zone = zone;
    }

    /// Fits the table to what is coming, and gives a CSV its header even if no row follows.
    pub(crate) fn prepare(&mut self, query: &Query, directory: &Directory) -> io::Result<()> {
        self.table.fit(query, directory);
        if let Some(plan) = query.summary() {
            self.columns.prepare(plan, directory, &mut self.buffer)?;
        } else if self.format == Format::Csv {
            self.head(Shape::of(query), "")?;
        }
        self.send()
    }

    /// Prints a row of the engine's.
    pub(crate) fn row(&mut self, row: &Row, directory: &Directory) -> io::Result<()> {
        if self.format == Format::Jsonl {
            serde_json::to_writer(&mut self.buffer, &row.named(directory))?;
            return self.end_line();
        }
        let line = match Line::of(row, directory) {
            Ok(line) => line,
            Err(line) => {
                return self.columns.line(line, &mut self.buffer).and_then(|()| self.end_line());
            }
        };
        self.table.make_room(&line);
        self.head(line.shape(), "")?;
        self.cells(&line)?;
        if self.format == Format::Csv {
            csv::write_last_columns(&line, &mut self.buffer)?;
        }
        self.end_line()
    }

    /// Prints a row that a node sent as one line of JSON, and flushes it.
    pub(crate) fn json(&mut self, json: &str) -> io::Result<()> {
        self.json_unflushed(json).and_then(|()| self.flush())
    }

    pub(crate) fn json_unflushed(&mut self, json: &str) -> io::Result<()> {
        if self.format == Format::Jsonl {
            self.buffer.extend(json.trim_end().as_bytes());
        } else if let Ok(received) = serde_json::from_str(json) {
            self.received(&received)?;
        } else {
            self.columns.received(serde_json::from_str(json)?, &mut self.buffer)?;
        }
        self.end_line()
    }

    pub(crate) fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn received(&mut self, Received { line, seq, epoch, late }: &Received) -> io::Result<()> {
        let epoch = epoch.as_str().map_or_else(|| epoch.to_string(), str::to_owned);
        if epoch != self.epoch {
            self.table.forget();
            self.epoch = epoch;
        }
        self.table.make_room(line);
        self.head(line.shape(), ",seq,epoch,late")?;
        self.cells(line)?;
        match self.format {
            Format::Csv => {
                write!(self.buffer, ",{seq},{},{late}", isotherm_csv::text_cell(&self.epoch))?;
                csv::write_last_columns(line, &mut self.buffer)
            }
            _ if *late => write!(self.buffer, "  late"),
            _ => Ok(()),
        }
    }

    fn head(&mut self, shape: Shape, more_columns: &str) -> io::Result<()> {
        match self.format {
            _ if self.headed.replace(shape) == Some(shape) => Ok(()),
            Format::Csv => writeln!(
                self.buffer,
                "{}{more_columns}{}",
                csv::header(shape),
                csv::last_columns(shape)
            ),
            _ => self.table.header(shape, &mut self.buffer),
        }
    }

    fn cells(&mut self, line: &Line) -> io::Result<()> {
        match self.format {
            Format::Csv => csv::write(line, &mut self.buffer),
            _ => self.table.write(line, &mut self.buffer),
        }
    }

    fn end_line(&mut self) -> io::Result<()> {
        self.buffer.push(b'\n');
        self.send()
    }

    fn send(&mut self) -> io::Result<()> {
        let sent = self.out.write_all(&self.buffer);
        self.buffer.clear();
        sent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn printed(format: Format, lines: &[&str]) -> String {
        let mut printer = Printer::new(format, Vec::new());
        lines.iter().for_each(|line| printer.json(line).unwrap());
        String::from_utf8(printer.out).unwrap()
    }

    #[test]
    fn rows_from_a_node_keep_their_sequence_and_lateness() {
        let lines = [
            r#"{"time":"2025-01-01T00:00:00Z","sensor":"=a\u001b","quantity":"wind","value":-0.4,"seq":7,"epoch":"e1"}"#,
            r#"{"time":"2025-01-01T00:00:01.25Z","sensor":"b","quantity":"wind","value":3,"late":true,"seq":8,"epoch":"e1"}"#,
        ];
        assert_eq!(printed(Format::Jsonl, &lines), lines.join("\n") + "\n");
        assert_eq!(
            printed(Format::Csv, &lines),
            "time,sensor,quantity,value,seq,epoch,late\n\
             2025-01-01T00:00:00Z,\"'=a\u{1b}\",wind,-0.4,7,e1,false\n\
             2025-01-01T00:00:01.25Z,b,wind,3,8,e1,true\n"
        );
        let table = printed(Format::Table, &lines);
        assert!(!table.contains('\u{1b}') && table.ends_with("3  late\n"), "{table}");
    }

    #[test]
    fn a_summary_from_a_node_has_its_own_columns_and_a_new_header_after_an_edit() {
        let lines = [
            r#"{"time":"2025-01-01T00:00:00Z","rack":"=r1","n":3,"mean":1.23456,"seq":1,"epoch":5}"#,
            r#"{"time":"2025-01-01T00:01:00Z","rack":null,"n":0,"mean":null,"late":true,"seq":2,"epoch":5}"#,
            r#"{"time":"2025-01-01T00:02:00Z","event":"raise","low":-2.0,"seq":3,"epoch":6}"#,
        ];
        assert_eq!(
            printed(Format::Csv, &lines),
            "time,rack,n,mean,seq,epoch,late,partial\n\
             2025-01-01T00:00:00Z,'=r1,3,1.23456,1,5,false,false\n\
             2025-01-01T00:01:00Z,,0,,2,5,true,false\n\
             time,event,low,seq,epoch,late,partial\n\
             2025-01-01T00:02:00Z,raise,-2,3,6,false,false\n"
        );
        assert_eq!(
            printed(Format::Table, &lines[..2]),
            "time                  rack                 n      mean\n\
             2025-01-01T00:00:00Z  =r1                  3      1.23\n\
             2025-01-01T00:01:00Z  -                    0         -  late\n"
        );
    }

    #[test]
    fn a_table_that_begins_midway_lines_up_and_claims_no_arrivals() {
        let shrink = |members| {
            format!(
                r#"{{"time":"2025-01-01T00:00:00.123456Z","event":"shrink","id":1,"members":{members},"related":[],"mean":1,"min":1,"max":1,"centre":null,"seq":1,"epoch":1}}"#
            )
        };
        let table = printed(Format::Table, &[&shrink(r#"["a","b"]"#), &shrink(r#"["a"]"#)]);
        let [header, first, second] = table.lines().collect::<Vec<_>>()[..] else { panic!() };
        assert_eq!(header.find("event"), first.find("shrink"));
        assert!(first.ends_with("  = a, b") && second.ends_with("  - b"), "{table}");
    }

    #[test]
    fn a_new_epoch_makes_the_table_forget_members() {
        let appear = |epoch| {
            format!(
                r#"{{"time":"2025-01-01T00:00:00Z","event":"appear","id":1,"members":["a","b"],"related":[],"mean":1,"min":1,"max":1,"centre":null,"seq":1,"epoch":{epoch}}}"#
            )
        };
        let table = printed(Format::Table, &[&appear(1), &appear(2)]);
        assert_eq!(table.matches("+ a, b").count(), 2, "{table}");
    }
}
