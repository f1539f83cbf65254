//! Works out a readings file's layout from its header and the user's options.

use foldhash::{HashMap, HashSet};
use isotherm_core::text::{listed, quoted};
use isotherm_core::{Directory, SensorId};

use crate::account::Account;
use crate::error::Problem;
use crate::header::Header;
use crate::kind::{kind_of, misfits};
use crate::layout::{Layout, Values};
use crate::names::{QUANTITY, SENSOR, UNIT, VALUE, key, split_note};
use crate::options::{Flag, NamedColumn, Options};
use crate::time_columns::TimeColumns;
use crate::writer::unguarded;

/// A file, and what is known before its layout is.
pub(crate) struct Columns<'a> {
    pub(crate) header: &'a Header,
    pub(crate) options: &'a Options,
    /// The sensor that the file's name stands for.
    pub(crate) file_sensor: &'a str,
    pub(crate) is_one_of_several: bool,
    pub(crate) directory: &'a mut Directory,
    pub(crate) account: &'a mut Account,
}

impl Columns<'_> {
    pub(crate) fn layout(mut self) -> Result<Layout, Problem> {
        let Self { header, options, .. } = self;
        let (times, sensor) = (TimeColumns::new(header, options)?, self.sensor_column()?);
        let titles = header.titles();
        let holds_values = |&column: &usize| {
            !times.contains(column) && Some(column) != sensor && !titles[column].is_empty()
        };
        let rest = Vec::from_iter((0..titles.len()).filter(holds_values));
        let value = header.usual(VALUE).filter(|column| rest.contains(column));
        // InfluxDB also has a `_measurement`, which is a group of fields.
        let named = titles.iter().position(|it| it == "_field").or(header.usual(QUANTITY));
        let mut layout = Layout {
            times,
            sensor,
            quantity: None,
            values: Vec::new(),
            unit: None,
            is_one_logger: false,
        };
        layout.values = match (&options.quantity, value.zip(named)) {
            _ if !options.columns.is_empty() => self.as_named(times, value.zip(named))?,
            (_, Some((column, named))) => {
                layout.quantity = Some(named);
                vec![Values { column, sensor: None, quantity: None }]
            }
            (Some(quantity), None) => match self.only_value(quantity, &rest, value, sensor) {
                Some(column) => vec![self.flagged(column, quantity)?],
                None if sensor.is_none() && !self.heads_quantities(quantity, &rest) => {
                    self.per_sensor(quantity, &rest)?
                }
                None => self.per_quantity(&rest)?,
            },
            (None, None) => self.per_quantity(&rest)?,
        };
        if layout.values.is_empty() {
            return Err(header.lacks("column of values", "add one"));
        }
        layout.unit = header.usual(UNIT).filter(|_| layout.values.len() == 1);
        self.give_sensors(&mut layout)?;
        Ok(layout)
    }

    /// An `id` may as well number the rows, so `--sensor` overrules it.
    fn sensor_column(&self) -> Result<Option<usize>, Problem> {
        let Self { header, options, .. } = *self;
        let is_overruled =
            |column: usize| options.sensor.is_some() && key(&header.names[column]) == "id";
        match &options.sensor_column {
            Some(name) => header.require(name, "--sensor-column").map(Some),
            None => Ok(header.usual(SENSOR).filter(|&column| !is_overruled(column))),
        }
    }

    /// The values that have no sensor yet get that of their row, or else that of the file.
    fn give_sensors(&mut self, layout: &mut Layout) -> Result<(), Problem> {
        for sensor in layout.values.iter().filter_map(|values| values.sensor) {
            self.account.sensor(self.directory.name(sensor), "one for each column");
        }
        if layout.values.iter().all(|values| values.sensor.is_some()) {
            layout.sensor = None;
        } else if let Some(column) = layout.sensor {
            self.account.sensors_in(&self.header.shown(column));
            self.account.used(Flag::SensorColumn);
        } else {
            let given = self.options.sensor.as_deref();
            let name = given.unwrap_or(self.file_sensor);
            let sensor = self.sensor(name)?;
            layout.values.iter_mut().for_each(|values| _ = values.sensor.get_or_insert(sensor));
            layout.is_one_logger = given.is_none();
            self.account.sensor(name, given.map_or("by file name", |_| "by --sensor"));
            self.account.used(Flag::Sensor);
        }
        Ok(())
    }

    fn sensor(&mut self, name: &str) -> Result<SensorId, Problem> {
        self.directory.add_sensor(name).map_err(|error| self.header.problem(error))
    }

    fn of_quantity(&mut self, column: usize, name: &str) -> Result<Values, Problem> {
        let quantity =
            self.directory.add_quantity(name).map_err(|error| self.header.problem(error))?;
        Ok(Values { column, sensor: None, quantity: Some(quantity) })
    }

    /// The columns of `--column`. `long` is those of the value and its quantity, if there are such.
    fn as_named(
        &mut self,
        times: TimeColumns,
        long: Option<(usize, usize)>,
    ) -> Result<Vec<Values>, Problem> {
        let (header, mut all, mut taken) = (self.header, Vec::new(), HashMap::default());
        for NamedColumn { header: name, sensor, quantity } in &self.options.columns {
            let column = header.require(name, "--column")?;
            if let [first, second, ..] = header.all_named(name)[..] {
                return Err(header.twice(name, [first, second]));
            }
            if let Some(first) = taken.insert((sensor, quantity), column) {
                return Err(header.twice(quantity, [first, column]));
            }
            let shown = header.shown(column);
            if times.contains(column) {
                return Err(header.problem(format!("{shown} is the time; check --column")));
            }
            if let Some((_, named)) = long.filter(|&(value, _)| value == column) {
                let named = header.shown(named);
                self.account.warn(format!(
                    "--column gives all of {shown} one quantity, whatever {named} says"
                ));
            }
            if self.shows_other(column, quantity) {
                self.account.warn(format!(
                    "--column reads {shown} as {}, though its header shows another quantity",
                    quoted(quantity)
                ));
            }
            self.account.quantity_from(quantity, &shown);
            let sensor = sensor.as_ref().map(|name| self.sensor(name)).transpose()?;
            all.push(Values { sensor, ..self.of_quantity(column, quantity)? });
        }
        Ok(all)
    }

    fn shows_other(&self, column: usize, quantity: &str) -> bool {
        let Header { full_names, units, .. } = self.header;
        !misfits(quantity, [(full_names[column].as_str(), units[column])].into_iter()).is_empty()
    }

    /// The one column that `--quantity` is about, if the file has such a column.
    fn only_value(
        &self,
        quantity: &str,
        rest: &[usize],
        value: Option<usize>,
        sensor: Option<usize>,
    ) -> Option<usize> {
        let Self { header, options, .. } = *self;
        let lone =
            rest.first().copied().filter(|&it| rest.len() == 1 && !self.shows_other(it, quantity));
        if sensor.is_none() {
            // Otherwise a lone column's header is its sensor.
            let is_logger = options.sensor.is_some() || self.is_one_of_several || header.line == 0;
            return value.or(lone.filter(|_| is_logger));
        }
        // Home Assistant calls a value its state.
        let is_unwanted = |&column: &usize| {
            !options.keep.iter().any(|wanted| key(wanted) == key(&header.names[column]))
        };
        let unheaded =
            header.usual(&["state"]).filter(|it| rest.contains(it)).or(lone).filter(is_unwanted);
        value.or(unheaded).filter(|_| header.named(quantity).is_none())
    }

    /// Whether the columns are one logger's quantities, though `--quantity` is given.
    fn heads_quantities(&self, quantity: &str, rest: &[usize]) -> bool {
        let Self { header, options, .. } = *self;
        let headers = rest.iter().map(|&column| (header.full_names[column].as_str(), None));
        options.sensor.is_some()
            || self.is_one_of_several && rest.len() == 1
            || header.all_named(quantity).len() == 1 && !misfits(quantity, headers).is_empty()
    }

    fn flagged(&mut self, column: usize, quantity: &str) -> Result<Values, Problem> {
        self.check_headers(quantity, &[column]);
        self.account.quantity_from(quantity, &self.header.shown(column));
        self.of_quantity(column, quantity)
    }

    /// Notes that `--quantity` is applied to `columns`, and warns of those that show another.
    fn check_headers(&mut self, quantity: &str, columns: &[usize]) {
        let Header { full_names, units, .. } = self.header;
        let odd = misfits(quantity, columns.iter().map(|&it| (full_names[it].as_str(), units[it])));
        self.account.used(Flag::Quantity);
        if !odd.is_empty() {
            self.account.warn(format!(
                "--quantity reads {} as {} too, though the headers show other quantities or units; \
                 for one logger's file, leave it out or name the columns with --column",
                listed(&odd),
                quoted(quantity)
            ));
        }
    }

    fn per_quantity(&mut self, rest: &[usize]) -> Result<Vec<Values>, Problem> {
        let Self { header, options, .. } = *self;
        if header.line == 0 {
            let fix = "name them with --column, as in --column '#2=temperature'";
            return Err(
                header.problem(format!("without a header the columns have no names; {fix}"))
            );
        }
        let (titles, mut values, mut taken) = (header.titles(), Vec::new(), HashMap::default());
        for &column in rest {
            let own = &titles[column];
            let spellings = [&header.names[column], &header.full_names[column]].map(|it| key(it));
            let respells = |wanted: &&String| {
                !options.keeps(own) && spellings.contains(&key(wanted)) && !titles.contains(wanted)
            };
            let name = options.keep.iter().find(respells).unwrap_or(own);
            if let Some(first) = taken.insert(name, column).filter(|_| options.keeps(name)) {
                return Err(header.twice(name, [first, column]));
            }
            values.push(self.of_quantity(column, name)?);
        }
        for wanted in options.keep.iter().filter(|wanted| !taken.contains_key(wanted)) {
            let kind = kind_of(wanted, None);
            let is_like = |&&column: &&usize| {
                kind.is_some() && kind_of(&titles[column], header.units[column]) == kind
            };
            let likely = rest.iter().find(is_like).copied().or(header.usual(VALUE));
            self.account.lacks(wanted, likely.map(|column| (column, header.shown(column))));
        }
        Ok(values)
    }

    fn per_sensor(&mut self, quantity: &str, rest: &[usize]) -> Result<Vec<Values>, Problem> {
        let header = self.header;
        self.check_headers(quantity, rest);
        let (titles, unclaimed) = (header.titles(), self.unclaimed_sensors());
        let (mut values, mut taken) = (Vec::new(), HashMap::default());
        for &column in rest {
            let name = unguarded(&titles[column]);
            let respelled = || *unclaimed.get(&split_note(name).0.to_lowercase())?;
            let known = self.directory.find_sensor(name).or_else(respelled);
            let sensor = known.map_or_else(|| self.sensor(name), Ok)?;
            if let Some(first) = taken.insert(sensor, column) {
                return Err(header.twice(self.directory.name(sensor), [first, column]));
            }
            values.push(Values { sensor: Some(sensor), ..self.of_quantity(column, quantity)? });
        }
        Ok(values)
    }

    /// The known sensors that no header spells exactly, by their names in lower case; none where
    /// two share one.
    fn unclaimed_sensors(&self) -> HashMap<String, Option<SensorId>> {
        let headers: HashSet<_> = self.header.titles().iter().map(|name| unguarded(name)).collect();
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
