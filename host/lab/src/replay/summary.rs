//! Tells the user what a replay used, what it left out and what it found.

use std::fmt::{self, Display};

use isotherm_core::engine::RunningQuery;
use isotherm_core::query::{JoinQuery, Query};
use isotherm_core::{Stage, Step};

use super::{Replay, has_tag};
use isotherm_core::text::{counted, grouped, listed};
use isotherm_csv::Counts;

/// A few lines about a replay.
pub struct Summary<'a>(pub(super) &'a Replay);

impl Display for Summary<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.readings(f)?;
        self.results(f)?;
        let notes = self.0.recording.notices().iter().cloned().chain(self.notes());
        notes.into_iter().try_for_each(|note| writeln!(f, "note: {note}"))
    }
}

impl Summary<'_> {
    fn readings(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Counts { used, missing, invalid, repeated } = self.0.recording.counts();
        let sensors = self.0.reported.iter().filter(|&&reported| reported).count() as u64;
        let (used, sensors) =
            (counted(used, "reading", "readings"), counted(sensors, "sensor", "sensors"));
        write!(f, "{used} used, from {sensors}")?;
        if let Some(period) = self.0.period() {
            write!(f, ", {} to {}", period.start(), period.end())?;
        }
        let [missing, invalid, repeated] = [missing, invalid, repeated].map(grouped);
        writeln!(f, "\n{missing} missing, {invalid} invalid, {repeated} repeated")
    }

    fn results(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (running, results) = (self.0.running(), &self.0.tally);
        let (found, live) = (results.found, grouped(running.count() as u64));
        match &running.query {
            Query::Summary(plan) if plan.alarm.is_none() => {
                writeln!(f, "{} written, {} at a tick", counted(found, "row", "rows"), plan.rows)
            }
            Query::Summary(plan) => {
                let doubts = grouped(running.tally().unwrap_or_default().in_doubt as u64);
                let (found, rows) = (counted(found, "raise", "raises"), &plan.rows);
                writeln!(f, "{found}, with {rows}; {live} raised and {doubts} in doubt at the end")
            }
            Query::Subscription(_) => {
                writeln!(f, "{} matched", counted(found, "reading", "readings"))
            }
            Query::Join(join) if join.detect.is_none() => {
                writeln!(f, "{} found; {live} live at the end", counted(found, "pair", "pairs"))
            }
            Query::Join(_) => {
                let (found, events) = (
                    counted(found, "phenomenon", "phenomena"),
                    counted(results.rows, "event", "events"),
                );
                let pairs = counted(self.0.pairs(), "pair examined", "pairs examined");
                writeln!(f, "{found} found, in {events}, from {pairs}; {live} live at the end")
            }
        }?;
        if self.0.recording.is_filtered() && self.0.counts().used == 0 && results.rows == 0 {
            return writeln!(
                f,
                "no results: no reading in this range passes the query's conditions"
            );
        }
        if let Some(JoinQuery { similarity, .. }) =
            running.query.join().filter(|_| self.0.is_too_strict)
        {
            return writeln!(
                f,
                "no results: `SIMILARITY {similarity}` is too strict, since `SIMILARITY any` finds \
                 some; compare values with --sweep"
            );
        }
        match why_nothing(&running.steps()) {
            Some(reason) if results.rows == 0 => writeln!(f, "{reason}"),
            _ => Ok(()),
        }
    }

    fn notes(&self) -> Vec<String> {
        let (running @ RunningQuery { query, .. }, directory) =
            (self.0.running(), self.0.directory());
        let mut notes: Vec<_> = self.unplaced().into_iter().collect();
        let sensors = directory.sensors().map(|sensor| directory.sensor(sensor));
        notes.extend(query.unknown_names(sensors));
        if query.tags().iter().any(|tag| !has_tag(tag, directory)) {
            notes.push("tags are columns of the --sensors file".to_owned());
        }
        let overflow = running.losses().overflow;
        if overflow > 0 {
            let dropped = counted(overflow, "reading", "readings");
            let more = if query.has_ticks() { "lengthen EVERY, " } else { "" };
            notes.push(format!(
                "a full window dropped {dropped}; {more}shorten WINDOW, or narrow WHERE"
            ));
        }
        let late = |swap: &super::Swap| {
            format!("the swap at {} comes after the last reading, and was not made", swap.at)
        };
        notes.extend(self.0.swaps.iter().map(late));
        notes
    }

    fn unplaced(&self) -> Option<String> {
        let (running, directory) = (self.0.running(), self.0.directory());
        let (placed, unplaced): (Vec<_>, Vec<_>) = (directory.sensors())
            .filter(|sensor| self.0.reported.get(sensor.index()) == Some(&true))
            .partition(|&sensor| directory.positions().of(sensor).is_some());
        if unplaced.is_empty() {
            let note =
                "the query and the sensors file differ: one has x and y, the other lat and lon";
            return (running.losses().unplaced > 0).then(|| note.to_owned());
        }
        let count = counted(unplaced.len() as u64, "sensor", "sensors");
        let mut names: Vec<_> = unplaced.iter().map(|&sensor| directory.name(sensor)).collect();
        names.sort_unstable();
        let names = listed(&names);
        match (running.query.needs_positions(), placed.is_empty()) {
            (true, _) => Some(format!(
                "{count} without a position, and so outside every RADIUS and condition on \
                 position: {names}; give positions with --sensors"
            )),
            (false, false) => Some(format!("{count} without a position: {names}")),
            (false, true) => {
                Some(format!("{count} without a position, which this query does not need"))
            }
        }
    }
}

/// Names the first step that let nothing through.
fn why_nothing(steps: &[Step]) -> Option<String> {
    let index = steps.iter().position(|step| step.count == 0)?;
    let Step { stage, clause, unit, .. } = &steps[index];
    let before = steps[..index].last().map(|step| format!("{} {}", grouped(step.count), step.unit));
    Some(match (stage, before) {
        (Stage::Alarm, _) => format!("no results: `{clause}` raised no row"),
        (Stage::Scan, _) | (_, None) => format!("no results: `{clause}` has no valid readings"),
        (Stage::Filter, Some(before)) => {
            format!("no results: `{clause}` let none of {before} through")
        }
        // Each term of a subscription has its own count, so the one before says little.
        (Stage::Join, _) => format!("no results: `{clause}` gave no {unit}"),
        (_, Some(before)) => format!("no results: `{clause}` gave no {unit} from {before}"),
    })
}
