//! What a name stands for, and what a column is called.

use std::ops::Range;

use super::call::text;
use super::plan::{Cover, Input, Mention, Part, Set, Timing};
use super::program::{Type, Variable};
use super::syntax::{Node, Syntax, mistake};
use crate::query::lexer::Name;
use crate::query::parser::Parsed;
use crate::query::{Axis, QueryError, suggest};

/// Keys that every line may have.
const TAKEN: [&str; 8] = ["time", "end", "event", "seq", "epoch", "late", "partial", "unfinished"];

/// The sensor's own field that `node` names, if it does.
pub(super) fn field(node: &Node) -> Option<Variable> {
    let Syntax::Name { name, quoted: false } = &node.kind else { return None };
    let axis = Axis::ALL.into_iter().find(|axis| name.eq_ignore_ascii_case(axis.name()));
    axis.map(Variable::Axis).or(name.eq_ignore_ascii_case("sensor").then_some(Variable::Sensor))
}

/// The ids or the tag's values that a test for equality expects. Catches misplaced quotes.
pub(super) fn mentions(
    operands: &[Node],
    is_column: impl Fn(&str) -> bool,
) -> Parsed<Vec<Mention>> {
    let quantity = operands.iter().find_map(|node| match &node.kind {
        Syntax::Name { name, .. } if field(node).is_none() && !is_column(name) => {
            Some((name, node))
        }
        _ => None,
    });
    let tag = operands.iter().find_map(|node| match &node.kind {
        Syntax::Variable(Variable::Tag(tag)) => Some(tag),
        _ => None,
    });
    let has_id = operands.iter().any(|node| field(node) == Some(Variable::Sensor));
    let mut texts = operands.iter().filter_map(text).map(str::to_owned);
    match (quantity, tag) {
        (Some((name, node)), _) if has_id || tag.is_some() => {
            let help = format!("write it in straight single quotes, as in '{name}'");
            Err(mistake(format!("expected quoted text, but found `{name}`"), node, &help))
        }
        (Some((name, node)), _) if texts.any(|text| text.starts_with(char::is_alphabetic)) => {
            let help =
                format!("for a tag write `tag.{}`, and for a sensor's id `sensor`", Name(name));
            Err(mistake(format!("`{name}` would be a quantity, which is never text"), node, &help))
        }
        (_, Some(tag)) => Ok(texts.map(|text| Mention::TagValue(tag.to_string(), text)).collect()),
        _ => Ok(texts.filter(|_| has_id).map(Mention::Sensor).collect()),
    }
}

/// The name of a column that has no `AS`, and stands at `place`, counted from 1.
pub(super) fn default_name(node: &Node, place: usize) -> String {
    match (&node.kind, field(node)) {
        (_, Some(Variable::Axis(axis))) => return axis.name().to_owned(),
        (_, Some(_)) => return "sensor".to_owned(),
        (Syntax::Name { name, .. }, _) => return name.clone(),
        (Syntax::Variable(Variable::Tag(name)), _) => return name.to_string(),
        (Syntax::Pin { quantity, sensor }, _) => return format!("{quantity}_{sensor}"),
        (Syntax::Aggregate(call), _) if call.filter.is_none() && call.over.is_none() => {
            let is_plain = !["percentile", "arg_min", "arg_max"].contains(&call.name);
            match call.argument.as_ref().map(|argument| &argument.kind) {
                None => return "count".to_owned(),
                Some(Syntax::Name { name, .. }) if is_plain => {
                    return format!("{}_{name}", call.name);
                }
                _ => {}
            }
        }
        _ => {}
    }
    format!("column{place}")
}

/// Refuses a key's or a column's name that is `used` already, or that lines need for themselves.
pub(super) fn check_free<'a>(
    name: &str,
    place: &Range<usize>,
    mut used: impl Iterator<Item = &'a String>,
    help: &str,
) -> Parsed<()> {
    let message = if TAKEN.contains(&name) {
        format!("the name `{name}` is taken: results use it themselves")
    } else if used.any(|used| used == name) {
        format!("two columns are called `{name}`")
    } else {
        return Ok(());
    };
    Err(QueryError::new(message, place.clone()).with_help(help))
}

/// The quantities that a statement may read: real ones, and the columns of earlier summaries.
#[derive(Clone, Copy)]
pub(super) struct Quantities<'a> {
    pub(super) parts: &'a [Part],
    /// The part that `FROM` holds the statement to.
    pub(super) from: Option<usize>,
}

impl Quantities<'_> {
    /// The part whose column `name` is.
    pub(super) fn source(&self, name: &str) -> Option<usize> {
        self.parts.iter().rposition(|part| part.quantities().any(|column| column == name))
    }

    /// The place of the quantity `name` among `inputs`, to which it is added if it is new.
    pub(super) fn add(
        &self,
        inputs: &mut Vec<Input>,
        (name, place): (&str, Range<usize>),
        hyphenated: Option<&str>,
    ) -> Parsed<usize> {
        if let Some(known) = inputs.iter().position(|input| input.name == name) {
            return Ok(known);
        }
        let source = self.source(name);
        if let Some(from) = self.from.filter(|_| source != self.from) {
            return Err(self.not_in(&self.parts[from], name, place));
        }
        if inputs.len() == Set::BITS as usize {
            let message = format!("a summary may read at most {} quantities", Set::BITS);
            return Err(QueryError::new(message, place));
        }
        let summary = source.map(|part| &self.parts[part].summary);
        let periods: Option<Timing> =
            summary.filter(|it| it.cover == Cover::Period).and_then(|it| it.timing.clone());
        let hyphenated = hyphenated.map(str::to_owned);
        inputs.push(Input { name: name.to_owned(), place, hyphenated, periods });
        Ok(inputs.len() - 1)
    }

    fn not_in(&self, part: &Part, name: &str, place: Range<usize>) -> QueryError {
        let columns: Vec<_> = part.quantities().collect();
        if columns.contains(&name) {
            let message = format!("a later summary hides the column `{name}` of `{}`", part.name);
            return QueryError::new(message, place).with_help("give one of the two another name");
        }
        let help = match suggest(name, &columns) {
            Some(nearest) => format!("did you mean `{}`?", Name(nearest)),
            None if columns.is_empty() => {
                "to read other quantities write `FROM sensors`".to_owned()
            }
            None => format!(
                "it has `{}`; to read others too write `FROM sensors`",
                columns.join("`, `")
            ),
        };
        let message = format!("`{}` has no column of numbers called `{name}`", part.name);
        QueryError::new(message, place).with_help(help)
    }
}

impl Part {
    /// Its columns of numbers, which are quantities for all that follows it.
    pub fn quantities(&self) -> impl Iterator<Item = &str> {
        let columns = self.summary.columns.iter();
        columns.filter(|column| column.kind == Type::Number).map(|column| &*column.name)
    }
}
