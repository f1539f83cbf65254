//! Reads an expression, whose operators bind as in SQL.

use super::call;
use super::program::{Constant, Function, Variable};
use super::syntax::{MAX_DEPTH, Node, Syntax};
use crate::query::lexer::Kind;
use crate::query::parser::{Parsed, Parser};
use crate::query::{Query, QueryError};

/// Words that end an expression, and so are names only in double quotes.
const KEYWORDS: [&str; 26] = [
    "ALARM", "AND", "AS", "BETWEEN", "CASE", "ELSE", "END", "EVERY", "FOR", "FROM", "GROUP",
    "HAVING", "IN", "IS", "LIMIT", "NOT", "OR", "ORDER", "SELECT", "SINCE", "THEN", "TIMEZONE",
    "UNTIL", "WHEN", "WHERE", "WINDOW",
];

/// How tightly an operator binds, from the loosest up.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Binding {
    Nothing,
    Or,
    And,
    Not,
    Comparison,
    Sum,
    Product,
    Sign,
}

const OPERATORS: [(&str, Function, Binding); 17] = [
    ("OR", Function::Or, Binding::Or),
    ("AND", Function::And, Binding::And),
    ("<", Function::Below, Binding::Comparison),
    ("<=", Function::AtMost, Binding::Comparison),
    ("=", Function::Equal, Binding::Comparison),
    ("==", Function::Equal, Binding::Comparison),
    ("<>", Function::Unequal, Binding::Comparison),
    ("!=", Function::Unequal, Binding::Comparison),
    (">=", Function::AtLeast, Binding::Comparison),
    (">", Function::Above, Binding::Comparison),
    ("BETWEEN", Function::Between, Binding::Comparison),
    ("IN", Function::In, Binding::Comparison),
    ("IS", Function::IsNull, Binding::Comparison),
    ("+", Function::Add, Binding::Sum),
    ("-", Function::Subtract, Binding::Sum),
    ("*", Function::Multiply, Binding::Product),
    ("/", Function::Divide, Binding::Product),
];

pub(super) fn at_keyword(parser: &Parser<'_>) -> bool {
    KEYWORDS.iter().any(|keyword| parser.peek().is(keyword))
}

/// Reads an expression that stands inside `depth` others.
pub(super) fn expression(parser: &mut Parser<'_>, depth: usize) -> Parsed<Node> {
    tighter_than(Binding::Nothing, parser, depth)
}

fn tighter_than(outer: Binding, parser: &mut Parser<'_>, depth: usize) -> Parsed<Node> {
    if depth >= MAX_DEPTH {
        return Err(too_deep(parser.peek().place.clone()));
    }
    let start = parser.here();
    let mut left = operand(parser, depth + 1)?;
    loop {
        let negated =
            parser.peek().is("NOT") && ["IN", "BETWEEN"].iter().any(|it| parser.ahead(1).is(it));
        let operator = OPERATORS.iter().find(|it| parser.ahead(usize::from(negated)).is(it.0));
        let Some(&(_, function, binding)) = operator.filter(|it| it.2 > outer) else {
            return Ok(left);
        };
        parser.accept("NOT");
        parser.take();
        let negated = negated || function == Function::IsNull && parser.accept("NOT");
        let mut operands = match left.kind {
            // A long chain of these is wide, and not deep.
            Syntax::Apply(same, operands) if same == function && binding <= Binding::And => {
                operands
            }
            _ => vec![left],
        };
        operands.extend(right_side(function, binding, parser, depth + 1)?);
        left = node(Syntax::Apply(function, operands), parser, start)?;
        if negated {
            left = node(Syntax::Apply(Function::Not, vec![left]), parser, start)?;
        }
    }
}

/// What follows an operator.
fn right_side(
    function: Function,
    binding: Binding,
    parser: &mut Parser<'_>,
    depth: usize,
) -> Parsed<Vec<Node>> {
    match function {
        Function::IsNull => parser.expect("NULL").map(|()| Vec::new()),
        Function::In => {
            parser.expect("(")?;
            let list =
                parser.list("values in a list", Query::MAX_TEXTS, |it| expression(it, depth))?;
            parser.expect(")").map(|()| list)
        }
        Function::Between => {
            let low = tighter_than(binding, parser, depth)?;
            parser.expect("AND")?;
            let high = tighter_than(binding, parser, depth)?;
            if let (Some(from), Some(to)) = (number(&low), number(&high))
                && from > to
            {
                let place = low.place.start..high.place.end;
                return Err(QueryError::new("nothing lies between these", place)
                    .with_help("put the lower end first"));
            }
            Ok(vec![low, high])
        }
        _ => Ok(vec![tighter_than(binding, parser, depth)?]),
    }
}

/// The number that `node` is, if it is a literal.
pub(super) fn number(node: &Node) -> Option<f64> {
    if let Syntax::Constant(Constant::Number(number)) = node.kind { Some(number) } else { None }
}

fn operand(parser: &mut Parser<'_>, depth: usize) -> Parsed<Node> {
    let start = parser.here();
    let kind = if parser.accept("(") {
        let inner = expression(parser, depth)?;
        parser.expect(")")?;
        inner.kind
    } else if parser.accept("NOT") {
        Syntax::Apply(Function::Not, vec![tighter_than(Binding::Not, parser, depth)?])
    } else if parser.accept("-") {
        let inner = tighter_than(Binding::Sign, parser, depth)?;
        let negated = number(&inner).map(|number| Syntax::Constant(Constant::Number(-number)));
        negated.unwrap_or_else(|| Syntax::Apply(Function::Negate, vec![inner]))
    } else if parser.accept("CASE") {
        case(parser, depth)?
    } else if parser.peek().kind == Kind::Word && parser.ahead(1).is("(") && !at_keyword(parser) {
        call::call(parser, depth)?
    } else {
        term(parser)?
    };
    node(kind, parser, start)
}

fn case(parser: &mut Parser<'_>, depth: usize) -> Parsed<Syntax> {
    let help = "write `CASE WHEN condition THEN value ELSE other END`";
    let expect =
        |parser: &mut Parser<'_>, word| parser.expect(word).map_err(|it| it.with_help(help));
    let mut operands = Vec::new();
    while operands.is_empty() || parser.peek().is("WHEN") {
        for word in ["WHEN", "THEN"] {
            expect(parser, word)?;
            operands.push(expression(parser, depth)?);
        }
    }
    operands.push(match parser.accept("ELSE") {
        true => expression(parser, depth)?,
        false => node(Syntax::Constant(Constant::Null), parser, parser.here())?,
    });
    expect(parser, "END")?;
    Ok(Syntax::Apply(Function::Case, operands))
}

/// A literal or a name.
fn term(parser: &mut Parser<'_>) -> Parsed<Syntax> {
    if parser.peek().is("+") && matches!(parser.ahead(1).kind, Kind::Number(_)) {
        parser.take();
    }
    let token = parser.peek();
    let constant = match &token.kind {
        &Kind::Number(number) => Constant::Number(number),
        Kind::Text(text) => Constant::Text(text.as_str().into()),
        _ if token.is("NULL") => Constant::Null,
        _ if token.is("TRUE") || token.is("FALSE") => Constant::Truth(token.is("TRUE")),
        _ if token.is("tag") => return Ok(Syntax::Variable(Variable::Tag(tag(parser)?.into()))),
        Kind::Word if at_keyword(parser) => {
            let help = format!("if that is a name, put it in double quotes: \"{}\"", token.text);
            let error = parser.expected("a value");
            let is_name =
                OPERATORS.iter().any(|it| parser.ahead(1).is(it.0)) || parser.ahead(1).is(")");
            return Err(if is_name { error.with_help(help) } else { error });
        }
        Kind::Word | Kind::Quoted(_) => return name(parser),
        _ if token.is("*") => {
            return Err(parser
                .expected("a value")
                .with_help("name each quantity; only `count` takes `*`"));
        }
        Kind::Stray => {
            return Err(parser
                .expected("a value")
                .with_help("put text in straight 'single quotes'"));
        }
        _ => return Err(parser.expected("a value")),
    };
    parser.take();
    Ok(Syntax::Constant(constant))
}

fn name(parser: &mut Parser<'_>) -> Parsed<Syntax> {
    let (start, quoted) = (parser.here(), parser.peek().kind != Kind::Word);
    let name = parser.name("a name")?;
    if parser.accept("[") {
        let sensor = parser.text()?;
        parser.expect("]")?;
        return Ok(Syntax::Pin { quantity: name, sensor });
    }
    if parser.here() == parser.since(start).end && parser.peek().text.starts_with('.') {
        let help = match parser.peek().kind {
            Kind::Number(_) => "put an odd name in double quotes, as in \"pm2.5\"",
            _ => "a quantity's name alone is its value, and a tag is written `tag.zone`",
        };
        return Err(parser.expected("the end of the name").with_help(help));
    }
    Ok(Syntax::Name { name, quoted })
}

/// Reads `tag.NAME`.
pub(super) fn tag(parser: &mut Parser<'_>) -> Parsed<String> {
    parser.expect("tag")?;
    parser.expect(".").map_err(|error| error.with_help("name the tag, as in `tag.zone`"))?;
    whole_name(parser, "a tag's name")
}

/// A name where no subtraction can be meant.
pub(super) fn whole_name(parser: &mut Parser<'_>, what: &str) -> Parsed<String> {
    let hyphenated = parser.hyphenated(parser.peek().place.clone());
    if let Some((word, place)) = hyphenated.filter(|_| parser.peek().kind == Kind::Word) {
        return Err(QueryError::new("here `-` is always minus", place)
            .with_help(format!("put a name that has one in double quotes: \"{word}\"")));
    }
    parser.name(what)
}

/// The node that began at `start` and has just been read.
fn node(kind: Syntax, parser: &Parser<'_>, start: usize) -> Parsed<Node> {
    let below = match &kind {
        Syntax::Apply(_, operands) => operands.iter().map(|it| it.depth).max(),
        Syntax::Aggregate(call) => {
            call.argument.iter().chain(&call.filter).map(|it| it.depth).max()
        }
        _ => None,
    };
    let (depth, place) = (below.unwrap_or(0) + 1, parser.since(start));
    if depth > MAX_DEPTH { Err(too_deep(place)) } else { Ok(Node { kind, place, depth }) }
}

fn too_deep(place: std::ops::Range<usize>) -> QueryError {
    QueryError::new(format!("an expression may be at most {MAX_DEPTH} levels deep"), place)
        .with_help("make a part of it a column, and use that column's name")
}
