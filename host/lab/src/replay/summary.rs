//! Tells the user what a replay used, what it left out and what it found.

use std::fmt::{self, Display};

use isotherm_core::engine::RunningQuery;
use isotherm_core::query::{Condition, Query};
use isotherm_core::{Stage, Step};

use super::{Replay, has_tag, tags};
use isotherm_core::text::listed;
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
        let (RunningQuery { query, execution, .. }, results) = (self.0.running(), &self.0.tally);
        let (found, live) = (results.found, grouped(execution.live() as u64));
        match query {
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
                let join = execution.steps().into_iter().find(|step| step.stage == Stage::Join);
                let pairs =
                    counted(join.map_or(0, |it| it.count), "matching pair", "matching pairs");
                writeln!(f, "{found} found, in {events}, from {pairs}; {live} live at the end")
            }
        }?;
        match why_nothing(&execution.steps()) {
            Some(reason) if results.rows == 0 => writeln!(f, "{reason}"),
            _ => Ok(()),
        }
    }

    fn notes(&self) -> Vec<String> {
        let (RunningQuery { query, execution, .. }, directory) =
            (self.0.running(), self.0.directory());
        let mut notes: Vec<_> = self.unplaced().into_iter().collect();
        for tag in tags(query).filter(|tag| !has_tag(tag, directory)) {
            notes.push(format!(
                "no sensor has the tag {}; tags are columns of the --sensors file",
                listed(&[tag])
            ));
        }
        let overflow = execution.losses().overflow;
        if overflow > 0 {
            let dropped = counted(overflow, "reading", "readings");
            notes.push(format!("a full window dropped {dropped}; shorten WINDOW, or narrow WHERE"));
        }
        let late = |swap: &super::Swap| {
            format!("the swap at {} comes after the last reading, and was not made", swap.at)
        };
        notes.extend(self.0.swaps.iter().map(late));
        notes
    }

    fn unplaced(&self) -> Option<String> {
        let (RunningQuery { query, execution, .. }, directory) =
            (self.0.running(), self.0.directory());
        let (placed, unplaced): (Vec<_>, Vec<_>) = (directory.sensors())
            .filter(|sensor| self.0.reported[sensor.index()])
            .partition(|&sensor| directory.positions().of(sensor).is_some());
        let mut conditions = query.terms().iter().flat_map(|term| &term.conditions);
        let needs_positions = matches!(query, Query::Join(join) if join.radius.is_some())
            || conditions.any(|condition| matches!(condition, Condition::Position(..)));
        if unplaced.is_empty() {
            let note =
                "the query and the sensors file differ: one has x and y, the other lat and lon";
            return (execution.losses().unplaced > 0).then(|| note.to_owned());
        }
        let count = counted(unplaced.len() as u64, "sensor", "sensors");
        let mut names: Vec<_> = unplaced.iter().map(|&sensor| directory.name(sensor)).collect();
        names.sort_unstable();
        let names = listed(&names);
        match (needs_positions, placed.is_empty()) {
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
        (Stage::Scan, _) | (_, None) => format!("no results: `{clause}` has no valid readings"),
        (Stage::Filter, Some(before)) => {
            format!("no results: `{clause}` let none of {before} through")
        }
        // Each term of a subscription has its own count, so the one before says little.
        (Stage::Join, _) => format!("no results: `{clause}` gave no {unit}"),
        (_, Some(before)) => format!("no results: `{clause}` gave no {unit} from {before}"),
    })
}

fn counted(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

fn grouped(count: u64) -> String {
    match count {
        ..1000 => count.to_string(),
        _ => format!("{},{:03}", grouped(count / 1000), count % 1000),
    }
}
