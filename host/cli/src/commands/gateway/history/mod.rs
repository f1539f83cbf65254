//! `isotherm history`: runs a query over a gateway's past, or writes its readings.

pub(crate) mod actions;
mod past;
mod replayer;
pub(crate) mod results;
mod source;

use std::io::{BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use isotherm_core::{Directory, Time};
use isotherm_csv::Options;
use isotherm_lab::replay::Source;
use isotherm_node::history::{Calendar, Gaps, Readings, Wanted, text};
use isotherm_node::manifest::Zone;

use self::past::Past;
pub(crate) use self::replayer::InGateway;
use self::source::PastSource;
use super::target::Target;
use crate::commands::replay::playing::{Origin, Playing};
use crate::commands::replay::print::Format;
use crate::commands::replay::progress::Progress;
use crate::failure::{Failure, Outcome};

/// A longer query does not fit in a request's address, and is left to choose for itself.
const MAX_SENT_QUERY: usize = 8 << 10;

#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    playing: Playing,
    /// Without a query: also write the sensors' positions and tags, for replay's --sensors
    #[arg(long, value_name = "FILE", conflicts_with = "source")]
    sensors: Option<PathBuf>,
    /// Replace that file if it exists
    #[arg(long, requires = "sensors")]
    force: bool,
    #[command(flatten)]
    when: When,
    #[command(flatten)]
    target: Target,
}

/// The flags that choose a range of time.
#[derive(clap::Args)]
#[command(next_help_heading = "Choosing the time")]
struct When {
    /// From this time on, such as 2025-01-31T18:00, -12h or 'yesterday 18:00'
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    from: Option<String>,
    /// Up to this time, but not including it
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<String>,
    /// The zone of times that name none, as Europe/Paris or +01:00 [default: the gateway's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<Zone>,
}

impl When {
    fn resolve(&self, past: &Past) -> Outcome<(Range<Time>, Zone)> {
        let Calendar { now, zone } = past.calendar()?;
        let calendar = Calendar { now, zone: self.timezone.clone().unwrap_or(zone) };
        Ok((calendar.range(self.from.as_deref(), self.to.as_deref())?, calendar.zone))
    }
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        let past = Past::find(&self.target)?;
        let (times, zone) = self.when.resolve(&past)?;
        refuse_gaps(match self.playing.has_work() {
            true => self.playing.run(&Archived { past, times, zone })?,
            false => self.write_readings(&mut *past.readings(&Wanted::within(times))?)?,
        })
    }

    fn write_readings(&self, readings: &mut dyn Readings) -> Outcome<Gaps> {
        if let Some(path) = &self.sensors {
            write_sensors(path, readings.directory(), self.force)?;
        }
        let format = match self.playing.format() {
            Format::Jsonl => text::Format::Jsonl,
            Format::Csv | Format::Table => text::Format::Csv,
        };
        let (mut progress, period, mut count) = (Progress::new(), readings.period()?, 0);
        let mut out = BufWriter::with_capacity(64 << 10, progress.stdout());
        let mut writer = text::Writer::new(format, &mut out, readings.directory())?;
        while let Some(batch) = readings.next_batch()? {
            writer.write(&batch.readings, readings.directory())?;
            progress.show_time("reading", batch.reached, period.as_ref());
            count += batch.readings.len();
        }
        out.flush()?;
        drop((out, progress));
        super::note(&match period {
            Some(period) if count == 1 => format!("1 reading, at {}", period.start()),
            Some(period) => format!("{count} readings, {} to {}", period.start(), period.end()),
            None => source::NO_READINGS.to_owned(),
        });
        Ok(readings.gaps())
    }
}

fn write_sensors(path: &Path, directory: &Directory, force: bool) -> Outcome {
    let file = text::sensors(directory, text::Format::Csv);
    let would_lose = |old: Vec<u8>| !old.is_empty() && old != file.as_bytes();
    if !force && path.is_file() && std::fs::read(path).is_ok_and(would_lose) {
        return Err(Failure::input(format!("{} exists", path.display())).with_help(
            "--sensors writes this file; choose another name, or replace it with --force",
        ));
    }
    std::fs::write(path, file).map_err(|error| super::record::unwritable(path, error))
}

/// What could be read has been printed, but it must not pass for the whole.
fn refuse_gaps(gaps: Gaps) -> Outcome {
    match gaps.is_empty() {
        true => Ok(()),
        false => Err(Failure::other(format!("this answer is not complete:\n{}", gaps.join("\n")))),
    }
}

/// A range of a gateway's past, as something to replay.
struct Archived {
    past: Past,
    times: Range<Time>,
    zone: Zone,
}

impl Origin for Archived {
    fn title(&self) -> String {
        "history".to_owned()
    }

    fn options(&self) -> Options {
        Options { timezone: Some(self.zone.0.clone()), ..Options::default() }
    }

    fn open(
        &self,
        quantities: Vec<String>,
        filter: Option<&str>,
    ) -> Outcome<(Box<dyn Source>, Directory)> {
        let wanted = Wanted {
            quantities,
            used_by: filter.filter(|sql| sql.len() <= MAX_SENT_QUERY).map(str::to_owned),
            ..Wanted::within(self.times.clone())
        };
        Ok(PastSource::open(self.past.readings_at_leisure(&wanted)?, &wanted)?)
    }

    fn can_open_again(&self) -> bool {
        true
    }
}
