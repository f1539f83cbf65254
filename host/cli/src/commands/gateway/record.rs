//! `isotherm record`: writes live readings, and where their sensors are, as files for `replay`.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use isotherm_core::text::listed;
use isotherm_core::{Sensor, Span, Time};
use isotherm_csv::{ReadingsWriter, sensors_file};
use isotherm_node::api::{Request, SensorView, Site, Stream};
use isotherm_node::http::Client;

use super::follow::Follower;
use super::render::view;
use super::target::Target;
use crate::failure::{Failure, Outcome};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The CSV file to write, or - for standard output
    file: PathBuf,
    /// Also write the sensors' positions and tags, for replay's --sensors
    #[arg(long, value_name = "FILE")]
    sensors: Option<PathBuf>,
    /// Stop after this long, such as 10min, and not only at Ctrl-C
    #[arg(long = "for", value_name = "DURATION")]
    duration: Option<Span>,
    /// Replace files that exist
    #[arg(long)]
    force: bool,
    #[command(flatten)]
    target: Target,
}

#[derive(serde::Deserialize)]
struct Reading {
    time: Time,
    sensor: String,
    quantity: String,
    value: f64,
}

impl Args {
    pub(crate) fn run(self) -> Outcome {
        self.spare_existing_files()?;
        let client = self.target.client()?;
        let follower = Follower::open(&client, &Stream::Readings, self.duration.map(Into::into))?;
        // Now, since the gateway may be gone by the end; and again then, for sensors new by then.
        self.write_sensors(&client)?;
        absentees(&client)?.iter().for_each(|away| super::note(away));
        let count = self.write_readings(follower)?;
        super::note(&format!("Recorded {count} readings"));
        self.write_sensors(&client)?;
        absentees(&client)?.map_or(Ok(()), |away| Err(Failure::other(away)))
    }

    fn spare_existing_files(&self) -> Outcome {
        if self.sensors.as_ref() == Some(&self.file) {
            return Err(Failure::input("the readings and the sensors need a file each"));
        }
        let has_data =
            |path: &&PathBuf| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        match [&self.file].into_iter().chain(&self.sensors).find(has_data) {
            Some(path) if !self.force => Err(Failure::input(format!("{} exists", path.display()))
                .with_help("choose another name, or replace it with --force")),
            _ => Ok(()),
        }
    }

    fn write_readings(&self, mut follower: Follower) -> Outcome<u64> {
        let failed = |error| unwritable(&self.file, error);
        let out: Box<dyn Write> = match self.file == Path::new("-") {
            true => Box::new(io::stdout().lock()),
            false => Box::new(File::create(&self.file).map_err(failed)?),
        };
        let mut writer = ReadingsWriter::new(BufWriter::new(out)).map_err(failed)?;
        super::note("Recording; Ctrl-C ends it");
        let mut count = 0;
        while let Some(line) = follower.next(|| writer.flush().map_err(failed))? {
            let Reading { time, sensor, quantity, value } = serde_json::from_str(&line)
                .map_err(|error| Failure::other(format!("the gateway sent no reading: {error}")))?;
            writer.write(time, &sensor, &quantity, value).map_err(failed)?;
            count += 1;
        }
        writer.flush().map_err(failed)?;
        Ok(count)
    }

    fn write_sensors(&self, client: &Client) -> Outcome {
        let Some(path) = &self.sensors else { return Ok(()) };
        let views: Vec<SensorView> = view(client.call(&Request::Sensors)?)?;
        let sensors = Vec::from_iter(views.iter().map(|it| Sensor {
            name: &it.id,
            position: it.at.map(Into::into),
            tags: &it.tags,
        }));
        fs::write(path, sensors_file(&sensors)).map_err(|error| unwritable(path, error))
    }
}

/// Names the gateways whose readings cannot come now, if there are any.
fn absentees(client: &Client) -> Outcome<Option<String>> {
    let Site { nodes, links, .. } = view(client.call(&Request::Site)?)?;
    let unreachable = nodes.into_iter().filter(|node| !node.reachable).map(|node| node.name);
    let unlinked = links.into_iter().filter(|link| !link.online).map(|link| link.neighbour);
    let away = Vec::from_iter(BTreeSet::from_iter(unreachable.chain(unlinked)));
    Ok((!away.is_empty()).then(|| {
        format!("the recording lacks readings of the gateways that are away: {}", listed(&away))
    }))
}

pub(super) fn unwritable(path: &Path, error: io::Error) -> Failure {
    let message = format!("cannot write {}: {error}", path.display());
    match error.kind() {
        io::ErrorKind::BrokenPipe => Failure::ClosedPipe,
        io::ErrorKind::NotFound | io::ErrorKind::IsADirectory => Failure::input(message),
        _ => Failure::other(message),
    }
}
