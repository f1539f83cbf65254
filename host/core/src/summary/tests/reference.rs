//! The answer by brute force: at every tick, everything is worked out from all the readings.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use serde_json::{Value, json};

use super::model::{Aggregate, Expr, Over, Statement};
use crate::Time;

/// Times are in minutes.
#[derive(Clone, Debug)]
pub(super) struct Reading {
    pub(super) sensor: String,
    pub(super) quantity: String,
    pub(super) time: i64,
    pub(super) value: f64,
    /// The start of the period that it sums up.
    pub(super) period: Option<i64>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Site {
    pub(super) readings: Vec<Reading>,
    pub(super) tags: BTreeMap<String, BTreeMap<String, String>>,
    pub(super) x: BTreeMap<String, f64>,
}

/// Where an expression stands.
#[derive(Clone, Copy)]
struct At<'a> {
    sensors: &'a [&'a str],
    /// The reading that gives an aggregate over readings its value.
    reading: Option<&'a Reading>,
}

struct Tick<'a> {
    site: &'a Site,
    statement: &'a Statement,
    time: i64,
    live: Vec<&'a Reading>,
    /// The sensors that belong, and have a live reading of a named quantity.
    alive: Vec<&'a str>,
}

fn local(minute: i64, zone: &str) -> i64 {
    let instant = jiff::Timestamp::from_second(minute * 60).unwrap();
    minute + i64::from(TimeZone::get(zone).unwrap().to_offset(instant).seconds()) / 60
}

pub(super) fn is_tick(minute: i64, every: i64, zone: &str) -> bool {
    let day = |minute| local(minute, zone).div_euclid(1440);
    match every {
        // Every zone here is a multiple of 5 minutes from UTC.
        _ if minute % 5 != 0 => false,
        ..1440 => local(minute, zone) % every == 0,
        _ => day(minute) > day(minute - 1) && (day(minute) - 4) % (every / 1440) == 0,
    }
}

fn time(minute: i64) -> Value {
    json!(Time::from_secs(minute * 60))
}

/// The quantities that `expr` names, other than in a pin, and its pins.
fn names<'a>(expr: &'a Expr, columns: &'a [Expr], out: &mut BTreeSet<(&'a str, Option<&'a str>)>) {
    match expr {
        Expr::Quantity(name) => _ = out.insert((name, None)),
        Expr::Pin(name, sensor) => _ = out.insert((name, Some(sensor))),
        Expr::Column(at) => names(&columns[*at], columns, out),
        Expr::Not(inner) | Expr::IsNull(inner) => names(inner, columns, out),
        Expr::Binary(_, both) => both.iter().for_each(|it| names(it, columns, out)),
        Expr::Aggregate(it) => {
            it.argument.iter().chain(&it.filter).for_each(|it| names(it, columns, out))
        }
        _ => {}
    }
}

impl Tick<'_> {
    fn latest(&self, sensor: &str, quantity: &str) -> Value {
        json!(
            self.live
                .iter()
                .rfind(|it| it.sensor == sensor && it.quantity == quantity)
                .map(|it| it.value)
        )
    }

    fn value(&self, expr: &Expr, at: At<'_>) -> Value {
        let sensor = at.sensors.first().copied().unwrap_or_default();
        let instant = at.reading.map_or(self.time, |it| it.time - i64::from(it.period.is_some()));
        let clock = || local(instant, self.statement.zone);
        match expr {
            Expr::Number(number) => json!(number),
            Expr::Quantity(name) => at.reading.map_or_else(
                || self.latest(sensor, name),
                |own| {
                    let ages = 0..self.statement.window.unwrap_or(10).min(10);
                    let mut series = self
                        .site
                        .readings
                        .iter()
                        .filter(|it| it.sensor == sensor && it.quantity == *name);
                    json!(
                        series.rfind(|it| ages.contains(&(own.time - it.time))).map(|it| it.value)
                    )
                },
            ),
            Expr::Pin(name, sensor) => self.latest(sensor, name),
            Expr::Column(column) => self.value(&self.statement.columns[*column], at),
            Expr::X => json!(self.site.x.get(sensor)),
            Expr::TagIs(tag, value) => {
                json!(self.site.tags[sensor].get(*tag).is_some_and(|it| it == value))
            }
            Expr::SensorIs(id) => json!(sensor == *id),
            Expr::During(from, to) => {
                json!((clock() - from).rem_euclid(1440) < (to - from).rem_euclid(1440))
            }
            Expr::Weekday => json!((clock() / 1440 + 3) % 7 + 1),
            Expr::Not(inner) => json!(self.value(inner, at).as_bool().map(|truth| !truth)),
            Expr::IsNull(inner) => json!(self.value(inner, at).is_null()),
            Expr::Binary(operator, both) => {
                operate(operator, both.each_ref().map(|it| self.value(it, at)))
            }
            Expr::Aggregate(aggregate) => self.aggregate(aggregate, at),
        }
    }

    fn aggregate(&self, aggregate: &Aggregate, at: At<'_>) -> Value {
        let is_near = |other: &str| match aggregate.over {
            Over::Radius(radius) => {
                let both = self.site.x.get(at.sensors[0]).zip(self.site.x.get(other));
                both.is_some_and(|(a, b)| (a - b).abs() <= radius)
            }
            Over::Rack => {
                self.site.tags[at.sensors[0]].get("rack") == self.site.tags[other].get("rack")
            }
            Over::All => true,
            _ => at.sensors.contains(&other),
        };
        let mut sources: Vec<(&str, Option<&Reading>)> = Vec::new();
        if aggregate.over == Over::Readings {
            let mut named = BTreeSet::new();
            aggregate.argument.iter().for_each(|it| names(it, &[], &mut named));
            let live = self
                .live
                .iter()
                .filter(|it| is_near(&it.sensor) && named.contains(&(&it.quantity, None)));
            sources.extend(live.map(|&it| (&*it.sensor, Some(it))));
            sources.dedup_by_key(|(sensor, it)| (*sensor, it.map(|it| it.time)));
        } else {
            sources.extend(self.alive.iter().filter(|it| is_near(it)).map(|&it| (it, None)));
        }
        let samples = sources.iter().filter_map(|&(sensor, reading)| {
            let at = At { sensors: &[sensor], reading };
            aggregate.filter.as_ref().is_none_or(|it| self.value(it, at) == true).then_some(())?;
            let value =
                aggregate.argument.as_ref().map_or(Some(1.0), |it| self.value(it, at).as_f64());
            Some((value?, sensor, reading))
        });
        statistic(aggregate.opening, &samples.collect::<Vec<_>>())
    }
}

fn operate(operator: &str, [a, b]: [Value; 2]) -> Value {
    match (operator, a.as_f64().zip(b.as_f64())) {
        ("AND", _) if a == false || b == false => json!(false),
        ("OR", _) if a == true || b == true => json!(true),
        ("AND" | "OR", _) if a == b => a,
        ("coalesce", _) => {
            if a.is_null() {
                b
            } else {
                a
            }
        }
        ("+", Some((a, b))) => json!(a + b),
        ("-", Some((a, b))) => json!(a - b),
        ("<", Some((a, b))) => json!(a < b),
        (">", Some((a, b))) => json!(a > b),
        ("greatest", Some((a, b))) => json!(a.max(b)),
        _ => Value::Null,
    }
}

fn statistic(opening: &str, samples: &[(f64, &str, Option<&Reading>)]) -> Value {
    let mut values: Vec<_> = samples.iter().map(|it| it.0).collect();
    let (count, sum) = (values.len() as f64, values.iter().sum::<f64>());
    if samples.is_empty() || opening == "count(" {
        return if opening == "count(" { json!(count) } else { Value::Null };
    }
    values.sort_by(f64::total_cmp);
    let percentile = |share: f64| {
        let rank = share * (count - 1.0);
        values[rank as usize] * (1.0 - rank.fract()) + values[rank.ceil() as usize] * rank.fract()
    };
    let extreme = percentile(if opening.contains("min") { 0.0 } else { 1.0 });
    let picked = samples.iter().find(|it| it.0 == extreme).unwrap();
    match opening {
        "sum(" => json!(sum),
        "avg(" => json!(sum / count),
        "min(" | "max(" => json!(extreme),
        "stddev(" => json!(
            (values.iter().map(|it| (it - sum / count).powi(2)).sum::<f64>() / (count - 1.0))
                .sqrt()
        ),
        "median(" => json!(percentile(0.5)),
        "percentile(" => json!(percentile(0.3)),
        "first(" => json!(samples[0].0),
        "last(" => json!(samples[samples.len() - 1].0),
        "slope(" => {
            let hours: Vec<_> = samples
                .iter()
                .map(|it| (it.2.unwrap().time - samples[0].2.unwrap().time) as f64 / 60.0)
                .collect();
            let mean = hours.iter().sum::<f64>() / count;
            let products: f64 =
                hours.iter().zip(samples).map(|(hour, it)| (hour - mean) * it.0).sum();
            json!(products / hours.iter().map(|hour| (hour - mean).powi(2)).sum::<f64>())
        }
        _ if opening.contains("sensor") => json!(picked.1),
        _ => time(picked.2.map(|it| it.period.unwrap_or(it.time)).unwrap()),
    }
}

#[derive(Default)]
struct AlarmRow<'a> {
    raised: bool,
    /// Each tick since its last event, and whether it was then on its way to the next.
    ticks: Vec<(i64, bool)>,
    seen_live: BTreeSet<(&'a str, &'a str)>,
}

/// The lines of `statement` up to `end`, each with its tick and the start of its period.
pub(super) fn lines(
    site: &Site,
    statement: &Statement,
    end: i64,
) -> Vec<(i64, Option<i64>, Value)> {
    let Statement { columns, keys, window, since, every, zone, alarm, .. } = statement;
    let conditions = alarm.iter().flat_map(|it| it.until.iter().map(|it| &it.0).chain([&it.when]));
    let (mut watched, mut named) = (BTreeSet::new(), BTreeSet::new());
    conditions.clone().for_each(|it| names(it, columns, &mut watched));
    conditions
        .chain(columns)
        .chain(&statement.having)
        .for_each(|it| names(it, columns, &mut named));
    let is_named = |it: &Reading| named.contains(&(&it.quantity, None));
    let is_pinned =
        |it: &Reading| keys.is_empty() && named.contains(&(&it.quantity, Some(&it.sensor)));
    let on_tick =
        |minute: &i64| every.map_or(*minute == end, |every| is_tick(*minute, every, zone));
    let (mut lines, mut alarm_rows) = (Vec::new(), BTreeMap::<_, AlarmRow<'_>>::new());

    for now in (site.readings[0].time..=end).filter(on_tick) {
        let has_periods = window.is_none() && since.is_none() && every.is_some();
        let period = has_periods.then(|| (0..now).rfind(on_tick).unwrap());
        let past = || site.readings.iter().filter(|it| it.time <= now);
        let live = past().filter(|it| {
            let instant = it.time - i64::from(it.period.is_some());
            window.is_none_or(|window| it.time > now - window)
                && since.is_none_or(|since| instant >= since)
                && period.is_none_or(|start| (start..now).contains(&instant))
        });
        let mut tick = Tick { site, statement, time: now, live: live.collect(), alive: Vec::new() };
        let mut sensors: BTreeSet<&str> =
            past().filter(|it| is_named(it)).map(|it| &*it.sensor).collect();
        sensors.retain(|&sensor| {
            let at = At { sensors: &[sensor], reading: None };
            statement.selection.as_ref().is_none_or(|it| tick.value(it, at) == true)
        });
        let is_alive =
            |sensor: &&str| tick.live.iter().any(|it| it.sensor == *sensor && is_named(it));
        tick.alive = sensors.iter().copied().filter(is_alive).collect();

        let mut rows = BTreeMap::<Vec<Option<&str>>, Vec<&str>>::new();
        rows.extend(past().find(|it| is_pinned(it)).map(|_| Default::default()));
        for sensor in sensors {
            let key = |key: &&str| {
                if *key == "sensor" {
                    Some(sensor)
                } else {
                    site.tags[sensor].get(*key).map(|it| &**it)
                }
            };
            rows.entry(keys.iter().map(key).collect()).or_default().push(sensor);
        }
        for (key, sensors) in rows {
            let value = |expr| tick.value(expr, At { sensors: &sensors, reading: None });
            let mut line = json!({"time": time(period.unwrap_or(now))});
            if let Some(alarm) = alarm {
                let row = alarm_rows.entry(key.clone()).or_default();
                let live = tick.live.iter().map(|it| (&*it.sensor, &*it.quantity));
                let live: BTreeSet<_> = live
                    .filter(|it| sensors.contains(&it.0) && watched.contains(&(it.1, None)))
                    .collect();
                let (until, clear_after) =
                    alarm.until.as_ref().map_or((true, 0), |it| (value(&it.0) == true, it.1));
                let clears = until && value(&alarm.when) == false && row.seen_live.is_subset(&live);
                row.ticks.push((now, if row.raised { clears } else { value(&alarm.when) == true }));
                let wait = if row.raised { clear_after } else { alarm.raise_after };
                let happens =
                    row.ticks.iter().rev().take_while(|it| it.1).any(|it| it.0 <= now - wait);
                if happens {
                    *row = AlarmRow { raised: !row.raised, ..AlarmRow::default() };
                }
                row.seen_live.extend(live.into_iter().filter(|_| row.raised));
                if !happens {
                    continue;
                }
                line["event"] = json!(if row.raised { "raise" } else { "clear" });
            } else {
                let is_live = sensors.iter().any(|it| tick.alive.contains(it))
                    || tick.live.iter().any(|it| is_pinned(it));
                if !is_live || statement.having.as_ref().is_some_and(|it| value(it) != true) {
                    continue;
                }
            }
            period.inspect(|_| line["end"] = time(now));
            keys.iter().zip(&key).for_each(|(name, value)| line[name] = json!(value));
            for (at, column) in columns.iter().enumerate() {
                line[format!("{}{at}", statement.prefix)] = value(column);
            }
            lines.push((now, period, line));
        }
    }
    lines
}

/// Adds to `site` the first column of `part`, which is called `name`.
pub(super) fn derive(site: &mut Site, name: &str, part: &Statement, end: i64) {
    let quantity = format!("{}0", part.prefix);
    for (time, period, line) in lines(site, part, end) {
        let keys = part.keys.iter().map(|key| line[key].as_str().unwrap_or_default());
        let sensor = match line["sensor"].as_str() {
            Some(sensor) => sensor.to_owned(),
            None => std::iter::once(name).chain(keys).collect::<Vec<_>>().join("/"),
        };
        let tags = part
            .keys
            .iter()
            .filter_map(|key| Some((key.to_string(), line[key].as_str()?.to_owned())));
        site.tags.entry(sensor.clone()).or_insert_with(|| tags.collect());
        let reading = |value| Reading { sensor, quantity: quantity.clone(), time, value, period };
        site.readings.extend(line[&quantity].as_f64().map(reading));
    }
    site.readings.sort_by(|a, b| (a.time, &a.sensor).cmp(&(b.time, &b.sensor)));
}
