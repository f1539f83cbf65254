//! A gateway's past, asked of the gateway or, if it is stopped, read from its folder.

use std::io::{BufReader, BufWriter, Seek};

use isotherm_node::api::{Request, Status};
use isotherm_node::history::packed::{Packer, Unpacker};
use isotherm_node::history::{Calendar, History, Readings, Wanted};
use isotherm_node::http::Client;

use crate::commands::gateway::note;
use crate::commands::gateway::render::view;
use crate::commands::gateway::target::{Found, Target};
use crate::commands::replay::progress::Progress;
use crate::failure::{Failure, Outcome};

pub(super) enum Past {
    Running(Client),
    Stopped(Box<History>),
}

impl Past {
    pub(super) fn find(target: &Target) -> Outcome<Self> {
        Ok(match target.running_or_stopped()? {
            Found::Running(client) => Self::Running(client),
            Found::Stopped(folder) => {
                let history = History::open(&folder)?;
                note(&format!("Reading {}, whose gateway is stopped", folder.display()));
                Self::Stopped(history.into())
            }
        })
    }

    pub(super) fn calendar(&self) -> Outcome<Calendar> {
        let client = match self {
            Self::Running(client) => client,
            Self::Stopped(history) => return Ok(history.calendar.clone()),
        };
        let Status { now, timezone, version, .. } = view(client.call(&Request::Status)?)?;
        let Some(timezone) = timezone else {
            return Err(Failure::other(format!(
                "this gateway, of release {version}, keeps no archive"
            ))
            .with_help("upgrade it"));
        };
        let unknown =
            |_| Failure::other(format!("this machine lacks the gateway's zone, {timezone}"));
        Ok(Calendar { now, zone: timezone.parse().map_err(unknown)? })
    }

    pub(super) fn readings(&self, wanted: &Wanted) -> Outcome<Box<dyn Readings>> {
        Ok(match self {
            Self::Running(client) => client.readings(wanted)?,
            Self::Stopped(history) => history.readings(wanted)?,
        })
    }

    /// The same for a reader that may be slow or pause. A gateway does not wait for such a one, so
    /// its readings go through a temporary file.
    pub(super) fn readings_at_leisure(&self, wanted: &Wanted) -> Outcome<Box<dyn Readings>> {
        let mut readings = self.readings(wanted)?;
        if matches!(self, Self::Stopped(_)) {
            return Ok(readings);
        }
        let no_room = |error| {
            Failure::other(format!("cannot keep the readings in a temporary file: {error}"))
                .with_help("set TMPDIR to a folder with more room, or choose a shorter range")
        };
        let (mut file, period) = (tempfile::tempfile().map_err(no_room)?, readings.period()?);
        let packer = Packer::new(BufWriter::new(&file), readings.directory(), period.clone());
        let (mut packer, mut progress) = (packer.map_err(no_room)?, Progress::new());
        while let Some(batch) = readings.next_batch()? {
            packer.batch(&batch.readings, batch.reached).map_err(no_room)?;
            progress.show_time("reading", batch.reached, period.as_ref());
        }
        packer.end(readings.gaps()).map(drop).map_err(no_room)?;
        file.rewind().map_err(no_room)?;
        Ok(Box::new(Unpacker::new(BufReader::new(file))?))
    }
}
