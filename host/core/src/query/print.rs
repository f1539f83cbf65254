//! Prints a query as text that parses back to the same query.

use std::fmt::{self, Display, Formatter};

use super::lexer::Name;
use super::summary::Prefix;
use super::{
    Argument, Call, Choice, Comparison, Condition, JoinQuery, Literal, Query, Subscription, Term,
};

fn quoted(text: impl Display) -> String {
    format!("'{}'", text.to_string().replace('\'', "''"))
}

fn joined(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn write_where(f: &mut Formatter<'_>, conditions: &[String]) -> fmt::Result {
    if conditions.is_empty() { Ok(()) } else { write!(f, " WHERE {}", conditions.join(" AND ")) }
}

impl Display for Query {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Subscription(subscription) => subscription.fmt(f),
            Self::Join(join) => join.fmt(f),
            Self::Summary(summary) => summary.fmt(f),
        }
    }
}

impl Display for Subscription {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}SELECT * FROM {}", Prefix(&self.with), joined(&self.terms, ", "))?;
        let qualify = |term: &Term| self.terms.len() > 1 || term.alias.is_some();
        let conditions: Vec<_> =
            self.terms.iter().flat_map(|term| term.clauses(qualify(term))).collect();
        write_where(f, &conditions)?;
        self.window.map_or(Ok(()), |window| write!(f, " WINDOW {window}"))
    }
}

impl Display for JoinQuery {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Prefix(&self.with).fmt(f)?;
        let mut conditions = Vec::new();
        if self.detect.is_some() {
            write!(f, "DETECT PHENOMENA IN {}", self.term)?;
        } else {
            write!(f, "SELECT i, j, value, ts FROM {}", self.term)?;
            conditions
                .push(format!("{0}[i].value ~ {0}[j].value AND i <> j", Name(self.term.name())));
        }
        conditions.extend(self.term.clauses(false));
        write_where(f, &conditions)?;
        write!(f, " WINDOW {}", self.window)?;
        if let Some(detect) = self.detect {
            write!(f, " STRENGTH {} MIN SENSORS {}", detect.strength, detect.min_sensors)?;
        }
        match self.radius {
            Some(metres) if metres > 0.0 && metres % 1000.0 == 0.0 => {
                write!(f, " RADIUS {} km", metres / 1000.0)?
            }
            Some(metres) => write!(f, " RADIUS {metres} m")?,
            None => {}
        }
        write!(f, " SIMILARITY {} STRATEGY {}", self.similarity, self.strategy)?;
        if self.detect.is_some_and(|detect| detect.adaptive) {
            f.write_str(" SAMPLING ADAPTIVE")?;
        }
        Ok(())
    }
}

impl Term {
    /// Each condition as written, after the term's name if it is to be `qualified`.
    pub(super) fn clauses(&self, qualified: bool) -> impl Iterator<Item = String> {
        self.conditions.iter().map(move |condition| {
            if qualified {
                format!("{}.{condition}", Name(self.name()))
            } else {
                condition.to_string()
            }
        })
    }
}

impl Display for Term {
    /// The quantity and the alias, as they stand after `FROM`.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Name(&self.quantity).fmt(f)?;
        self.alias.as_ref().map_or(Ok(()), |alias| write!(f, " {}", Name(alias)))
    }
}

impl Display for Condition {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let number = |number: f64| number.to_string();
        match self {
            Self::Value(comparison) => write!(f, "value {}", comparison.printed(number)),
            Self::Time(comparison) => write!(f, "ts {}", comparison.printed(quoted)),
            Self::Position(axis, comparison) => {
                write!(f, "{} {}", axis.name(), comparison.printed(number))
            }
            Self::Where(clause) => f.write_str(&clause.text),
            Self::Sensor(choice) => write!(f, "sensor {choice}"),
            Self::Tag(name, choice) => write!(f, "tag.{} {choice}", Name(name)),
        }
    }
}

impl<T> Comparison<T> {
    fn printed(self, show: impl Fn(T) -> String) -> String {
        match self {
            Self::Below(bound) => format!("< {}", show(bound)),
            Self::AtMost(bound) => format!("<= {}", show(bound)),
            Self::Equal(bound) => format!("= {}", show(bound)),
            Self::AtLeast(bound) => format!(">= {}", show(bound)),
            Self::Above(bound) => format!("> {}", show(bound)),
            Self::Between(low, high) => format!("BETWEEN {} AND {}", show(low), show(high)),
        }
    }
}

impl Display for Choice {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let texts = joined(self.texts.iter().map(quoted), ", ");
        match (self.texts.len(), self.negated) {
            (1, false) => write!(f, "= {texts}"),
            (1, true) => write!(f, "<> {texts}"),
            (_, false) => write!(f, "IN ({texts})"),
            (_, true) => write!(f, "NOT IN ({texts})"),
        }
    }
}

impl Display for Call {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        Name(&self.name).fmt(f)?;
        if let Some(pin) = &self.pin {
            write!(f, "@{pin}")?;
        }
        if self.arguments.is_empty() {
            Ok(())
        } else {
            write!(f, "({})", joined(&self.arguments, ", "))
        }
    }
}

impl Display for Argument {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{} = {}", Name(&self.name), self.value)
    }
}

impl Display for Literal {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Flag(flag) => flag.fmt(f),
            Self::Text(text) => quoted(text).fmt(f),
            Self::Duration(span) => span.fmt(f),
        }
    }
}
