//! Works out from its header what each column of a readings file holds.

use foldhash::{HashMap, HashSet};
use isotherm_core::text::quoted;
use isotherm_core::{Directory, QuantityId, SensorId};

use crate::header::{self, Header, key, split_note};
use crate::writer::unguarded;
use crate::{Options, Problem};

const TIME: &[&str] = &[
    "timestamp",
    "datetime",
    "time",
    "ts",
    "timeutc",
    "timestamputc",
    "datetimeutc",
    "utc",
    "unixtime",
    "timestampms",
    "timems",
    "localtime",
    "dateheure",
    "horodatage",
    "zeitstempel",
    "zeit",
    "lastchanged",
    "createdat",
    "date",
    "dateutc",
    "datum",
    "fecha",
    "epoch",
];
const DATE: &[&str] = &["date", "dateutc", "datum", "fecha"];
const CLOCK: &[&str] =
    &["time", "timeutc", "localtime", "zeit", "uhrzeit", "heure", "hora", "hour"];
const QUANTITY: &[&str] = &["quantity", "variable", "parameter", "metric", "measurement", "field"];
const VALUE: &[&str] = &["value", "reading", "valeur", "wert"];

const UNIT: &[&str] = &["unit", "units", "unitofmeasurement", "unite", "einheit"];

/// Where the sensor or quantity of a value comes from.
#[derive(Clone, Copy)]
pub(crate) enum Source<Id> {
    /// A cell of the same row.
    Column(usize),
    /// The header, or a flag.
    Fixed(Id),
}

/// A column of values.
pub(crate) struct Values {
    pub(crate) column: usize,
    pub(crate) sensor: Source<SensorId>,
    pub(crate) quantity: Source<QuantityId>,
}

pub(crate) struct Layout {
    pub(crate) time: usize,
    /// The time of day, where `time` holds only the date.
    pub(crate) time_of_day: Option<usize>,
    pub(crate) values: Vec<Values>,
    /// The unit of each value, where there is one column of them.
    pub(crate) unit: Option<usize>,
}

/// The column of times or dates, and that of times of day if it is another.
pub(crate) fn time_columns(header: &Header, options: &Options) -> Option<(usize, Option<usize>)> {
    let time = match &options.time_column {
        Some(name) => header.named(name)?,
        // A data frame's index is saved without a header.
        None => header.usual(TIME).or(header.names.first()?.is_empty().then_some(0))?,
    };
    match (header.usual(DATE), header.usual(CLOCK)) {
        (Some(date), Some(clock)) if time == date || time == clock => Some((date, Some(clock))),
        _ => Some((time, None)),
    }
}

impl Layout {
    pub(crate) fn new(
        header: &Header,
        options: &Options,
        directory: &mut Directory,
    ) -> Result<Self, Problem> {
        let (time, clock) =
            time_columns(header, options).ok_or_else(|| match &options.time_column {
                Some(name) => {
                    header.lacks(&format!("column {}", quoted(name)), "check --time-column")
                }
                None => {
                    header.lacks("time column", "name it with --time-column, or add a header row")
                }
            })?;
        let sensor = match &options.sensor_column {
            Some(name) => Some(header.named(name).ok_or_else(|| {
                header.lacks(&format!("column {}", quoted(name)), "check --sensor-column")
            })?),
            None => header.usual(header::SENSOR),
        };
        let holds_values = |&column: &usize| {
            ![Some(time), clock, sensor].contains(&Some(column)) && !header.names[column].is_empty()
        };
        let rest = (0..header.names.len()).filter(holds_values).collect();
        let mut columns = Columns { header, options, directory, rest };
        let values = match (sensor, &options.quantity) {
            (Some(sensor), _) => columns.beside_sensor(sensor)?,
            (None, _) if columns.rest.len() > 1 && header.usual(VALUE).is_some() => {
                return Err(header.lacks("sensor column", "name it with --sensor-column"));
            }
            (None, Some(quantity)) => columns.per_sensor(quantity)?,
            (None, None) => {
                let fix = "name it with --sensor-column or, if each column is a sensor, say what \
                           they measure with --quantity";
                return Err(header.lacks("sensor column", fix));
            }
        };
        if values.is_empty() {
            return Err(header.lacks("column of values", "add one"));
        }
        let unit = header.usual(UNIT).filter(|_| values.len() == 1);
        Ok(Self { time, time_of_day: clock, values, unit })
    }
}

/// The columns that hold neither times nor sensor ids.
struct Columns<'a> {
    header: &'a Header,
    options: &'a Options,
    directory: &'a mut Directory,
    rest: Vec<usize>,
}

impl Columns<'_> {
    fn quantity(&mut self, name: &str) -> Result<QuantityId, Problem> {
        self.directory.add_quantity(name).map_err(|error| Problem::at(self.header.line, error))
    }

    fn beside_sensor(&mut self, sensor: usize) -> Result<Vec<Values>, Problem> {
        let (header, sensor) = (self.header, Source::Column(sensor));
        let (column, quantity) =
            match (header.usual(VALUE), header.usual(QUANTITY), &self.options.quantity) {
                (Some(value), Some(quantity), _) => (value, Source::Column(quantity)),
                (Some(value), None, Some(name)) if header.named(name).is_none() => {
                    (value, Source::Fixed(self.quantity(name)?))
                }
                _ => return self.per_quantity(sensor),
            };
        Ok(vec![Values { column, sensor, quantity }])
    }

    fn per_quantity(&mut self, sensor: Source<SensorId>) -> Result<Vec<Values>, Problem> {
        let Self { header, options, .. } = *self;
        let spelled_out = |name: &str| header.names.iter().any(|own| own == name);
        let (mut values, mut taken) = (Vec::new(), HashSet::default());
        for column in self.rest.clone() {
            let own = header.names[column].as_str();
            let is_wanted = |name: &str| options.keep.iter().any(|wanted| wanted == name);
            let respells = |wanted: &&String| {
                !is_wanted(own) && !spelled_out(wanted) && key(wanted) == key(own)
            };
            let name = options.keep.iter().find(respells).map_or(own, String::as_str);
            if !taken.insert(name) && (options.keep.is_empty() || is_wanted(name)) {
                return Err(header.twice(name));
            }
            values.push(Values { column, sensor, quantity: Source::Fixed(self.quantity(name)?) });
        }
        Ok(values)
    }

    fn per_sensor(&mut self, quantity: &str) -> Result<Vec<Values>, Problem> {
        let (header, quantity) = (self.header, Source::Fixed(self.quantity(quantity)?));
        let unclaimed = self.unclaimed_sensors();
        let (mut values, mut taken) = (Vec::new(), HashSet::default());
        for &column in &self.rest {
            let name = unguarded(&header.names[column]);
            let respelled = || *unclaimed.get(&split_note(name).0.to_lowercase())?;
            let sensor = match self.directory.find_sensor(name).or_else(respelled) {
                Some(known) => known,
                None => self
                    .directory
                    .add_sensor(name)
                    .map_err(|error| Problem::at(header.line, error))?,
            };
            if !taken.insert(sensor) {
                return Err(header.twice(self.directory.name(sensor)));
            }
            values.push(Values { column, sensor: Source::Fixed(sensor), quantity });
        }
        Ok(values)
    }

    /// The known sensors that no header spells exactly, by their names in lower case; none where
    /// two share one.
    fn unclaimed_sensors(&self) -> HashMap<String, Option<SensorId>> {
        let headers: HashSet<_> = self.header.names.iter().map(|name| unguarded(name)).collect();
        let mut unclaimed = HashMap::default();
        for sensor in self.directory.sensors() {
            let name = self.directory.name(sensor);
            if !headers.contains(name) {
                unclaimed
                    .entry(name.to_lowercase())
                    .and_modify(|one| *one = None)
                    .or_insert(Some(sensor));
            }
        }
        unclaimed
    }
}

impl<Id> Source<Id> {
    /// The id, given what the row's cell says if there is one.
    #[inline]
    pub(crate) fn or(self, in_row: Option<Id>) -> Option<Id> {
        match self {
            Self::Column(_) => in_row,
            Self::Fixed(id) => Some(id),
        }
    }
}
