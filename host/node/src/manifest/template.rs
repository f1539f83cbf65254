//! The `{words}` in an output's templates, and which of them a query can fill in.

use isotherm_core::query::summary::{Cover, Type};
use isotherm_core::query::{Query, suggest};

/// What every template has, whatever its query.
const GENERAL: [&str; 11] = [
    "node", "query", "state", "since", "count", "event", "time", "raised", "message", "silent",
    "late",
];
const TAG: &str = "tag.";
/// More digits than a number has.
const MAX_DIGITS: usize = 17;

/// A piece of a template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Piece<'a> {
    Text(&'a str),
    Word(Word<'a>),
}

/// Such as `{low:.1}`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Word<'a> {
    /// With its braces.
    pub(crate) whole: &'a str,
    pub(crate) name: &'a str,
    /// None if it is not understood.
    pub(crate) style: Option<Style<'a>>,
}

/// What follows a word's colon.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Style<'a> {
    Plain,
    /// So many after the point.
    Digits(usize),
    /// As `strftime` takes it.
    Clock(&'a str),
}

impl<'a> Word<'a> {
    /// The word at the start of `text`. Other braces, such as JSON's, begin none.
    fn read(text: &'a str) -> Option<Self> {
        let (inside, _) = text.strip_prefix('{')?.split_once('}')?;
        let (name, style) = inside.split_once(':').unwrap_or((inside, ""));
        let is_name = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_alphanumeric() || "_-.".contains(c));
        if !is_name || style.starts_with(' ') || style.contains(['{', '"', '\\', '\n']) {
            return None;
        }
        let digits = style.strip_prefix('.').and_then(|it| it.trim_end_matches('f').parse().ok());
        let style = match digits {
            Some(digits @ ..=MAX_DIGITS) => Some(Style::Digits(digits)),
            _ if style.is_empty() => Some(Style::Plain),
            _ => style.contains('%').then_some(Style::Clock(style)),
        };
        Some(Self { whole: &text[..inside.len() + 2], name, style })
    }

    /// The tag that it stands for, if it does.
    pub(crate) fn tag(&self) -> Option<&'a str> {
        self.name.strip_prefix(TAG)
    }
}

pub(crate) fn pieces(mut rest: &str) -> impl Iterator<Item = Piece<'_>> {
    std::iter::from_fn(move || {
        let next = rest.match_indices('{').find_map(|(at, _)| Some((at, Word::read(&rest[at..])?)));
        let (piece, length) = match next {
            Some((0, word)) => (Piece::Word(word), word.whole.len()),
            Some((at, _)) => (Piece::Text(&rest[..at]), at),
            None => (Piece::Text(rest), rest.len()),
        };
        rest = &rest[length..];
        (length > 0).then_some(piece)
    })
}

pub(crate) fn words(template: &str) -> impl Iterator<Item = Word<'_>> {
    pieces(template).filter_map(|piece| match piece {
        Piece::Word(word) => Some(word),
        Piece::Text(_) => None,
    })
}

/// `template` with what `stand_in` gives in place of each word, to see what shape it has.
pub(crate) fn sketch(template: &str, stand_in: impl Fn(Word<'_>) -> &'static str) -> String {
    let text = |piece| match piece {
        Piece::Word(word) => stand_in(word),
        Piece::Text(text) => text,
    };
    pieces(template).map(text).collect()
}

/// The fields of one query's events or results.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Vocabulary {
    pub(crate) is_alarm: bool,
    /// Those that say where.
    pub(crate) keys: Vec<String>,
    /// Those that say how much.
    pub(crate) amounts: Vec<String>,
    others: Vec<String>,
    /// Those of them all that are times.
    times: Vec<String>,
}

impl Vocabulary {
    pub(crate) fn of(query: &Query) -> Self {
        let list = |names: &str| Vec::from_iter(names.split_whitespace().map(str::to_owned));
        let older = |keys, amounts, others: &str, times| Self {
            is_alarm: false,
            keys: list(keys),
            amounts: list(amounts),
            others: list(&format!("{others} {times}")),
            times: list(times),
        };
        match query {
            Query::Subscription(_) => older("sensor", "value", "quantity", ""),
            Query::Join(join) if join.detect.is_none() => {
                older("i j", "value j_value", "sign", "ts j_ts")
            }
            Query::Join(_) => older(
                "members",
                "min max",
                "id related mean centre centre.x centre.y centre.lat centre.lon \
                 lowest lowest.value lowest.sensor highest highest.value highest.sensor",
                "lowest.time highest.time",
            ),
            Query::Summary(plan) => {
                let end = list(if plan.cover == Cover::Period { "end" } else { "" });
                let times = plan.columns.iter().filter(|column| column.kind == Type::Time);
                Self {
                    is_alarm: true,
                    keys: plan.rows.keys(),
                    amounts: plan.columns.iter().map(|column| column.name.clone()).collect(),
                    times: times.map(|column| column.name.clone()).chain(end.clone()).collect(),
                    others: end,
                }
            }
        }
    }

    pub(crate) fn fields(&self) -> impl Iterator<Item = &str> {
        self.keys.iter().chain(&self.amounts).chain(&self.others).map(String::as_str)
    }

    /// Whether only a row or a result can fill in `word`.
    pub(crate) fn needs_row(&self, word: Word<'_>) -> bool {
        word.tag().is_some() || self.fields().any(|field| field == word.name)
    }

    /// Whether `word` is filled in. Any other stays as it is written.
    pub(crate) fn has(&self, word: Word<'_>) -> bool {
        word.style.is_some() && (self.needs_row(word) || GENERAL.contains(&word.name))
    }

    pub(crate) fn is_time(&self, name: &str) -> bool {
        ["time", "raised"].contains(&name) || self.times.iter().any(|time| time == name)
    }

    /// Whether `template` tells an alarm's rows apart.
    pub(crate) fn names_key(&self, template: &str) -> bool {
        let is_key =
            |word: Word<'_>| word.tag().is_some() || self.keys.iter().any(|it| it == word.name);
        self.is_alarm && !self.keys.is_empty() && words(template).any(is_key)
    }

    /// What is wrong with each word of `template` that would stay as it is.
    pub(crate) fn warnings(&self, template: &str) -> impl Iterator<Item = String> {
        words(template).filter(|&word| !self.has(word)).map(|Word { whole, name, style }| {
            let known = Vec::from_iter(self.fields().chain(GENERAL));
            let nearest = suggest(name, &known).or_else(|| {
                known.iter().copied().find(|field| field.split('_').any(|part| part == name))
            });
            match nearest {
                _ if style.is_none() => {
                    format!("`{whole}` has no known style; write `:.1` for digits, or `:%H:%M` for a time")
                }
                Some(nearest) => format!("`{whole}` is no field; did you mean `{{{nearest}}}`?"),
                None => format!(
                    "`{whole}` is no field; a tag is written `{{{TAG}{name}}}`, and the fields are {}",
                    known.join(", ")
                ),
            }
        })
    }
}

#[cfg(test)]
mod tests {
    use isotherm_core::query::parse;

    use super::*;

    #[test]
    fn a_word_that_is_no_field_gets_the_nearest_and_the_braces_of_json_get_nothing() {
        let sql = "SELECT min(t) AS low, max(t) FROM sensors GROUP BY tag.block ALARM WHEN low < 0 WINDOW 1 min";
        let vocabulary = Vocabulary::of(&parse(sql).unwrap());
        let template = r#"{"a": {"b": {low:.1}}, "c": "{blok} {t} {low:1} {rack} {tag.x} {time:%R} {} {a: 1}"}"#;
        assert_eq!(
            Vec::from_iter(vocabulary.warnings(template)),
            [
                "`{blok}` is no field; did you mean `{block}`?",
                "`{t}` is no field; did you mean `{max_t}`?",
                "`{low:1}` has no known style; write `:.1` for digits, or `:%H:%M` for a time",
                "`{rack}` is no field; a tag is written `{tag.rack}`, and the fields are block, low, \
                 max_t, node, query, state, since, count, event, time, raised, message, silent, late",
            ]
        );
    }
}
