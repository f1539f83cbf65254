//! Reads `WITH`, and the clauses of a summary or an alarm.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::compiler::Compiler;
use super::expression::{at_keyword, expression, tag, whole_name};
use super::names::Quantities;
use super::plan::{Clause, Cover, Moment, Part, Summary};
use super::planner::plan;
use super::syntax::{GroupKey, Item, Lasting, MAX_COLUMNS, MAX_KEYS, MAX_PARTS, Placed, Statement};
use super::within::Within;
use crate::query::lexer::{Hyphen, Kind, Name};
use crate::query::parser::{Parsed, Parser};
use crate::query::{QueryError, suggest};
use crate::{Span, Time};

/// The first word of each clause.
const CLAUSES: [&str; 8] =
    ["WHERE", "GROUP", "WINDOW", "SINCE", "EVERY", "TIMEZONE", "HAVING", "ALARM"];

/// Whether what comes next is a summary or an alarm, and not one of the other forms.
pub(in crate::query) fn begins(parser: &Parser<'_>) -> bool {
    let has = |at: usize, words: &[&str]| (at..).zip(words).all(|(at, it)| parser.ahead(at).is(it));
    let rest = || (0..).take_while(|&at| parser.ahead(at).kind != Kind::End);
    if !has(0, &["SELECT"]) {
        return CLAUSES.iter().any(|clause| parser.peek().is(clause));
    }
    let is_join = has(1, &["i", ",", "j", ",", "value"])
        || has(1, &["i", ",", "j"]) && !rest().any(|at| has(at, &["FROM", "sensors"]));
    !has(1, &["*"]) && !is_join
}

/// Reads `WITH name AS (summary), ...`, if it is there.
pub(in crate::query) fn with(parser: &mut Parser<'_>) -> Parsed<Vec<Part>> {
    let mut parts: Vec<Part> = Vec::new();
    if !parser.accept("WITH") {
        return Ok(parts);
    }
    parser.read_hyphens_as(Hyphen::Minus)?;
    while parts.is_empty() || parser.accept(",") {
        if parts.len() == MAX_PARTS {
            return Err(parser.error(format!("there may be at most {MAX_PARTS} summaries in WITH")));
        }
        parts.push(part(parser, &parts)?);
    }
    parser.read_hyphens_as(Hyphen::InName).map(|()| parts)
}

fn part(parser: &mut Parser<'_>, earlier: &[Part]) -> Parsed<Part> {
    let helped = |error: QueryError| {
        error.with_help(
            "as in `WITH daily AS (SELECT max(temperature) AS high FROM sensors EVERY 1 d)`",
        )
    };
    if at_keyword(parser) {
        return Err(helped(parser.expected("a name for the summary")));
    }
    let start = parser.here();
    let name = whole_name(parser, "a name for the summary")?;
    if name.eq_ignore_ascii_case("sensors") || earlier.iter().any(|part| part.name == name) {
        return Err(QueryError::new(format!("the name `{name}` is taken"), parser.since(start))
            .with_help("give each summary a name of its own"));
    }
    parser.expect("AS").and_then(|()| parser.expect("(")).map_err(helped)?;
    if !parser.peek().is("SELECT") || !begins(parser) {
        return Err(helped(parser.error("only a summary can stand in WITH")));
    }
    let statement = statement(parser, earlier)?;
    if !parser.peek().is(")") {
        return Err(not_a_clause(parser, "`)` or a clause", &statement));
    }
    if let Some((when, _)) = &statement.alarm {
        return Err(QueryError::new("an alarm cannot stand in WITH", when.condition.place.clone())
            .with_help("to keep only some rows, use HAVING"));
    }
    if statement.every.is_none() {
        return Err(parser
            .error("a summary in WITH needs EVERY")
            .with_help("say how often it gives values, as in `EVERY 1 min`"));
    }
    parser.take();
    Ok(Part { name, summary: Arc::new(plan(statement, earlier, parser)?) })
}

/// Reads the summary or alarm that ends the text.
pub(in crate::query) fn last(parser: &mut Parser<'_>, with: Vec<Part>) -> Parsed<Summary> {
    parser.read_hyphens_as(Hyphen::Minus)?;
    let statement = statement(parser, &with)?;
    if !parser.at_end()? {
        return Err(not_a_clause(parser, "a clause", &statement));
    }
    let summary = plan(statement, &with, parser)?;
    Ok(Summary { with, ..summary })
}

/// Reads a condition on sensors alone, as it would follow `WHERE`.
pub fn selection(text: &str) -> Result<Clause, QueryError> {
    let mut parser = Parser::new(text)?;
    parser.read_hyphens_as(Hyphen::Minus)?;
    let node = expression(&mut parser, 0)?;
    if !parser.at_end()? {
        return Err(parser.expected("`AND`, `OR` or the end"));
    }
    let mut compiler = Compiler::new(Quantities { parts: &[], from: None }, &parser);
    compiler.clause(&node, Within::Where).map(|(clause, _)| clause)
}

fn statement(parser: &mut Parser<'_>, parts: &[Part]) -> Parsed<Statement> {
    let (start, mut statement) = (parser.here(), Statement::default());
    if parser.accept("SELECT") {
        statement.items = Some(parser.list("columns", MAX_COLUMNS, item)?);
        statement.from = from(parser, parts)?;
    }
    let mut seen = Vec::new();
    while let Some(keyword) = CLAUSES.into_iter().find(|keyword| parser.peek().is(keyword)) {
        let (rival, help) = match keyword {
            "WINDOW" => ("SINCE", "a window slides, and SINCE grows; keep one of them"),
            "SINCE" => ("WINDOW", "a window slides, and SINCE grows; keep one of them"),
            "HAVING" => ("ALARM", "put the whole condition after WHEN"),
            "ALARM" => ("HAVING", "put the whole condition after WHEN"),
            _ => ("", ""),
        };
        if seen.contains(&keyword) {
            return Err(parser
                .error(format!("there are two {keyword} clauses"))
                .with_help("keep one of them"));
        }
        if seen.contains(&rival) {
            return Err(parser.error(format!("{keyword} cannot go with {rival}")).with_help(help));
        }
        seen.push(keyword);
        parser.take();
        clause(keyword, parser, &mut statement)?;
    }
    Ok(Statement { place: parser.since(start), ..statement })
}

fn item(parser: &mut Parser<'_>) -> Parsed<Item> {
    let node = expression(parser, 0)?;
    let ends_item = parser.ahead(1).is(",") || parser.ahead(1).is("FROM");
    let is_bare_alias = parser.peek().name().is_some() && !at_keyword(parser) && ends_item;
    if !parser.accept("AS") && !is_bare_alias {
        return Ok(Item { node, alias: None });
    }
    if parser.peek().is("FROM") {
        return Err(parser.expected("a name for the column"));
    }
    let start = parser.here();
    let name = whole_name(parser, "a name for the column")?;
    Ok(Item { node, alias: Some(Placed { it: name, place: parser.since(start) }) })
}

fn from(parser: &mut Parser<'_>, parts: &[Part]) -> Parsed<Option<usize>> {
    if !parser.accept("FROM") {
        let error = parser.misspelt("`,` or `FROM`", &["FROM"]);
        let help = "put commas between the columns, and `FROM sensors` after them";
        return Err(if error.help.is_some() { error } else { error.with_help(help) });
    }
    let name = parser.peek().name().filter(|_| !at_keyword(parser));
    let Some(name) = name else { return Err(parser.expected("`sensors`")) };
    let part = parts.iter().position(|part| part.name == name);
    if part.is_some() || name.eq_ignore_ascii_case("sensors") {
        parser.take();
        return Ok(part);
    }
    let sources: Vec<_> = parts.iter().map(|part| &*part.name).chain(["sensors"]).collect();
    let help = match suggest(name, &sources) {
        Some(nearest) => format!("did you mean `{}`?", Name(nearest)),
        None => format!(
            "name the quantity in the columns, as in `SELECT avg({0}) FROM sensors`; for the \
             readings themselves write `SELECT * FROM {0}`",
            Name(name)
        ),
    };
    Err(parser
        .error(format!("a summary is `FROM sensors`, not `FROM {}`", Name(name)))
        .with_help(help))
}

fn clause(keyword: &str, parser: &mut Parser<'_>, statement: &mut Statement) -> Parsed<()> {
    match keyword {
        "WHERE" => statement.selection = Some(expression(parser, 0)?),
        "GROUP" => {
            parser.expect("BY")?;
            statement.group = Some(parser.list("keys", MAX_KEYS, group_key)?);
        }
        "WINDOW" => statement.cover = Some(Cover::Window(parser.window()?)),
        "SINCE" => statement.cover = Some(Cover::Since(moment(parser)?)),
        "EVERY" => statement.every = Some(every(parser)?),
        "TIMEZONE" => statement.zone = Some(zone(parser)?),
        "HAVING" => statement.having = Some(expression(parser, 0)?),
        _ => {
            parser
                .expect("WHEN")
                .map_err(|it| it.with_help("as in `ALARM WHEN temperature < 2`"))?;
            let when = lasting(parser)?;
            let until = parser.accept("UNTIL").then(|| lasting(parser)).transpose()?;
            statement.alarm = Some((when, until));
        }
    }
    Ok(())
}

fn lasting(parser: &mut Parser<'_>) -> Parsed<Lasting> {
    let condition = expression(parser, 0)?;
    let duration = if parser.accept("FOR") { parser.duration()? } else { Span::ZERO };
    Ok(Lasting { condition, duration })
}

fn group_key(parser: &mut Parser<'_>) -> Parsed<Placed<GroupKey>> {
    let start = parser.here();
    let key = if parser.accept("sensor") {
        GroupKey::Sensor
    } else if parser.peek().is("tag") {
        GroupKey::Tag(tag(parser)?)
    } else {
        let token = parser.peek();
        let help = match token.name() {
            Some(_) if ["time", "ts", "day", "hour"].iter().any(|it| token.is(it)) => {
                "for a row in each period use EVERY, as in `EVERY 1 h`".to_owned()
            }
            Some(name) if suggest(name, &["sensor"]).is_none() => {
                format!("for a tag write `tag.{}`", Name(name))
            }
            _ => "as in `GROUP BY sensor` or `GROUP BY tag.rack`".to_owned(),
        };
        return Err(parser.expected("`sensor` or a tag").with_help(help));
    };
    Ok(Placed { it: key, place: parser.since(start) })
}

fn moment(parser: &mut Parser<'_>) -> Parsed<Moment> {
    let local = match &parser.peek().kind {
        Kind::Text(text) if text.parse::<jiff::Timestamp>().is_err() => text.parse().ok(),
        _ => None,
    };
    let exact: Time = parser.time()?;
    Ok(local.map_or(Moment::Exact(exact), Moment::Local))
}

fn every(parser: &mut Parser<'_>) -> Parsed<Span> {
    let start = parser.here();
    let every = parser.duration()?;
    let (length, day) = (every.micros(), Span::DAY.micros());
    if every < Span::from_millis(1) {
        return Err(QueryError::new("EVERY must be at least 1 ms", parser.since(start)));
    }
    if length % day != 0 && day % length != 0 {
        return Err(QueryError::new(
            "EVERY must be whole days, or divide a day",
            parser.since(start),
        )
        .with_help("use, say, 10 s, 5 min, 90 min, 6 h or 7 d; WINDOW may have any length"));
    }
    Ok(every)
}

fn zone(parser: &mut Parser<'_>) -> Parsed<TimeZone> {
    let start = parser.here();
    let name = parser.text()?;
    let zones = jiff::fmt::temporal::DateTimeParser::new();
    zones.parse_time_zone(&name).map_err(|_| {
        let known: Vec<_> = jiff::tz::db().available().map(|it| it.to_string()).collect();
        let city = |zone: &&String| {
            zone.rsplit('/').next().is_some_and(|it| it.eq_ignore_ascii_case(&name))
        };
        let help =
            match known.iter().find(city).map(String::as_str).or_else(|| suggest(&name, &known)) {
                Some(nearest) => format!("did you mean '{nearest}'?"),
                None => "name it like 'Europe/Paris' or 'UTC'".to_owned(),
            };
        QueryError::new(format!("there is no time zone '{name}'"), parser.since(start))
            .with_help(help)
    })
}

fn not_a_clause(parser: &Parser<'_>, expected: &str, statement: &Statement) -> QueryError {
    let is_any = |words: &[&str]| words.iter().any(|word| parser.peek().is(word));
    let help = if is_any(&["FOR", "UNTIL"]) {
        "keep the parts together, as in `ALARM WHEN a < 0 FOR 5 min UNTIL a > 2 FOR 10 min`"
    } else if is_any(&["ORDER", "LIMIT"]) {
        "rows come in order of time and key; HAVING keeps only some of them"
    } else if is_any(&["AND", "OR"]) {
        "a condition must be whole before the next clause, or FOR, begins"
    } else if is_any(&["RADIUS"]) {
        "a radius belongs to an aggregate, as in `median(temperature) OVER (RADIUS 10 m)`"
    } else if is_any(&["FILTER", "OVER"]) {
        "it follows an aggregate, such as `avg(temperature)`"
    } else if is_any(&[","]) && matches!(parser.ahead(1).kind, Kind::Number(_)) {
        "write decimals with a point"
    } else if is_any(&["SELECT", "FROM"]) && statement.items.is_none() {
        "begin with `SELECT ... FROM sensors`, or leave all of that out"
    } else {
        let error = parser.misspelt(expected, &[&CLAUSES[..], &["UNTIL"]].concat());
        let takes = "the clauses are WHERE, GROUP BY, WINDOW, SINCE, EVERY, TIMEZONE, HAVING and ALARM WHEN";
        return if error.help.is_some() { error } else { error.with_help(takes) };
    };
    parser.expected(expected).with_help(help)
}
