//! One pass over a readings file, from its rows to a sorter.

use isotherm_core::text::{listed, quoted};
use isotherm_core::{Directory, QuantityId, Reading, SensorId, Time};

use crate::clock::Clock;
use crate::evidence::Evidence;
use crate::fold::Folds;
use crate::header::{Header, key};
use crate::layout::{Layout, Source, Values};
use crate::number::{Numbers, Value, is_missing};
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

/// What a pass found.
pub(crate) struct Findings {
    pub(crate) sorter: Sorter,
    pub(crate) latest: Option<Time>,
    pub(crate) quantities: Vec<String>,
    pub(crate) missing: u64,
    pub(crate) invalid: u64,
    pub(crate) notices: Vec<String>,
}

pub(crate) struct Pass<'a> {
    header: &'a Header,
    layout: &'a Layout,
    keep: &'a [String],
    directory: &'a mut Directory,
    clock: Clock,
    /// One for each column of values, since a file may mix the two decimal marks.
    numbers: Vec<Numbers>,
    folds: Folds,
    strays: Strays,
    last_sensor: SensorId,
    /// For each sensor, the one in the row after its latest. Most files keep to one order.
    successors: Vec<SensorId>,
    quantities: Vec<Quantity>,
    tallies: Vec<Tally>,
    started: bool,
    first_short_row: Option<u64>,
    latest: Option<Time>,
    sorter: Sorter,
}

impl<'a> Pass<'a> {
    pub(crate) fn new(
        header: &'a Header,
        layout: &'a Layout,
        options: &'a Options,
        settled: &Settled,
        sorter: Sorter,
        directory: &'a mut Directory,
    ) -> Self {
        let mut pass = Self {
            header,
            layout,
            keep: &options.keep,
            clock: Clock::new(
                header,
                layout,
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
            quantities: Vec::new(),
            tallies: vec![Tally::default(); layout.values.len()],
            started: false,
            first_short_row: None,
            latest: None,
            sorter,
            directory,
        };
        pass.meet_quantities();
        pass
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
        // Every column of values takes its sensor and quantity from the same kind of place.
        let Values { sensor, quantity, .. } = self.layout.values[0];
        let mut series = (None, None);
        if let Source::Column(column) = sensor {
            match row.cell(column) {
                "" => return self.unnamed(row, "sensor"),
                name => series.0 = Some(self.sensor(name, row.line)?),
            }
        }
        if let Source::Column(column) = quantity {
            match row.cell(column) {
                "" => return self.unnamed(row, "quantity"),
                name => series.1 = Some(self.quantity(name, row.line)?),
            }
        }
        let time = self.folds.resolve(moment, series, row.line)?;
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
        let quantity = &mut self.quantities[reading.quantity.index()];
        let found = self.numbers[index].read(cell, quantity.kept.then_some(row.line));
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
                self.sorter.push(Reading { value, ..reading }).map_err(Problem::Temporary)?;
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
        if quantity.index() >= self.quantities.len() {
            self.meet_quantities();
        }
        Ok(quantity)
    }

    fn meet_quantities(&mut self) {
        for name in self.directory.quantities().skip(self.quantities.len()) {
            let kept = self.keep.is_empty() || self.keep.iter().any(|wanted| wanted == name);
            self.quantities.push(Quantity::new(kept));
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

    /// Points out a quantity that was left out, and is spelled almost as one that is wanted.
    fn near_miss(&self) -> Option<String> {
        let quantities = self.directory.quantities().zip(&self.quantities);
        quantities.filter(|(_, known)| known.present && !known.kept).find_map(|(name, _)| {
            let wanted = self.keep.iter().find(|wanted| key(wanted) == key(name))?;
            Some(format!(
                "{} is not spelled as {}, so it was left out",
                quoted(name),
                quoted(wanted)
            ))
        })
    }

    pub(crate) fn finish(self) -> Findings {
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
            self.near_miss(),
            self.strays.notice(),
            self.folds.notice(),
        ];
        let names = self.directory.quantities().zip(&self.quantities);
        Findings {
            latest: self.latest,
            quantities: names
                .filter(|(_, known)| known.present || known.kept)
                .map(|(name, _)| name.to_owned())
                .collect(),
            missing: numeric.iter().map(|(tally, _)| tally.missing).sum(),
            invalid: numeric.iter().map(|(tally, _)| tally.invalid).sum(),
            notices: notices.into_iter().flatten().collect(),
            sorter: self.sorter,
        }
    }
}
