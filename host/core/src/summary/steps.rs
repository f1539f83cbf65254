//! The steps of a running summary or alarm, with what has passed each.

use super::intake::Counts;
use crate::query::summary::{Cover, Summary};
use crate::{Stage, Step};

pub(super) fn steps(plan: &Summary, counts: &Counts, judged: u64, written: u64) -> Vec<Step> {
    let scans = plan.slots.inputs.iter().zip(&counts.scanned);
    let mut steps: Vec<_> = scans
        .map(|(input, &count)| Step::new(Stage::Scan, &input.name, count, "readings"))
        .collect();
    if let Some(selection) = &plan.selection {
        steps.push(Step::new(Stage::Filter, &selection.text, counts.selected, "readings"));
    }
    let cover = match (plan.cover, &plan.timing) {
        (Cover::Window(window), _) => format!("WINDOW {window}"),
        (Cover::Since(moment), _) => format!("SINCE '{moment}'"),
        (_, Some(timing)) => format!("EVERY {}", timing.every),
        (_, None) => "all time".to_owned(),
    };
    steps.push(Step::new(Stage::Window, cover, counts.covered, "readings"));
    let verdict = match (&plan.alarm, &plan.having) {
        (Some(alarm), _) => Some((Stage::Alarm, format!("ALARM {alarm}"), "events")),
        (_, Some(having)) => Some((Stage::Filter, format!("HAVING {}", having.text), "rows")),
        _ => None,
    };
    let rows = if verdict.is_some() { judged } else { written };
    steps.push(Step::new(Stage::Summary, plan.rows.to_string(), rows, "rows"));
    steps.extend(verdict.map(|(stage, clause, unit)| Step::new(stage, clause, written, unit)));
    steps
}
