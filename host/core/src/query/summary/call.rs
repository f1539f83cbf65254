//! Reads the call of a function or an aggregate.

use std::ops::RangeInclusive;

use super::expression::{expression, number, tag};
use super::plan::{Fold, Neighbourhood, Statistic};
use super::program::{Constant, Function, Variable};
use super::syntax::{AggregateCall, MAX_KEYS, Node, Syntax};
use crate::Span;
use crate::query::lexer::Kind;
use crate::query::parser::{Parsed, Parser};
use crate::query::{Query, QueryError, suggest};

const MANY: usize = Query::MAX_TEXTS;

/// Each function, how many arguments it takes, and an example of them.
pub(super) const FUNCTIONS: [(&str, Function, RangeInclusive<usize>, &str); 12] = [
    ("abs", Function::Abs, 1..=1, "temperature"),
    ("sqrt", Function::Sqrt, 1..=1, "wind"),
    ("exp", Function::Exp, 1..=1, "temperature"),
    ("ln", Function::Ln, 1..=1, "pressure"),
    ("pow", Function::Pow, 2..=2, "wind, 3"),
    ("round", Function::Round, 1..=2, "temperature, 1"),
    ("least", Function::Least, 1..=MANY, "temperature, 30"),
    ("greatest", Function::Greatest, 1..=MANY, "temperature, 0"),
    ("coalesce", Function::Coalesce, 1..=MANY, "rain, 0"),
    ("dew_point", Function::DewPoint, 2..=2, "temperature, humidity"),
    ("vpd", Function::Vpd, 2..=2, "temperature, humidity"),
    ("wet_bulb", Function::WetBulb, 2..=2, "temperature, humidity"),
];

/// `percentile`, `arg_min` and `arg_max` take their statistic from an argument.
const AGGREGATES: [(&str, Fold, Statistic); 13] = [
    ("count", Fold::Total, Statistic::Count),
    ("sum", Fold::Total, Statistic::Sum),
    ("avg", Fold::Total, Statistic::Mean),
    ("min", Fold::Least, Statistic::Picked),
    ("max", Fold::Greatest, Statistic::Picked),
    ("stddev", Fold::Spread, Statistic::Deviation),
    ("median", Fold::Values, Statistic::Percentile(50.0)),
    ("percentile", Fold::Values, Statistic::Percentile(50.0)),
    ("first", Fold::First, Statistic::Picked),
    ("last", Fold::Last, Statistic::Picked),
    ("slope", Fold::Trend, Statistic::Slope),
    ("arg_min", Fold::Least, Statistic::PickedSensor),
    ("arg_max", Fold::Greatest, Statistic::PickedSensor),
];

/// What other languages call some of them.
const SYNONYMS: [(&str, &str); 8] = [
    ("mean", "avg"),
    ("average", "avg"),
    ("total", "sum"),
    ("std", "stddev"),
    ("log", "ln"),
    ("latest", "last"),
    ("rate", "slope"),
    ("ifnull", "coalesce"),
];

/// Reads a name and the brackets that follow it.
pub(super) fn call(parser: &mut Parser<'_>, depth: usize) -> Parsed<Syntax> {
    let name = parser.take();
    parser.take();
    if let Some(&known) = AGGREGATES.iter().find(|it| name.is(it.0)) {
        return aggregate(known, parser, depth).map(|call| Syntax::Aggregate(Box::new(call)));
    }
    if name.is("weekday") {
        return parser.expect(")").map(|()| Syntax::Variable(Variable::Weekday));
    }
    if name.is("during") {
        return during(parser).map(Syntax::Variable);
    }
    let Some((known, function, counts, example)) = FUNCTIONS.iter().find(|it| name.is(it.0)) else {
        return Err(unknown(name.text, name.place));
    };
    let arguments = match parser.peek().is(")") {
        true => Vec::new(),
        false => parser.list("arguments", MANY, |it| expression(it, depth))?,
    };
    parser.expect(")")?;
    if !counts.contains(&arguments.len()) {
        let wanted = match (counts.start(), counts.end()) {
            (1, 1) => "one argument",
            (1, 2) => "one or two arguments",
            (2, _) => "two arguments",
            _ => "at least one argument",
        };
        return Err(QueryError::new(
            format!("`{known}` takes {wanted}"),
            parser.since(name.place.start),
        )
        .with_help(format!("as in `{known}({example})`")));
    }
    Ok(Syntax::Apply(*function, arguments))
}

fn unknown(name: &str, place: std::ops::Range<usize>) -> QueryError {
    let functions = FUNCTIONS.iter().map(|it| it.0).chain(["during", "weekday"]);
    let known: Vec<_> = AGGREGATES.iter().map(|it| it.0).chain(functions).collect();
    let synonym = SYNONYMS.iter().find(|it| it.0.eq_ignore_ascii_case(name)).map(|it| it.1);
    let help = match synonym.or_else(|| suggest(name, &known)) {
        Some(nearest) => format!("did you mean `{nearest}`?"),
        None => format!("there are {}", known.join(", ")),
    };
    QueryError::new(format!("there is no function `{name}`"), place).with_help(help)
}

fn aggregate(
    (name, fold, mut statistic): (&'static str, Fold, Statistic),
    parser: &mut Parser<'_>,
    depth: usize,
) -> Parsed<AggregateCall> {
    let help = match name {
        "percentile" => "as in `percentile(temperature, 90)`".to_owned(),
        "arg_min" | "arg_max" => {
            format!("write `{name}(sensor, ...)` for where, or `{name}(ts, ...)` for when")
        }
        "min" => {
            "it takes one argument; for the smaller of two values use `least(a, b)`".to_owned()
        }
        "max" => {
            "it takes one argument; for the larger of two values use `greatest(a, b)`".to_owned()
        }
        _ => format!("as in `{name}(temperature)`"),
    };
    let expect =
        |parser: &mut Parser<'_>, text| parser.expect(text).map_err(|it| it.with_help(&help));
    if statistic == Statistic::PickedSensor {
        if parser.accept("ts") {
            statistic = Statistic::PickedTime;
        } else if !parser.accept("sensor") {
            return Err(parser.expected("`sensor` or `ts`").with_help(help));
        }
        expect(parser, ",")?;
    }
    let is_star = statistic == Statistic::Count && parser.accept("*");
    let argument = (!is_star).then(|| expression(parser, depth)).transpose()?;
    if name == "percentile" {
        expect(parser, ",")?;
        let percent = expression(parser, depth)?;
        let Some(percent) = number(&percent).filter(|it| (0.0..=100.0).contains(it)) else {
            return Err(QueryError::new("this must be a number from 0 to 100", percent.place)
                .with_help(help));
        };
        statistic = Statistic::Percentile(percent);
    }
    if parser.peek().is(",") { expect(parser, ")") } else { parser.expect(")") }?;
    let filter = parser.accept("FILTER").then(|| filter(parser, depth)).transpose()?;
    let over = parser.accept("OVER").then(|| over(parser)).transpose()?;
    if over.is_some() && parser.peek().is("FILTER") {
        return Err(parser.error("FILTER cannot stand here").with_help("put it before OVER"));
    }
    Ok(AggregateCall { name, fold, statistic, argument, filter, over })
}

fn filter(parser: &mut Parser<'_>, depth: usize) -> Parsed<Node> {
    let opened = parser.expect("(").and_then(|()| parser.expect("WHERE"));
    opened.map_err(|error| error.with_help("as in `FILTER (WHERE tag.side = 'out')`"))?;
    let condition = expression(parser, depth)?;
    parser.expect(")").map(|()| condition)
}

fn over(parser: &mut Parser<'_>) -> Parsed<Neighbourhood> {
    let helped = |error: QueryError| {
        error.with_help("write `OVER (RADIUS 10 m)`, `OVER (PARTITION BY tag.rack)` or `OVER ()`")
    };
    parser.expect("(").map_err(helped)?;
    let neighbourhood = if parser.accept("RADIUS") {
        Neighbourhood::Radius(parser.distance()?)
    } else if parser.accept("PARTITION") {
        parser.expect("BY").map_err(helped)?;
        let tags = parser.list("tags", MAX_KEYS, tag);
        Neighbourhood::Partition(
            tags.map_err(|it| if it.help.is_some() { it } else { helped(it) })?,
        )
    } else {
        Neighbourhood::Partition(Vec::new())
    };
    parser.expect(")").map_err(helped).map(|()| neighbourhood)
}

fn during(parser: &mut Parser<'_>) -> Parsed<Variable> {
    let helped = |error: QueryError| error.with_help("as in `during('22:00', '06:00')`");
    let start = parser.here();
    let from = time_of_day(parser).map_err(helped)?;
    parser.expect(",").map_err(helped)?;
    let until = time_of_day(parser).map_err(helped)?;
    if from == until {
        return Err(helped(QueryError::new("nothing lies between these", parser.since(start))));
    }
    parser.expect(")").map_err(helped).map(|()| Variable::During(from, until))
}

fn time_of_day(parser: &mut Parser<'_>) -> Parsed<Span> {
    let Kind::Text(text) = &parser.peek().kind else {
        return Err(parser.expected("a quoted time of day"));
    };
    let read = |format| jiff::civil::Time::strptime(format, text).ok();
    let since_midnight = match read("%H:%M").or_else(|| read("%H:%M:%S")) {
        Some(time) => Span::from_secs(time.duration_since(jiff::civil::Time::midnight()).as_secs()),
        None if text == "24:00" => Span::DAY,
        None => return Err(parser.error(format!("'{text}' is not a time of day"))),
    };
    parser.take();
    Ok(since_midnight)
}

/// The text that `node` is, if it is a literal.
pub(super) fn text(node: &Node) -> Option<&str> {
    if let Syntax::Constant(Constant::Text(text)) = &node.kind { Some(text) } else { None }
}
