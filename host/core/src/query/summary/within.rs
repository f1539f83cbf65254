//! Where an expression stands, and what may not stand there.

use super::plan::{Fold, Statistic};
use super::syntax::{AggregateCall, Node, Syntax, mistake};
use crate::query::QueryError;
use crate::query::parser::Parsed;

/// Where an expression stands, which decides what it may use.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Within {
    Where,
    /// A column, `HAVING` or `ALARM`, outside every aggregate.
    Row,
    Readings,
    Sensors,
    Neighbours,
}

/// Where the argument and the filter stand of an aggregate that itself stands `within`.
pub(super) fn inside_of(call: &AggregateCall, node: &Node, within: Within) -> Parsed<Within> {
    let is_aggregate = |leaf: &&Node| matches!(leaf.kind, Syntax::Aggregate(_));
    let inside = match (within, &call.over) {
        (Within::Where, _) => return Err(not_in_where("an aggregate", node)),
        (Within::Row, Some(_)) => Within::Neighbours,
        (_, Some(_)) => return Err(nested_over(node)),
        (Within::Readings, _) => {
            let help = "to pick sensors by an aggregate, aggregate over sensors, as in `avg(avg(a)) FILTER (WHERE max(a) > 5)`";
            return Err(mistake(
                "no aggregate can stand in the FILTER of one over readings",
                node,
                help,
            ));
        }
        _ if call.argument.as_ref().is_none_or(|it| it.leaves().iter().any(is_aggregate)) => {
            Within::Sensors
        }
        _ => return Ok(Within::Readings),
    };
    if matches!(call.fold, Fold::First | Fold::Last | Fold::Trend)
        || call.statistic == Statistic::PickedTime
    {
        let what = if call.statistic == Statistic::PickedTime { "ts" } else { call.name };
        let help = format!("put it innermost, as in `max({}(temperature))`", call.name);
        let help = if what == "ts" {
            "take it of the readings themselves, or ask for `sensor`"
        } else {
            &help
        };
        return Err(mistake(
            format!("`{what}` goes by time, so it cannot be taken over sensors"),
            node,
            help,
        ));
    }
    Ok(inside)
}

pub(super) fn not_in_where(what: &str, node: &Node) -> QueryError {
    let help = "to pick readings use `avg(...) FILTER (WHERE ...)`; to pick rows use HAVING, or ALARM WHEN";
    mistake(
        format!("WHERE picks sensors by id, tag and position, so it cannot test {what}"),
        node,
        help,
    )
}

pub(super) fn nested_over(node: &Node) -> QueryError {
    let help = "work it out in a WITH, and aggregate that column afterwards";
    mistake("an aggregate with OVER cannot stand inside another aggregate", node, help)
}
