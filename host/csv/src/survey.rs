//! Reads one file of readings from top to bottom.

use std::fs::File;
use std::io::Seek;
use std::path::Path;

use isotherm_core::Directory;

use crate::columns::Columns;
use crate::header::{Header, place};
use crate::readings::{Findings, Pass, Settled};
use crate::search::Search;
use crate::time_columns::TimeColumns;
use crate::times::{is_date, looks_like_time};
use crate::{Options, Problem, calendar, paths, text};

/// Adds a file to `findings`, reading it once or, if it proves a guess wrong, twice. Gives its
/// notices, and whether any of its readings was kept.
pub(crate) fn survey(
    path: &Path,
    is_one_of_several: bool,
    options: &Options,
    findings: &mut Findings,
    directory: &mut Directory,
    progress: &mut dyn FnMut(f64),
) -> Result<(Vec<String>, bool), Problem> {
    let file = text::open(path)?;
    let size = file.metadata().map_err(Problem::Read)?.len();
    let (header, file_sensor) = (&find_header(&file, options)?, &paths::sensor_name(path));
    let account = &mut findings.account;
    let layout =
        Columns { header, options, file_sensor, is_one_of_several, directory, account }.layout()?;
    let decimals = vec![options.decimal; layout.values.len()];
    let mut settled = Settled { time_format: options.time_format, decimals };
    let rows_per_report = (1 << 16) / header.names.len() + 1;
    let start = findings.sorter.checkpoint().map_err(Problem::Temporary)?;
    loop {
        let mut pass = Pass::new(header, &layout, options, &settled, findings, directory)?;
        let mut table = header.rows(&file)?;
        'rows: loop {
            for _ in 0..rows_per_report {
                let Some(row) = table.next_row()? else { break 'rows };
                pass.take(row)?;
            }
            progress((&file).stream_position().map_err(Problem::Read)? as f64 / size as f64);
        }
        let verdict = pass.settled()?;
        if verdict == settled {
            return Ok(pass.finish());
        }
        settled = verdict;
        findings.sorter.roll_back(start).map_err(Problem::Temporary)?;
    }
}

fn find_header(file: &File, options: &Options) -> Result<Header, Problem> {
    // A title such as `Date,2025-01-31` has the right word, but is no header.
    let is_title =
        |header: &Header| header.names.len() == 2 && calendar::parse(&header.names[1]).is_some();
    let witness =
        &|header: &Header| TimeColumns::by_name(header, options).filter(|_| !is_title(header));
    let placed = options.time_column.as_deref().and_then(place);
    let telling = &|cells: &[String]| {
        let given =
            placed.filter(|&column| cells.get(column).is_some_and(|it| looks_like_time(it)));
        given.or_else(|| cells.iter().position(|cell| is_date(cell)))
    };
    Search { line: options.header, witness, is_data: &looks_like_time, telling }.find(file)
}
