//! The typed plan of a summary or an alarm: all that is needed to run it, and no syntax.

use std::ops::Range;
use std::sync::Arc;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::program::{Op, Program, Type, Variable};
use super::value::{Value, run};
use crate::query::QueryError;
use crate::{Sensor, Span, Time};

/// A summary or an alarm, checked and compiled.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// The summaries whose columns it may read.
    pub with: Vec<Part>,
    /// What each row is about.
    pub rows: Rows,
    /// The readings that a tick covers.
    pub cover: Cover,
    /// When it is judged; none if only once, at the end.
    pub timing: Option<Timing>,
    /// Its own `TIMEZONE`.
    pub zone: Option<TimeZone>,
    /// The columns that are not keys.
    pub columns: Vec<Column>,
    /// What makes it an alarm.
    pub alarm: Option<Alarm>,
    pub(crate) selection: Option<Clause>,
    pub(crate) having: Option<Clause>,
    pub(crate) slots: Slots,
    /// The sensor ids that `WHERE` names.
    pub(crate) listed: Vec<String>,
    /// Its own text, on one line.
    pub(crate) text: String,
    /// The bytes of the source that hold that text.
    pub(crate) place: Range<usize>,
}

/// One `name AS (summary)` of a `WITH`.
#[derive(Clone, Debug, PartialEq)]
pub struct Part {
    /// What `FROM` calls it.
    pub name: String,
    /// It has `EVERY`, and is no alarm.
    pub summary: Arc<Summary>,
}

/// What a query has a row for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rows {
    /// Each sensor.
    EachSensor,
    /// Each combination of these tags.
    ByTags(Vec<String>),
    /// All its sensors together.
    Together,
}

impl Rows {
    /// The names of the keys.
    pub fn keys(&self) -> Vec<String> {
        match self {
            Self::EachSensor => vec!["sensor".to_owned()],
            Self::ByTags(tags) => tags.clone(),
            Self::Together => Vec::new(),
        }
    }
}

/// The readings that are live at a tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// Those less than this much older.
    Window(Span),
    /// Those from this moment on.
    Since(Moment),
    /// Those from the tick before, up to but not including this one.
    Period,
    /// All of them.
    All,
}

impl Summary {
    /// Refuses a summary that has no ticks on a running gateway.
    pub(crate) fn check_live(&self) -> Result<(), QueryError> {
        let help = "say how often it gives rows, as in `EVERY 1 h`; for one answer about the past use `isotherm history`";
        let error = || {
            QueryError::new("on a gateway a summary needs EVERY", self.place.end..self.place.end)
        };
        self.timing.as_ref().map(drop).ok_or_else(|| error().with_help(help))
    }

    /// The real quantities that make a sensor belong to it.
    pub(crate) fn named_quantities(&self) -> impl Iterator<Item = &str> {
        let named = each(self.slots.named).map(|input| &*self.slots.inputs[input].name);
        named.filter(|name| !self.with.iter().flat_map(Part::quantities).any(|it| it == *name))
    }

    /// How its work can be shared.
    pub fn sharing(&self) -> Sharing {
        let has_over =
            self.slots.aggregates.iter().any(|it| matches!(it.over, Over::Neighbours(..)));
        let merges = self.outermost().all(|aggregate| self.slots.fold(aggregate) != Fold::Values);
        match self.rows {
            _ if has_over || !self.with.is_empty() || !self.slots.pins.is_empty() => Sharing::None,
            Rows::EachSensor => Sharing::Rows,
            // An alarm has to know which of a row's sensors have gone silent.
            _ if merges && self.alarm.is_none() => Sharing::States,
            _ => Sharing::None,
        }
    }

    /// The places of the aggregates in its columns and `HAVING` that stand inside no other.
    pub(crate) fn outermost(&self) -> impl Iterator<Item = usize> {
        let programs = self
            .columns
            .iter()
            .map(|it| &it.program)
            .chain(self.having.iter().map(|it| &it.program));
        programs.flatten().filter_map(|op| match *op {
            Op::Load(Variable::Aggregate(at)) => Some(at),
            _ => None,
        })
    }

    /// How far behind its tick a live reading can be; none if there is no bound.
    pub fn reach(&self) -> Option<Span> {
        match (self.cover, &self.timing) {
            (Cover::Window(window), _) => Some(window),
            // A day may be longer than 24 hours.
            (Cover::Period, Some(timing)) => {
                Some(timing.every + timing.every.min(Span::from_secs(7200)))
            }
            _ => None,
        }
    }
}

/// How a query's work can be shared between the gateways that have its sensors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sharing {
    /// Each row needs only its own sensor, so each gateway can judge its own rows.
    Rows,
    /// Each gateway can work out its part of every aggregate, and those parts merge.
    States,
    /// One gateway needs all the readings.
    None,
}

impl Cover {
    /// Its length, if it is a window.
    pub fn window(self) -> Option<Span> {
        if let Self::Window(window) = self { Some(window) } else { None }
    }
}

/// A time as `SINCE` gives it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// It names its zone.
    Exact(Time),
    /// It is in the query's zone.
    Local(DateTime),
}

/// When ticks fall.
#[derive(Clone, Debug, PartialEq)]
pub struct Timing {
    /// Whole days, or a divisor of a day.
    pub every: Span,
    /// None for the zone of the gateway or the command.
    pub zone: Option<TimeZone>,
}

/// One column of the results.
#[derive(Clone, Debug, PartialEq)]
pub struct Column {
    /// Its key in JSON.
    pub name: String,
    /// What it holds.
    pub kind: Type,
    pub(crate) program: Program,
}

/// A condition, and how it was written.
#[derive(Clone, Debug, PartialEq)]
pub struct Clause {
    pub(crate) program: Program,
    pub(crate) text: String,
}

impl Clause {
    /// Whether `sensor` passes, if this is a `WHERE`.
    pub fn selects(&self, sensor: Sensor<'_>) -> bool {
        run(&self.program, |variable| Value::of_sensor(variable, sensor)).is_true()
    }
}

/// `ALARM WHEN c FOR d UNTIL u FOR e`
#[derive(Clone, Debug, PartialEq)]
pub struct Alarm {
    pub(crate) when: Clause,
    /// How long `c` must hold before a row is raised.
    pub raise_after: Span,
    pub(crate) until: Option<Clause>,
    /// How long `u` must hold before a row clears.
    pub clear_after: Span,
    /// The inputs that the two conditions read of a row's own sensors.
    pub(crate) reads: Set,
}

/// Some of a plan's inputs or measures, a bit for each.
pub(crate) type Set = u128;

/// The members of `set`, ascending.
pub(crate) fn each(mut set: Set) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (set != 0).then(|| set.trailing_zeros() as usize)?;
        set &= set - 1;
        Some(lowest)
    })
}

/// All that a plan's programs refer to.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Slots {
    pub(crate) inputs: Vec<Input>,
    /// The inputs that are named other than in a pin, and so make a sensor belong.
    pub(crate) named: Set,
    pub(crate) pins: Vec<Pin>,
    /// What is kept of each sensor's readings.
    pub(crate) measures: Vec<Measure>,
    pub(crate) aggregates: Vec<Aggregate>,
    /// The times of day at which `during` or `weekday` of a tick may change.
    pub(crate) edges: Vec<Span>,
    pub(crate) mentions: Vec<Mention>,
    /// It has a coordinate or a `RADIUS`.
    pub(crate) needs_positions: bool,
}

impl Slots {
    /// What the aggregate at this place keeps.
    pub(crate) fn fold(&self, aggregate: usize) -> Fold {
        match &self.aggregates[aggregate].over {
            Over::Readings(measure) => self.measures[*measure].fold,
            Over::Sensors(measure) | Over::Neighbours(measure, _) => measure.fold,
        }
    }

    /// Whether `program` is nothing but a `count`.
    pub(crate) fn is_count(&self, program: &[Op]) -> bool {
        matches!(program, &[Op::Load(Variable::Aggregate(at))]
            if self.aggregates[at].statistic == Statistic::Count)
    }
}

/// A quantity that the plan reads.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Input {
    pub(crate) name: String,
    /// Where it is first named.
    pub(crate) place: Range<usize>,
    /// The `a-b` that it stands in there, which may have been meant as one name.
    pub(crate) hyphenated: Option<String>,
    /// The ticks of the `WITH` part whose periods its values sum up, if they do.
    pub(crate) periods: Option<Timing>,
}

/// `quantity['id']`
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pin {
    pub(crate) input: usize,
    pub(crate) sensor: String,
}

/// Something that a query expects a sensor to have.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Mention {
    Sensor(String),
    Tag(String),
    TagValue(String, String),
}

/// The values that an aggregate works on, and what it keeps of them.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Measure {
    pub(crate) fold: Fold,
    pub(crate) argument: Program,
    pub(crate) filter: Option<Program>,
    /// It takes a quantity's values just as they are.
    pub(crate) is_bare: bool,
    /// The inputs in the argument. Over readings, each time that one has gives a value.
    pub(crate) triggers: Set,
    /// The inputs in the argument and the filter.
    pub(crate) reads: Set,
}

/// What is kept of some values. Several statistics may come from one fold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fold {
    Total,
    Spread,
    Trend,
    Least,
    Greatest,
    First,
    Last,
    /// The values themselves.
    Values,
}

/// What an aggregate makes of its fold.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Statistic {
    Count,
    Sum,
    Mean,
    Deviation,
    Slope,
    /// From 0 to 100.
    Percentile(f64),
    /// The value that the fold picked.
    Picked,
    /// Whose value that is.
    PickedSensor,
    /// When that value was read.
    PickedTime,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Aggregate {
    pub(crate) statistic: Statistic,
    pub(crate) over: Over,
}

/// Where an aggregate's values come from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Over {
    /// The row's readings, through the plan's measure at this place.
    Readings(usize),
    /// Each of the row's sensors.
    Sensors(Measure),
    /// Each sensor near the row's.
    Neighbours(Measure, Neighbourhood),
}

/// What stands in the brackets of `OVER`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Neighbourhood {
    /// In metres.
    Radius(f64),
    /// Sensors that agree on these tags: with none, all of them.
    Partition(Vec<String>),
}
