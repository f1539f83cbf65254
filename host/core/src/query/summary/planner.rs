//! Works out a statement's rows, columns and ticks, and so makes its plan.

use super::compiler::Compiler;
use super::names::{Quantities, check_free, default_name, field};
use super::plan::{Alarm, Column, Cover, Mention, Part, Rows, Summary, Timing};
use super::program::{Op, Variable};
use super::syntax::{GroupKey, Item, Node, Placed, Statement, Syntax};
use super::within::Within;
use crate::Span;
use crate::query::QueryError;
use crate::query::lexer::Name;
use crate::query::parser::{Parsed, Parser};

/// An alarm's `EVERY`, unless it has its own.
const ALARM_EVERY: Span = Span::from_secs(1);

/// The plan of `statement`, which follows `parts` in the text that `parser` reads.
pub(super) fn plan(statement: Statement, parts: &[Part], parser: &Parser<'_>) -> Parsed<Summary> {
    let mut compiler = Compiler::new(Quantities { parts, from: statement.from }, parser);
    let selection = statement.selection.as_ref().map(|it| compiler.clause(it, Within::Where));
    let selection = selection.transpose()?.map(|(clause, _)| clause);
    let listed = compiler.slots.mentions.iter().filter_map(|mention| match mention {
        Mention::Sensor(id) => Some(id.clone()),
        _ => None,
    });
    let listed = listed.collect();

    let mut columns = match &statement.items {
        Some(items) => selected(items, &mut compiler)?,
        None => Vec::new(),
    };
    let having = statement.having.as_ref().map(|it| compiler.clause(it, Within::Row));
    let having = having.transpose()?.map(|(clause, _)| clause);
    let mut alarm = None;
    if let Some((raise, clear)) = &statement.alarm {
        let (when, reads) = compiler.clause(&raise.condition, Within::Row)?;
        let until = clear.as_ref().map(|it| compiler.clause(&it.condition, Within::Row));
        let (until, more) = until.transpose()?.unzip();
        let clear_after = clear.as_ref().map_or(Span::ZERO, |clear| clear.duration);
        let reads = reads | more.unwrap_or(0);
        alarm = Some(Alarm { when, raise_after: raise.duration, until, clear_after, reads });
        if statement.items.is_none() {
            let conditions = std::iter::once(raise).chain(clear).map(|it| &it.condition);
            columns = implied(conditions, &mut compiler)?;
        }
    }
    let rows = rows(&statement, &mut compiler)?;
    check_whole(&statement, &rows, &compiler)?;

    let every = statement.every.or(alarm.as_ref().map(|_| ALARM_EVERY));
    Ok(Summary {
        with: Vec::new(),
        cover: statement.cover.unwrap_or(if every.is_some() { Cover::Period } else { Cover::All }),
        timing: every.map(|every| Timing { every, zone: statement.zone.clone() }),
        zone: statement.zone,
        columns: beside_keys(columns, &rows, statement.items.is_some())?,
        rows,
        alarm,
        selection,
        having,
        slots: compiler.slots,
        listed,
        text: parser.one_line(statement.place.clone()),
        place: statement.place,
    })
}

fn selected(items: &[Item], compiler: &mut Compiler<'_>) -> Parsed<Vec<Placed<Column>>> {
    let columns = items.iter().zip(1..).map(|(Item { node, alias }, place)| {
        let (compiled, kind) = compiler.compile(node, Within::Row)?;
        let unnamed = || Placed { it: default_name(node, place), place: node.place.clone() };
        let Placed { it: name, place } = alias.clone().unwrap_or_else(unnamed);
        let program = compiled.program.clone();
        compiler.columns.push((name.clone(), compiled, kind));
        Ok(Placed { it: Column { name, kind, program }, place })
    });
    columns.collect()
}

/// The columns of an alarm without `SELECT`.
fn implied<'a>(
    conditions: impl Iterator<Item = &'a Node>,
    compiler: &mut Compiler<'_>,
) -> Parsed<Vec<Placed<Column>>> {
    let mut columns: Vec<Placed<Column>> = Vec::new();
    for node in conditions.flat_map(Node::leaves) {
        if matches!(node.kind, Syntax::Constant(_) | Syntax::Variable(_)) || field(node).is_some() {
            continue;
        }
        let (compiled, kind) = compiler.compile(node, Within::Row)?;
        if columns.iter().all(|column| column.it.program != compiled.program) {
            let name = default_name(node, columns.len() + 1);
            let column = Column { name, kind, program: compiled.program };
            columns.push(Placed { it: column, place: node.place.clone() });
        }
    }
    Ok(columns)
}

/// The columns that are not keys, once all their names are known to differ.
fn beside_keys(columns: Vec<Placed<Column>>, rows: &Rows, has_select: bool) -> Parsed<Vec<Column>> {
    let help = match has_select {
        true => "give it another name with AS",
        false => "begin with `SELECT ... AS name FROM sensors`, to name the columns yourself",
    };
    let (keys, mut kept) = (rows.keys(), Vec::<Column>::new());
    for Placed { it: column, place } in columns {
        let is_key = match (&column.program[..], rows) {
            ([Op::Load(Variable::Sensor)], Rows::EachSensor) => column.name == "sensor",
            ([Op::Load(Variable::Tag(tag))], Rows::ByTags(_)) => column.name == **tag,
            _ => false,
        };
        if !is_key {
            check_free(
                &column.name,
                &place,
                keys.iter().chain(kept.iter().map(|it| &it.name)),
                help,
            )?;
            kept.push(column);
        }
    }
    Ok(kept)
}

fn rows(statement: &Statement, compiler: &mut Compiler<'_>) -> Parsed<Rows> {
    let is_tag = |variable: &Variable| matches!(variable, Variable::Tag(_));
    let keys = statement.group.as_deref().unwrap_or_default();
    if keys.iter().any(|key| matches!(key.it, GroupKey::Sensor))
        || keys.is_empty() && compiler.ungrouped.iter().any(|(variable, _)| !is_tag(variable))
    {
        return Ok(Rows::EachSensor);
    }
    let mut tags = Vec::new();
    for Placed { it: key, place } in keys {
        if let GroupKey::Tag(tag) = key {
            check_free(
                tag,
                place,
                tags.iter(),
                "group by each tag once, and by none that is called so",
            )?;
            compiler.slots.mentions.push(Mention::Tag(tag.clone()));
            tags.push(tag.clone());
        }
    }
    for (variable, place) in &compiler.ungrouped {
        let (what, help) = match variable {
            Variable::Tag(tag) if tags.iter().any(|key| **key == **tag) => continue,
            Variable::Tag(tag) => {
                ("this tag", format!("group by `tag.{}`, or by `sensor`", Name(tag)))
            }
            &Variable::Quantity(input) => {
                let name = Name(&compiler.slots.inputs[input].name);
                (
                    "this quantity",
                    format!("aggregate it, as in `avg({name})` or `min(last({name}))`"),
                )
            }
            Variable::Sensor => (
                "`sensor`",
                "group by `sensor`, or pick one with `arg_max(sensor, ...)`".to_owned(),
            ),
            _ => ("this", "group by `sensor`".to_owned()),
        };
        let message =
            format!("a row stands for several sensors, and {what} may differ between them");
        return Err(QueryError::new(message, place.clone()).with_help(help));
    }
    Ok(if tags.is_empty() { Rows::Together } else { Rows::ByTags(tags) })
}

/// Refuses a statement that lacks something.
fn check_whole(statement: &Statement, rows: &Rows, compiler: &Compiler<'_>) -> Parsed<()> {
    let (whole, end) = (statement.place.clone(), statement.place.end..statement.place.end);
    let (message, place, help) = if statement.items.is_none() && statement.alarm.is_none() {
        (
            "this is neither a summary nor an alarm",
            whole,
            "begin with `SELECT ... FROM sensors`, or add `ALARM WHEN ...`",
        )
    } else if compiler.slots.inputs.is_empty() {
        (
            "this names no quantity, so no sensor belongs to it",
            whole,
            "name one, as in `count(temperature)` or `count(*) FILTER (WHERE temperature IS NOT NULL)`",
        )
    } else if compiler.slots.named == 0 && *rows != Rows::Together {
        (
            "this names only single sensors' readings, so no sensor belongs to its rows",
            whole,
            "leave out `sensor` and GROUP BY, or also name a quantity without `['id']`",
        )
    } else if statement.alarm.is_some() && statement.cover.is_none() {
        (
            "an alarm needs a window",
            end,
            "say how long a reading counts, as in `WINDOW 10 min`, or since when, with SINCE",
        )
    } else {
        return Ok(());
    };
    Err(QueryError::new(message, place).with_help(help))
}
