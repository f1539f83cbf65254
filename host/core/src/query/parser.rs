//! A cursor over tokens, and the smallest pieces of the grammar: names, numbers and units.

use std::ops::Range;

use super::lexer::{Hyphen, Kind, Token, is_in_word, tokenize};
use super::{Query, QueryError, suggest};
use crate::{Directory, Span, Time};

pub(super) type Parsed<T> = Result<T, QueryError>;

const LONGEST_DURATION: Span = Span::from_secs(36_500 * 86_400);

const DISTANCE_UNITS: [(&[&str], f64); 2] = [
    (&["m", "metre", "metres", "meter", "meters"], 1.0),
    (&["km", "kilometre", "kilometres", "kilometer", "kilometers"], 1000.0),
];

pub(super) struct Parser<'a> {
    source: &'a str,
    tokens: Vec<Token<'a>>,
    next: usize,
}

impl<'a> Parser<'a> {
    pub(super) fn new(source: &'a str) -> Parsed<Self> {
        if source.len() > Query::MAX_LENGTH {
            let message = format!("the query is longer than {} bytes", Query::MAX_LENGTH);
            return Err(QueryError::new(message, 0..0)
                .with_help("give the sensors a tag, and test that in place of a long list"));
        }
        Ok(Self { source, tokens: tokenize(source, 0, Hyphen::InName)?, next: 0 })
    }

    /// Cuts the rest of the text into tokens anew.
    pub(super) fn read_hyphens_as(&mut self, hyphen: Hyphen) -> Parsed<()> {
        let rest = tokenize(self.source, self.since(0).end, hyphen)?;
        self.tokens.splice(self.next.., rest);
        Ok(())
    }

    /// The `a-b` that the word at `place` is a part of, if it is, and its own place.
    pub(super) fn hyphenated(&self, place: Range<usize>) -> Option<(&'a str, Range<usize>)> {
        let in_name = |c| is_in_word(c) || c == '-';
        let start = self.source[..place.start].trim_end_matches(in_name).len();
        let end = self.source.len() - self.source[place.end..].trim_start_matches(in_name).len();
        let rest = self.source[start..end].trim_start_matches('-');
        let (word, start) = (rest.split("--").next()?.trim_end_matches('-'), end - rest.len());
        word.contains('-').then_some((word, start..start + word.len()))
    }

    /// The text at `place`, without comments and with single spaces.
    pub(super) fn one_line(&self, place: Range<usize>) -> String {
        let (mut line, mut end) = (String::new(), place.start);
        for token in self.tokens.iter().filter(|token| place.contains(&token.place.start)) {
            line.extend([if token.place.start > end { " " } else { "" }, token.text]);
            end = token.place.end;
        }
        line
    }

    /// Takes a final `;`, and says whether the text ends here.
    pub(super) fn at_end(&mut self) -> Parsed<bool> {
        let closed = self.accept(";");
        if closed && self.peek().kind != Kind::End {
            return Err(self.expected("nothing after `;`").with_help("give one query at a time"));
        }
        Ok(self.peek().kind == Kind::End)
    }

    pub(super) fn peek(&self) -> &Token<'a> {
        self.ahead(0)
    }

    pub(super) fn ahead(&self, count: usize) -> &Token<'a> {
        &self.tokens[(self.next + count).min(self.tokens.len() - 1)]
    }

    pub(super) fn take(&mut self) -> Token<'a> {
        let token = self.peek().clone();
        self.next += usize::from(token.kind != Kind::End);
        token
    }

    /// Takes the next token if it is this keyword or symbol.
    pub(super) fn accept(&mut self, text: &str) -> bool {
        let found = self.peek().is(text);
        self.next += usize::from(found);
        found
    }

    pub(super) fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) { Ok(()) } else { Err(self.misspelt(&format!("`{text}`"), &[text])) }
    }

    /// Where the next token begins.
    pub(super) fn here(&self) -> usize {
        self.peek().place.start
    }

    /// The bytes from `start` to the end of the last token taken.
    pub(super) fn since(&self, start: usize) -> Range<usize> {
        start..self.tokens[..self.next].last().map_or(start, |token| token.place.end.max(start))
    }

    /// An error that underlines the next token.
    pub(super) fn error(&self, message: impl Into<String>) -> QueryError {
        QueryError::new(message, self.peek().place.clone())
    }

    pub(super) fn expected(&self, what: &str) -> QueryError {
        let token = self.peek();
        let found = match token.kind {
            Kind::End => "the query ends here".to_owned(),
            Kind::Stray => format!("found `{}`", token.text.escape_debug()),
            _ => format!("found `{}`", token.text),
        };
        self.error(format!("expected {what}, but {found}"))
    }

    /// Like [`Self::expected`], and suggests the nearest of `words`.
    pub(super) fn misspelt(&self, what: &str, words: &[&str]) -> QueryError {
        let nearest = suggest(self.peek().text, words);
        QueryError {
            help: nearest.map(|word| format!("did you mean `{word}`?")),
            ..self.expected(what)
        }
    }

    /// One or more items between commas.
    pub(super) fn list<T>(
        &mut self,
        what: &str,
        most: usize,
        mut item: impl FnMut(&mut Self) -> Parsed<T>,
    ) -> Parsed<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.accept(",") {
            if items.len() == most {
                return Err(self.error(format!("there may be at most {most} {what}")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    pub(super) fn name(&mut self, what: &str) -> Parsed<String> {
        let Some(name) = self.peek().name().map(str::to_owned) else {
            let error = self.expected(what);
            return Err(match self.peek().kind {
                Kind::Text(_) | Kind::Number(_) | Kind::Stray => {
                    error.with_help("put an odd name in \"double quotes\"")
                }
                _ => error,
            });
        };
        if !(1..=Directory::MAX_NAME).contains(&name.len()) {
            return Err(self.error(format!("a name must have 1 to {} bytes", Directory::MAX_NAME)));
        }
        self.take();
        Ok(name)
    }

    pub(super) fn number(&mut self) -> Parsed<f64> {
        match &self.peek().kind {
            &Kind::Number(number) => {
                self.take();
                Ok(number)
            }
            Kind::Text(text) if text.parse::<f64>().is_ok() => {
                Err(self.expected("a number").with_help(format!("leave out the quotes: {text}")))
            }
            _ => Err(self.expected("a number")),
        }
    }

    /// A whole number of at least `least`, which belongs to `clause`.
    pub(super) fn count(&mut self, clause: &str, least: u32) -> Parsed<u32> {
        let start = self.here();
        let number = self.number()?;
        if number != f64::from(number as u32) || number < f64::from(least) {
            let message = format!("{clause} must be a whole number from {least} to {}", u32::MAX);
            return Err(QueryError::new(message, self.since(start)));
        }
        Ok(number as u32)
    }

    pub(super) fn text(&mut self) -> Parsed<String> {
        let token = self.peek();
        let unquoted = match &token.kind {
            Kind::Text(text) => {
                let text = text.clone();
                self.take();
                return Ok(text);
            }
            Kind::Quoted(name) => name,
            Kind::Word | Kind::Number(_) => token.text,
            _ => "text",
        };
        let help = format!("write it in straight single quotes, as in '{unquoted}'");
        Err(self.expected("quoted text").with_help(help))
    }

    pub(super) fn time(&mut self) -> Parsed<Time> {
        let time = match &self.peek().kind {
            Kind::Text(text) => {
                text.parse().map_err(|_| self.error(format!("'{text}' is not a time")))
            }
            _ => Err(self.expected("a quoted time")),
        };
        self.take();
        time.map_err(|error| {
            error.with_help("write it like '2025-01-31T14:30:00Z' or '2025-01-31'")
        })
    }

    pub(super) fn duration(&mut self) -> Parsed<Span> {
        let start = self.here();
        let number = self.number()?;
        // `MIN` in `WINDOW 10 MIN SENSORS 3` begins the next clause.
        let unit = Span::unit(self.peek().text).filter(|_| !self.ahead(1).is("SENSORS"));
        let Some(unit) = unit else {
            return Err(self.no_unit(start, "duration", "ms, s, min, h or d", "min"));
        };
        self.take();
        let span = unit.scaled(number);
        if !(Span::ZERO..=LONGEST_DURATION).contains(&span) {
            let message = format!("a duration must be from 0 s to {LONGEST_DURATION}");
            return Err(QueryError::new(message, self.since(start)));
        }
        Ok(span)
    }

    pub(super) fn window(&mut self) -> Parsed<Span> {
        let start = self.here();
        match self.duration()? {
            Span::ZERO => {
                Err(QueryError::new("a window must be longer than 0 s", self.since(start)))
            }
            window => Ok(window),
        }
    }

    /// In metres.
    pub(super) fn distance(&mut self) -> Parsed<f64> {
        let start = self.here();
        let number = self.number()?;
        let named = |spellings: &[&str]| spellings.iter().any(|spelling| self.peek().is(spelling));
        let Some((_, metres)) = DISTANCE_UNITS.iter().find(|(spellings, _)| named(spellings))
        else {
            return Err(self.no_unit(start, "distance", "m or km", "m"));
        };
        self.take();
        let distance = number * metres;
        if distance < 0.0 || distance.is_infinite() {
            return Err(QueryError::new("a distance must be 0 m or more", self.since(start)));
        }
        Ok(distance)
    }

    /// The error for the number at `start`, which no unit of `measure` follows.
    fn no_unit(&self, start: usize, measure: &str, units: &str, likely: &str) -> QueryError {
        let (number, next) = (&self.source[self.since(start)], self.peek());
        let error = if next.kind == Kind::Word && !super::lexer::is_reserved(next.text) {
            self.error(format!("`{}` is not a unit of {measure}", next.text))
        } else {
            QueryError::new(format!("the {measure} `{number}` needs a unit"), self.since(start))
        };
        error.with_help(format!("use {units}, as in `{number} {likely}`"))
    }
}
