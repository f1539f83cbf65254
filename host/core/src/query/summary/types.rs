//! Checks the types of an operator's or a function's operands.

use super::call::{FUNCTIONS, text};
use super::expression::number;
use super::program::{Function, Type};
use super::syntax::{Node, Syntax};
use crate::query::QueryError;
use crate::query::parser::Parsed;

impl Function {
    pub(super) fn compares(self) -> bool {
        use Function::*;
        matches!(self, Below | AtMost | Equal | Unequal | AtLeast | Above | Between | In)
    }
}

/// What `function` gives for `operands`, which have these `types`.
pub(super) fn result(function: Function, operands: &[Node], types: &[Type]) -> Parsed<Type> {
    let typed = || operands.iter().zip(types.iter().copied());
    match function {
        Function::IsNull => Ok(Type::Truth),
        Function::Coalesce => common(typed()),
        Function::Not | Function::And | Function::Or => {
            typed().try_for_each(|(node, found)| expect(Type::Truth, node, found))?;
            Ok(Type::Truth)
        }
        Function::Case => {
            let is_condition = |at: usize| at.is_multiple_of(2) && at + 1 < operands.len();
            let (conditions, results): (Vec<_>, Vec<_>) =
                typed().enumerate().partition(|it| is_condition(it.0));
            conditions
                .into_iter()
                .try_for_each(|(_, (node, found))| expect(Type::Truth, node, found))?;
            common(results.into_iter().map(|(_, result)| result))
        }
        _ if function.compares() => {
            common(typed()).map(|_| Type::Truth).map_err(|error| match operands[0].kind {
                Syntax::Apply(inner, _) if inner.compares() => {
                    error.with_help("compare two things at a time, or use `a BETWEEN 1 AND 5`")
                }
                _ => error,
            })
        }
        _ => {
            typed().try_for_each(|(node, found)| expect(Type::Number, node, found)).map_err(
                |error| match FUNCTIONS.iter().find(|known| known.1 == function) {
                    Some((name, .., example)) if error.help.is_none() => {
                        error.with_help(format!("as in `{name}({example})`"))
                    }
                    _ => error,
                },
            )?;
            Ok(Type::Number)
        }
    }
}

/// The one type that all of these have.
fn common<'a>(mut typed: impl Iterator<Item = (&'a Node, Type)>) -> Parsed<Type> {
    typed.try_fold(Type::Null, |common, (node, found)| match common {
        Type::Null => Ok(found),
        _ => expect(common, node, found).map(|()| common),
    })
}

/// Refuses `node` unless what it was `found` to be is `wanted`.
pub(super) fn expect(wanted: Type, node: &Node, found: Type) -> Parsed<()> {
    if found == wanted || found == Type::Null {
        return Ok(());
    }
    let help = match (wanted, found, text(node), number(node)) {
        (Type::Number, _, Some(text), _) if text.parse::<f64>().is_ok() => {
            Some(format!("leave out the quotes: {text}"))
        }
        (Type::Number, _, Some(text), _) => {
            Some(format!("a name goes in double quotes, if it needs any: \"{text}\""))
        }
        (Type::Text, _, _, Some(number)) => {
            Some(format!("write it in single quotes, as in '{number}'"))
        }
        (Type::Number, Type::Truth, ..) => {
            Some("to count it as 1 or 0, write `CASE WHEN ... THEN 1 ELSE 0 END`".to_owned())
        }
        (Type::Truth, Type::Number, ..) => {
            Some("compare it with something, as in `... > 0`".to_owned())
        }
        (Type::Time, ..) => Some("write a time like '2025-01-31T14:30:00Z'".to_owned()),
        _ => None,
    };
    let message = format!("expected {}, but this is {}", wanted.described(), found.described());
    Err(QueryError { message, place: node.place.clone(), help })
}
