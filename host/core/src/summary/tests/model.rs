//! Random queries, as trees of the tests' own that print as text.

use std::fmt::{self, Display, Formatter};

use fastrand::Rng;

pub(super) const SENSORS: [&str; 5] = ["b", "a", "10", "9", "é"];
pub(super) const ZONES: [&str; 5] =
    ["UTC", "Europe/Paris", "Australia/Lord_Howe", "Asia/Kathmandu", "America/Havana"];

#[derive(Clone, Debug)]
pub(super) enum Expr {
    Number(f64),
    Quantity(String),
    Pin(String, &'static str),
    /// An earlier column, by its place.
    Column(usize),
    X,
    TagIs(&'static str, &'static str),
    SensorIs(&'static str),
    /// In minutes of the day.
    During(i64, i64),
    Weekday,
    Not(Box<Expr>),
    IsNull(Box<Expr>),
    /// An operator, or `coalesce` or `greatest`.
    Binary(&'static str, Box<[Expr; 2]>),
    Aggregate(Box<Aggregate>),
}

#[derive(Clone, Debug)]
pub(super) struct Aggregate {
    /// Up to the argument, as `avg(` or `arg_min(ts, `.
    pub(super) opening: &'static str,
    /// None for `count(*)`.
    pub(super) argument: Option<Expr>,
    pub(super) filter: Option<Expr>,
    pub(super) over: Over,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Over {
    Readings,
    Sensors,
    Radius(f64),
    Rack,
    All,
}

/// Times are in minutes.
#[derive(Clone, Debug)]
pub(super) struct Statement {
    /// Its columns are called this, and then their place.
    pub(super) prefix: &'static str,
    pub(super) columns: Vec<Expr>,
    pub(super) selection: Option<Expr>,
    /// `sensor`, or the names of tags.
    pub(super) keys: &'static [&'static str],
    pub(super) window: Option<i64>,
    pub(super) since: Option<i64>,
    pub(super) every: Option<i64>,
    pub(super) zone: &'static str,
    pub(super) having: Option<Expr>,
    pub(super) alarm: Option<Alarm>,
}

#[derive(Clone, Debug)]
pub(super) struct Alarm {
    pub(super) when: Expr,
    pub(super) raise_after: i64,
    pub(super) until: Option<(Expr, i64)>,
}

/// Draws the statements of one query.
pub(super) struct Dice<'a> {
    pub(super) rng: &'a mut Rng,
    pub(super) quantities: Vec<String>,
    /// The first minute of the data, and the minutes between its possible times.
    pub(super) clock: (i64, i64),
}

impl Dice<'_> {
    fn pick<T: Clone>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())].clone()
    }

    fn sometimes<T>(&mut self, draw: impl FnOnce(&mut Self) -> T) -> Option<T> {
        (self.rng.u8(..3) == 0).then(|| draw(self))
    }

    fn quantity(&mut self) -> String {
        self.pick(&self.quantities.clone())
    }

    fn of_sensor(&mut self) -> Expr {
        match self.rng.u8(..5) {
            0 => Expr::TagIs("rack", self.pick(&["r1", "r2"])),
            1 => Expr::Not(Box::new(self.of_sensor())),
            2 => binary(self.pick(&["OR", "OR", "AND"]), self.of_sensor(), self.of_sensor()),
            3 => binary("<", Expr::X, Expr::Number(4.5)),
            _ => Expr::Not(Box::new(Expr::SensorIs(self.pick(&SENSORS)))),
        }
    }

    fn number(&mut self, leaf: &impl Fn(&mut Self) -> Expr) -> Expr {
        match self.rng.u8(..4) {
            0 => binary(self.pick(&["+", "-", "coalesce", "greatest"]), leaf(self), leaf(self)),
            _ => leaf(self),
        }
    }

    fn condition(&mut self, leaf: &impl Fn(&mut Self) -> Expr) -> Expr {
        // No sum of the readings comes near such a bound, so rounding decides nothing.
        let bound = Expr::Number(f64::from(self.rng.i32(0..5)) + 0.313_7);
        let test = binary(self.pick(&["<", ">"]), self.number(leaf), bound);
        let other = match self.rng.u8(..10) {
            0 => Expr::During(self.rng.i64(0..24) * 60, self.rng.i64(0..24) * 60 + 30),
            1 => binary(">", Expr::Weekday, Expr::Number(self.pick(&[3.5, 6.5]))),
            2 => Expr::IsNull(Box::new(leaf(self))),
            3 => self.condition(leaf),
            _ => return test,
        };
        binary(self.pick(&["AND", "OR"]), test, other)
    }

    fn over_readings(&mut self, openings: &[&'static str]) -> Expr {
        let leaf = |dice: &mut Self| Expr::Quantity(dice.quantity());
        let filter =
            self.sometimes(|it| if it.rng.bool() { it.of_sensor() } else { it.condition(&leaf) });
        let (opening, argument) = (self.pick(openings), Some(self.number(&leaf)));
        Expr::Aggregate(Box::new(Aggregate { opening, argument, filter, over: Over::Readings }))
    }

    fn over_sensors(&mut self, over: Over, openings: &[&'static str]) -> Expr {
        let inner = |dice: &mut Self| dice.over_readings(&["count(", "max(", "last(", "first("]);
        let leaf =
            |it: &mut Self| if it.rng.bool() { Expr::Quantity(it.quantity()) } else { inner(it) };
        let opening = self.pick(openings);
        let argument = if over == Over::Sensors { inner(self) } else { self.number(&leaf) };
        let argument = (opening != "count(" || self.rng.bool()).then_some(argument);
        let filter = self.sometimes(|dice| dice.condition(&leaf));
        Expr::Aggregate(Box::new(Aggregate { opening, argument, filter, over }))
    }

    /// A number that may stand outside every aggregate.
    fn term(&mut self, is_single: bool, columns: usize) -> Expr {
        const ANY: [&str; 8] =
            ["count(", "sum(", "avg(", "min(", "max(", "stddev(", "median(", "percentile("];
        match self.rng.u8(..10) {
            0 | 1 if is_single => Expr::Quantity(self.quantity()),
            2 if is_single => {
                let over =
                    self.pick(&[Over::Radius(2.0), Over::Radius(5.0), Over::Rack, Over::All]);
                self.over_sensors(over, &ANY)
            }
            3 => Expr::Pin(self.quantity(), self.pick(&SENSORS)),
            4 | 5 if columns > 0 => Expr::Column(self.rng.usize(..columns)),
            6 => self.over_sensors(Over::Sensors, &ANY),
            7 => self.over_readings(&["first(", "last(", "slope("]),
            _ => self.over_readings(&ANY),
        }
    }

    pub(super) fn statement(&mut self, prefix: &'static str, is_last: bool) -> Statement {
        let keys = self.pick(&[&["sensor"][..], &["sensor"], &["rack"], &["side", "rack"], &[]]);
        let is_single = keys == ["sensor"];
        let mut columns = vec![self.over_readings(&["count(", "sum(", "min("])];
        for earlier in (1..self.rng.usize(2..5)).filter(|_| is_last) {
            columns.push(self.number(&|dice| dice.term(is_single, earlier)));
        }
        let numbers = columns.len();
        let leaf = |dice: &mut Self| dice.term(is_single, numbers);
        let picks = ["arg_min(sensor, ", "arg_max(sensor, ", "arg_min(ts, ", "arg_max(ts, "];
        columns.extend(self.sometimes(|dice| dice.over_readings(&picks)));
        columns.extend(self.sometimes(|dice| dice.over_sensors(Over::Sensors, &picks[..2])));

        let (first, step) = self.clock;
        let every = if step < 60 {
            self.pick(&[5, 5, 5, 10, 45, 120])
        } else {
            self.pick(&[180, 360, 1440, 2880])
        };
        let is_alarm = is_last && self.rng.bool();
        let cover = self.rng.u8(..if is_alarm { 4 } else { 7 });
        let alarm = is_alarm.then(|| Alarm {
            when: self.condition(&leaf),
            raise_after: self.pick(&[0, 0, every, every * 2 + 1]),
            until: self.sometimes(|dice| (dice.condition(&leaf), dice.pick(&[0, every + 1]))),
        });
        Statement {
            prefix,
            columns,
            selection: self.sometimes(Self::of_sensor),
            keys,
            window: (cover < 3).then(|| step * self.pick(&[3, 7, 20, 45])),
            since: (cover == 3).then(|| first + step * self.pick(&[-5, 30, 60])),
            every: (is_alarm || !is_last || self.rng.u8(..6) > 0).then_some(every),
            zone: self.pick(&ZONES),
            having: self.sometimes(|dice| dice.condition(&leaf)).filter(|_| is_last && !is_alarm),
            alarm,
        }
    }
}

fn binary(operator: &'static str, left: Expr, right: Expr) -> Expr {
    Expr::Binary(operator, Box::new([left, right]))
}

impl Statement {
    fn text(&self, expr: &Expr) -> String {
        match expr {
            Expr::Number(number) => number.to_string(),
            Expr::Quantity(name) => name.clone(),
            Expr::Pin(name, sensor) => format!("{name}['{sensor}']"),
            Expr::Column(at) => format!("{}{at}", self.prefix),
            Expr::X => "x".to_owned(),
            Expr::TagIs(tag, value) => format!("tag.{tag} = '{value}'"),
            Expr::SensorIs(id) => format!("sensor = '{id}'"),
            Expr::During(from, to) => {
                format!(
                    "during('{:02}:{:02}', '{:02}:{:02}')",
                    from / 60,
                    from % 60,
                    to / 60,
                    to % 60
                )
            }
            Expr::Weekday => "weekday()".to_owned(),
            Expr::Not(inner) => format!("NOT ({})", self.text(inner)),
            Expr::IsNull(inner) => format!("{} IS NULL", self.text(inner)),
            Expr::Binary(name @ ("coalesce" | "greatest"), it) => {
                format!("{name}({}, {})", self.text(&it[0]), self.text(&it[1]))
            }
            Expr::Binary(sign, it) => {
                format!("({} {sign} {})", self.text(&it[0]), self.text(&it[1]))
            }
            Expr::Aggregate(it) => {
                let argument = it.argument.as_ref().map_or("*".to_owned(), |it| self.text(it));
                let percent = if it.opening == "percentile(" { ", 30" } else { "" };
                let filter =
                    it.filter.as_ref().map(|it| format!(" FILTER (WHERE {})", self.text(it)));
                let over = match it.over {
                    Over::Radius(metres) => format!(" OVER (RADIUS {metres} m)"),
                    Over::Rack => " OVER (PARTITION BY tag.rack)".to_owned(),
                    Over::All => " OVER ()".to_owned(),
                    _ => String::new(),
                };
                format!("{}{argument}{percent}){}{over}", it.opening, filter.unwrap_or_default())
            }
        }
    }
}

impl Display for Statement {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let column = |(at, it)| format!("{} AS {}{at}", self.text(it), self.prefix);
        let columns: Vec<_> = self.columns.iter().enumerate().map(column).collect();
        write!(f, "SELECT {} FROM sensors TIMEZONE '{}'", columns.join(", "), self.zone)?;
        let key =
            |key: &&str| if *key == "sensor" { key.to_string() } else { format!("tag.{key}") };
        let keys: Vec<_> = self.keys.iter().map(key).collect();
        let alarm = self.alarm.as_ref();
        let until = alarm.and_then(|alarm| alarm.until.as_ref());
        let clauses = [
            self.selection.as_ref().map(|it| format!("WHERE {}", self.text(it))),
            (!keys.is_empty()).then(|| format!("GROUP BY {}", keys.join(", "))),
            self.window.map(|window| format!("WINDOW {window} min")),
            self.since.map(|since| format!("SINCE '{}'", crate::Time::from_secs(since * 60))),
            self.having.as_ref().map(|it| format!("HAVING {}", self.text(it))),
            alarm
                .map(|it| format!("ALARM WHEN {} FOR {} min", self.text(&it.when), it.raise_after)),
            until.map(|(until, wait)| format!("UNTIL {} FOR {wait} min", self.text(until))),
            self.every.map(|every| format!("EVERY {every} min")),
        ];
        clauses.iter().flatten().try_for_each(|clause| write!(f, " {clause}"))
    }
}
