//! Series thinned for a chart.

use std::io::{self, Write};

use isotherm_archive::{Bucket, Series, Thinning};
use isotherm_core::{Directory, Span, Time};
use isotherm_csv::text_cell;
use serde_json::json;

use super::text::Format;
use super::{Gaps, History, Wanted, broken};
use crate::api::{Problem, ProblemKind};

/// The most points in all the series of one answer.
pub const MAX_POINTS: u32 = 250_000;

impl History {
    /// Writes each wanted series in at most `points` stretches of time. A range that is open at
    /// one end stops there with the readings.
    pub(crate) fn write_series(
        &self,
        wanted: &Wanted,
        points: u32,
        format: Format,
        out: &mut impl Write,
    ) -> Result<Gaps, Problem> {
        let mut readings = self.readings(wanted)?;
        let (mut first, mut last) = (wanted.times.start, wanted.times.end - Span::TICK);
        if (first == Time::MIN || wanted.times.end == Time::MAX)
            && let Some(period) = readings.period()?
        {
            first = if first == Time::MIN { *period.start() } else { first };
            last = if wanted.times.end == Time::MAX { *period.end() } else { last };
        }
        let mut thinning = Thinning::new(first..=last, points);
        while let Some(batch) = readings.next_batch()? {
            thinning.add(&batch.readings);
            if thinning.series_count() > (MAX_POINTS / points) as usize {
                let message =
                    format!("these series would have more than {MAX_POINTS} points in all");
                return Err(Problem::new(ProblemKind::Invalid, message)
                    .with_help("name a `sensor` or a `quantity`, or ask for fewer `points`"));
            }
            // Finds out whether anyone is still waiting.
            out.flush().map_err(broken)?;
        }
        if format == Format::Csv {
            writeln!(out, "time,sensor,quantity,low,high,mean,count").map_err(broken)?;
        }
        let written = |series| write(series, readings.directory(), format, out);
        thinning.finish().try_for_each(written).map_err(broken)?;
        Ok(readings.gaps())
    }
}

fn write(
    series: Series,
    directory: &Directory,
    format: Format,
    out: &mut impl Write,
) -> io::Result<()> {
    let (sensor, quantity) = (directory.name(series.sensor), directory.quantity(series.quantity));
    series.buckets.into_iter().try_for_each(
        |Bucket { time, low, high, mean, count }| match format {
            Format::Jsonl => {
                let line = json!({
                    "time": time, "sensor": sensor, "quantity": quantity,
                    "low": low, "high": high, "mean": mean, "count": count,
                });
                writeln!(out, "{line}")
            }
            Format::Csv => {
                let (sensor, quantity) = (text_cell(sensor), text_cell(quantity));
                writeln!(out, "{time},{sensor},{quantity},{low},{high},{mean},{count}")
            }
        },
    )
}
