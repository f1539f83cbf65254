//! Series thinned for a chart.

use std::io::{self, Write};

use isotherm_archive::{Bucket, MAX_POINTS, Reader, Thinning};
use isotherm_core::{Span, Time};
use isotherm_csv::text_cell;
use serde_json::json;

use super::text::Format;
use super::{Gaps, History, Readings, Wanted, broken};
use crate::api::{Problem, ProblemKind};

/// By sensor and quantity.
pub(crate) type Thinned = Thinning<(String, String)>;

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
        let (mut first, mut last) = (wanted.times.start, wanted.times.end - Span::TICK);
        if (first == Time::MIN || wanted.times.end == Time::MAX)
            && let Some(period) = self.readings(wanted)?.period()?
        {
            first = if first == Time::MIN { *period.start() } else { first };
            last = if wanted.times.end == Time::MAX { *period.end() } else { last };
        }
        let wanted = Wanted { times: first..last + Span::TICK, ..wanted.clone() };
        let mut own = || thin(&self.archive, &wanted, points, out);
        let (thinned, gaps) = match self.running.as_ref().and_then(|it| it.site.as_ref()) {
            Some(site) => site.thin(own, &wanted, points)?,
            None => own()?,
        };
        if thinned.is_overfull() {
            let message = format!("these series would have more than {MAX_POINTS} points in all");
            return Err(Problem::new(ProblemKind::Invalid, message)
                .with_help("name a `sensor` or a `quantity`, or ask for fewer `points`"));
        }
        write(&thinned, format, out).map_err(broken).map(|()| gaps)
    }
}

/// Thins one archive. Flushing `out` meanwhile finds out whether anyone is still waiting.
pub(super) fn thin(
    archive: &Reader,
    wanted: &Wanted,
    points: u32,
    out: &mut impl Write,
) -> Result<(Thinned, Gaps), Problem> {
    let mut thinned = Thinning::new(wanted.times.start..=wanted.times.end - Span::TICK, points);
    let mut scan = archive.scan(&wanted.selection()?)?;
    scan.thin(&mut thinned, || out.flush().map_err(broken))?;
    Ok((thinned, scan.gaps()))
}

fn write(thinned: &Thinned, format: Format, out: &mut impl Write) -> io::Result<()> {
    if format == Format::Csv {
        writeln!(out, "time,sensor,quantity,low,high,mean,count")?;
    }
    thinned.buckets().try_for_each(
        |((sensor, quantity), &Bucket { time, low, high, mean, count })| match format {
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
