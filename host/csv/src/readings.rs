//! One pass over a readings file, from its rows to a sorter.

use isotherm_core::text::listed;
use isotherm_core::{Directory, QuantityId, Reading, SensorId, Time};

use crate::account::Account;
use crate::clock::Clock;
use crate::evidence::Evidence;
use crate::fold::Folds;
use crate::header::Header;
use crate::layout::Layout;
use crate::logger::LoggerCheck;
use crate::marker::Markers;
use crate::number::{Numbers, Value, is_missing};
use crate::options::Flag;
use crate::sorter::Sorter;
use crate::stray::Strays;
use crate::table::Row;
use crate::tally::{Quantity, Tally};
use crate::writer::unguarded;
use crate::{Decimal, Options, Problem, TimeFormat};

/// The conventions that a flag or an earlier pass has settled.
#[derive(PartialEq)]
pub(crate) struct Settled {
    pub(crate) time_format: Option<TimeFormat>,
    /// For each column of values.
    pub(crate) decimals: Vec<Option<Decimal>>,
}

/// What the files so far have given.
#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) sorter: Sorter,
    pub(crate) latest: Option<Time>,
    /// By their ids.
    pub(crate) quantities: Vec<Quantity>,
    pub(crate) missing: u64,
    pub(crate) invalid: u64,
    pub(crate) account: Account,
}

pub(crate) struct Pass<'a> {
    header: &'a Header,
    layout: &'a Layout,
    options: &'a Options,
    findings: &'a mut Findings,
    directory: &'a mut Directory,
    clock: Clock,
    /// One for each column of values, since a file may mix the two decimal marks.
    numbers: Vec<Numbers>,
    folds: Folds,
    strays: Strays,
    last_sensor: SensorId,
    /// For each sensor, the one in the row after its latest. Most files keep to one order.
    successors: Vec<SensorId>,
    markers: Markers<'a>,
    logger: Option<LoggerCheck<'a>>,
    tallies: Vec<Tally>,
    started: bool,
    first_short_row: Option<u64>,
    latest: Option<Time>,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(
        header: &'a Header,
        layout: &'a Layout,
        options: &'a Options,
        settled: &Settled,
        findings: &'a mut Findings,
        directory: &'a mut Directory,
    ) -> Result<Self, Problem> {
        let mut pass = Self {
            header,
            layout,
            options,
            findings,
            clock: Clock::new(
                header,
                layout.times,
                &Options { time_format: settled.time_format, ..options.clone() },
            ),
            numbers: settled
                .decimals
                .iter()
                .map(|&mark| Numbers::new(mark, header.separator))
                .collect(),
            folds: Folds::default(),
            strays: Strays::default(),
            last_sensor: SensorId(0),
            successors: directory.sensors().skip(1).collect(),
            markers: Markers::new(&options.missing),
            logger: layout.is_one_logger.then(|| LoggerCheck::new(header, layout)),
            tallies: vec![Tally::default(); layout.values.len()],
            started: false,
            first_short_row: None,
            latest: None,
            directory,
        };
        pass.meet_quantities();
        // The columns of `--quantity` draw a warning instead.
        if layout.unit.is_none() && (options.quantity.is_none() || layout.values.len() == 1) {
            for values in &layout.values {
                let quantity = values.quantity.map(|id| &mut pass.findings.quantities[id.index()]);
                if let Some((quantity, unit)) =
                    quantity.filter(|it| it.kept).zip(header.units[values.column])
                {
                    quantity.check_unit(unit, header.line)?;
                }
            }
        }
        Ok(pass)
    }

    #[inline]
    pub(crate) fn take(&mut self, row: Row) -> Result<(), Problem> {
        let Some(moment) = self.clock.read(row)? else {
            return self.strays.skip(row, &self.clock.cell(row), self.header, self.started);
        };
        self.strays.check()?;
        self.started = true;
        row.check_width(self.header.names.len())?;
        if row.len() < self.header.names.len() {
            self.first_short_row.get_or_insert(row.line);
        }
        let mut series = (None, None);
        if let Some(column) = self.layout.sensor {
            match row.cell(column) {
                "" => return self.unnamed(row, "sensor"),
                name => series.0 = Some(self.sensor(name, row.line)?),
            }
        }
        if let Some(column) = self.layout.quantity {
            match row.cell(column) {
                "" => return self.unnamed(row, "quantity"),
                name => series.1 = Some(self.quantity(name, row.line)?),
            }
        }
        let time = self.folds.resolve(moment, series, row.line)?;
        if let Some(logger) = &mut self.logger {
            logger.take(row, time)?;
        }
        for (index, values) in self.layout.values.iter().enumerate() {
            if let (Some(sensor), Some(quantity)) =
                (values.sensor.or(series.0), values.quantity.or(series.1))
            {
                let reading = Reading { sensor, quantity, time, value: 0.0 };
                self.take_value(index, row, reading)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn take_value(&mut self, index: usize, row: Row, reading: Reading) -> Result<(), Problem> {
        let cell = row.cell(self.layout.values[index].column);
        let quantity = &mut self.findings.quantities[reading.quantity.index()];
        let found = self.numbers[index].read(cell, quantity.kept.then_some(row.line));
        let found = self.markers.screen(cell, found);
        if let Value::Number(..) = found {
            self.latest = self.latest.max(Some(reading.time));
            quantity.present = true;
        }
        match found {
            _ if !quantity.kept => {}
            Value::Missing => self.tallies[index].missing += 1,
            Value::Invalid => self.tallies[index].add_invalid(cell, row.line),
            Value::Number(value, unit) => {
                let beside = || self.layout.unit.map(|column| row.cell(column));
                if let Some(unit) = unit.or_else(beside).filter(|unit| !unit.is_empty()) {
                    quantity.check_unit(unit, row.line)?;
                }
                self.tallies[index].valid += 1;
                self.tallies[index].outliers.add(value);
                self.findings
                    .sorter
                    .push(Reading { value, ..reading })
                    .map_err(Problem::Temporary)?;
            }
        }
        Ok(())
    }

    #[inline]
    fn sensor(&mut self, cell: &str, line: u64) -> Result<SensorId, Problem> {
        let (name, last) = (unguarded(cell), self.last_sensor.index());
        self.last_sensor = match self.successors.get(last) {
            Some(&expected) if self.directory.name(expected) == name => expected,
            _ => {
                let sensor =
                    self.directory.add_sensor(name).map_err(|error| Problem::at(line, error))?;
                self.successors.resize(self.successors.len().max(last + 1), sensor);
                self.successors[last] = sensor;
                sensor
            }
        };
        Ok(self.last_sensor)
    }

    fn quantity(&mut self, cell: &str, line: u64) -> Result<QuantityId, Problem> {
        let added = self.directory.add_quantity(unguarded(cell));
        let quantity = added.map_err(|error| Problem::at(line, error))?;
        if quantity.index() >= self.findings.quantities.len() {
            self.meet_quantities();
        }
        Ok(quantity)
    }

    fn meet_quantities(&mut self) {
        for name in self.directory.quantities().skip(self.findings.quantities.len()) {
            self.findings.quantities.push(Quantity::new(self.options.keeps(name)));
        }
    }

    /// A row may go without a sensor or a quantity only if it has no values either.
    #[cold]
    fn unnamed(&self, row: Row, what: &str) -> Result<(), Problem> {
        if self.layout.values.iter().all(|values| is_missing(row.cell(values.column))) {
            return Ok(());
        }
        Err(Problem::at(row.line, format!("this row has no {what}; fill it in, or remove the row")))
    }

    /// What this pass started with, and the corrections of any guesses that proved wrong.
    pub(crate) fn settled(&mut self) -> Result<Settled, Problem> {
        Evidence::pool(self.numbers.iter_mut().map(|numbers| &mut numbers.evidence));
        let decimals = self.numbers.iter().map(|numbers| numbers.evidence.verdict());
        Ok(Settled {
            time_format: self.clock.times.evidence.verdict()?,
            decimals: decimals.collect::<Result<_, _>>()?,
        })
    }

    /// Adds what it found to the findings. Gives the notices, and whether it kept any reading.
    pub(crate) fn finish(mut self) -> (Vec<String>, bool) {
        self.give_account();
        let columns = self.tallies.iter().zip(&self.layout.values);
        let (text, numeric): (Vec<_>, Vec<_>) =
            columns.partition(|(tally, _)| tally.is_text() && self.tallies.len() > 1);
        let text: Vec<_> =
            text.iter().map(|(_, values)| &self.header.names[values.column]).collect();
        let first_invalid =
            numeric.iter().filter_map(|(tally, _)| tally.first_invalid.as_ref()).min();
        let notices = [
            (!text.is_empty())
                .then(|| format!("left out, for having no numbers: {}", listed(&text))),
            first_invalid.map(|(line, cell)| {
                format!("line {line}: {cell} is not a finite number, so it counts as invalid")
            }),
            self.first_short_row.map(|line| {
                format!("line {line}: the row is short of cells, so its last ones count as missing")
            }),
            self.clock
                .times
                .dotted
                .filter(|_| self.options.time_format.is_none())
                .and_then(|it| it.notice()),
            self.strays.notice(),
            self.folds.notice(),
        ];
        let suspects = numeric.iter().flat_map(|(tally, values)| {
            let name = self.header.shown(values.column);
            tally.outliers.suspects().map(move |(value, count)| {
                let often = if count == 1 { "once".to_owned() } else { format!("{count} times") };
                format!(
                    "{name} has {value} {often}; if that means no reading, pass --missing={value}"
                )
            })
        });
        self.findings.latest = self.findings.latest.max(self.latest);
        self.findings.missing += numeric.iter().map(|(tally, _)| tally.missing).sum::<u64>();
        self.findings.invalid += numeric.iter().map(|(tally, _)| tally.invalid).sum::<u64>();
        let notices = notices.into_iter().flatten().chain(suspects.take(3));
        (notices.collect(), self.tallies.iter().any(|tally| tally.valid > 0))
    }

    fn give_account(&mut self) {
        let (account, times, columns) =
            (&mut self.findings.account, &self.clock.times, self.layout.times);
        let names = [Some(columns.time), columns.time_of_day].into_iter().flatten();
        let names = Vec::from_iter(names.map(|column| self.header.shown(column))).join(" and ");
        account.times(format!("{names}, {}", times.zone_used()));
        let flags = [
            (Flag::Timezone, times.needed_zone),
            (Flag::TimeFormat, times.evidence.follows_choice()),
            (Flag::Decimal, self.numbers.iter().any(|numbers| numbers.evidence.follows_choice())),
            (Flag::Missing, self.markers.met),
        ];
        flags.into_iter().filter(|&(_, used)| used).for_each(|(flag, _)| account.used(flag));
        if let Some(warning) = self.logger.as_ref().and_then(LoggerCheck::warning) {
            account.warn(warning);
        }
    }
}
