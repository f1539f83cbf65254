//! Prints a plan as text that parses back to it, and its parts in words.

use std::fmt::{self, Display, Formatter};

use super::plan::{Alarm, Moment, Part, Rows, Summary};
use crate::Span;
use crate::query::lexer::Name;

/// The `WITH ... ` before a query; nothing if it has no parts.
pub(in crate::query) struct Prefix<'a>(pub(in crate::query) &'a [Part]);

impl Display for Prefix<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (at, Part { name, summary }) in self.0.iter().enumerate() {
            let (before, quoted) = (if at == 0 { "WITH" } else { "," }, name.replace('"', "\"\""));
            write!(f, "{before} \"{quoted}\" AS ({summary})")?;
        }
        if self.0.is_empty() { Ok(()) } else { f.write_str(" ") }
    }
}

impl Display for Summary {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", Prefix(&self.with), self.text)
    }
}

impl Display for Alarm {
    /// All that follows `ALARM`.
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let lasting =
            |span| if span == Span::ZERO { String::new() } else { format!(" FOR {span}") };
        write!(f, "WHEN {}{}", self.when.text, lasting(self.raise_after))?;
        let until =
            |it: &super::Clause| write!(f, " UNTIL {}{}", it.text, lasting(self.clear_after));
        self.until.as_ref().map_or(Ok(()), until)
    }
}

impl Display for Moment {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(time) => time.fmt(f),
            Self::Local(local) => local.fmt(f),
        }
    }
}

impl Display for Rows {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        match self {
            Self::EachSensor => f.write_str("one row for each sensor"),
            Self::Together => f.write_str("one row for all sensors together"),
            Self::ByTags(tags) => {
                let what = if tags.len() == 1 { "value" } else { "combination" };
                let tags: Vec<_> = tags.iter().map(|tag| format!("tag.{}", Name(tag))).collect();
                write!(f, "one row for each {what} of {}", tags.join(" and "))
            }
        }
    }
}
