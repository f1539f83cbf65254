//! Subscriptions, similarity joins and phenomena, and the clauses that follow their `WHERE`.

use std::ops::Range;

use super::filter::Filter;
use super::form::Form;
use super::lexer::{Kind, is_reserved};
use super::parser::{Parsed, Parser};
use super::{
    Argument, Call, Detect, JoinQuery, Literal, Query, QueryError, Subscription, Term, suggest,
    summary,
};
use crate::Span;

const SELECT_HELP: &str = "`SELECT *` gives readings, and `SELECT i, j, value, ts` similar pairs";

#[derive(Default)]
struct Clauses {
    window: Option<Span>,
    radius: Option<f64>,
    similarity: Option<Call>,
    strategy: Option<Call>,
    strength: Option<u32>,
    min_sensors: Option<u32>,
    adaptive: bool,
}

/// Reads a query of any form.
pub fn parse(source: &str) -> Result<Query, QueryError> {
    let mut parser = Parser::new(source)?;
    let with = summary::with(&mut parser)?;
    if summary::begins(&parser) {
        return Ok(Query::Summary(summary::last(&mut parser, with)?.into()));
    }
    let form = parser.head()?;
    let mut terms = parser.terms(form)?;
    let mut filter = Filter::new(form, &mut terms);
    if parser.accept("WHERE") {
        filter.read(&mut parser)?;
    }
    let after_filter = parser.since(0).end;
    let clauses = parser.clauses(form)?;
    filter.finish(after_filter)?;

    let end = parser.here();
    if form == Form::Subscription {
        if terms.len() > 1 && clauses.window.is_none() {
            return Err(no_window("a subscription with several terms", end..end));
        }
        return Ok(Query::Subscription(Subscription { with, terms, window: clauses.window }));
    }
    Ok(Query::Join(JoinQuery {
        with,
        term: terms.remove(0),
        window: clauses.window.ok_or_else(|| no_window(form.name(), end..end))?,
        radius: clauses.radius,
        similarity: clauses.similarity.unwrap_or_else(Call::default_similarity),
        strategy: clauses.strategy.unwrap_or_else(Call::default_strategy),
        detect: (form == Form::Phenomena).then_some(Detect {
            strength: clauses.strength.unwrap_or(1),
            min_sensors: clauses.min_sensors.unwrap_or(2),
            adaptive: clauses.adaptive,
        }),
    }))
}

/// Reads a bundle with its parameters, such as `smooth(half_life = 5 s)`.
pub fn parse_call(text: &str) -> Result<Call, QueryError> {
    let mut parser = Parser::new(text)?;
    let call = parser.call()?;
    if parser.at_end()? { Ok(call) } else { Err(parser.expected("`(` or the end")) }
}

impl JoinQuery {
    /// This query with the `SIMILARITY` or `STRATEGY` of `clauses` in place of its own.
    ///
    /// Places in an error, and in the calls of the result, are bytes of `clauses`.
    pub fn swapped(&self, clauses: &str) -> Result<Self, QueryError> {
        let mut parser = Parser::new(clauses)?;
        match parser.clauses(Form::Swap)? {
            Clauses { similarity: None, strategy: None, .. } => Err(parser
                .error("there is nothing to swap")
                .with_help("write, say, `SIMILARITY distance(epsilon = 1)` or `STRATEGY indexed`")),
            Clauses { similarity, strategy, .. } => Ok(Self {
                similarity: similarity.unwrap_or_else(|| self.similarity.without_places()),
                strategy: strategy.unwrap_or_else(|| self.strategy.without_places()),
                ..self.clone()
            }),
        }
    }

    /// This phenomenon query with `value` for `name`, which is `WINDOW`, `RADIUS`, `STRENGTH`,
    /// `MIN SENSORS`, or a parameter of its similarity. Places in an error are bytes of `value`.
    pub fn varied(&self, name: &str, value: &str) -> Result<Self, QueryError> {
        let (mut query, mut parser) = (self.clone(), Parser::new(value)?);
        match (&*name.to_ascii_uppercase().replace(['_', '-'], " "), &mut query.detect) {
            ("WINDOW", _) => query.window = parser.window()?,
            ("RADIUS", _) => query.radius = Some(parser.distance()?),
            ("STRENGTH", Some(detect)) => detect.strength = parser.count("STRENGTH", 1)?,
            ("MIN SENSORS", Some(detect)) => detect.min_sensors = parser.count("MIN SENSORS", 2)?,
            _ => {
                let argument =
                    Argument { name: name.to_owned(), value: parser.literal()?, place: 0..0 };
                query.similarity.arguments.retain(|other| other.name != name);
                query.similarity.arguments.push(argument);
            }
        }
        if parser.at_end()? { Ok(query) } else { Err(parser.expected("the end of the value")) }
    }
}

fn no_window(query: &str, place: Range<usize>) -> QueryError {
    QueryError::new(format!("{query} needs a window"), place)
        .with_help("say how long a reading counts, as in `WINDOW 10 min`")
}

/// A clause's name as users know it, from its first word.
fn spelt_out(keyword: &str) -> &str {
    if keyword == "MIN" { "MIN SENSORS" } else { keyword }
}

impl Parser<'_> {
    /// Everything before the first term.
    fn head(&mut self) -> Parsed<Form> {
        if self.accept("DETECT") {
            self.expect("PHENOMENA")?;
            self.expect("IN")?;
            return Ok(Form::Phenomena);
        }
        if !self.accept("SELECT") {
            return Err(self.misspelt(
                "`SELECT`, `ALARM`, `DETECT` or `WITH`",
                &["SELECT", "ALARM", "DETECT", "WITH"],
            ));
        }
        let form = if self.accept("*") { Form::Subscription } else { Form::Pairs };
        if form == Form::Pairs {
            for text in ["i", ",", "j", ",", "value", ",", "ts"] {
                if !self.accept(text) {
                    return Err(self.expected("`*` or `i, j, value, ts`").with_help(SELECT_HELP));
                }
            }
        }
        self.expect("FROM")?;
        Ok(form)
    }

    fn terms(&mut self, form: Form) -> Parsed<Vec<Term>> {
        let terms = self.list("terms", Query::MAX_TERMS, Self::term)?;
        for (index, term) in terms.iter().enumerate().skip(1) {
            let error = |message: String| QueryError::new(message, term.place.clone());
            if form != Form::Subscription {
                return Err(error(format!("{} reads one quantity", form.name()))
                    .with_help("only a subscription, `SELECT * FROM ...`, joins several"));
            }
            if terms[..index].iter().any(|earlier| earlier.name() == term.name()) {
                return Err(error(format!("two terms are called `{}`", term.name()))
                    .with_help("give each its own alias, as in `temperature a, temperature b`"));
            }
        }
        Ok(terms)
    }

    fn term(&mut self) -> Parsed<Term> {
        if self.peek().is("WHERE") {
            return Err(self.expected("a quantity"));
        }
        let start = self.here();
        let quantity = self.name("a quantity")?;
        let place = self.since(start);
        if self.here() == place.end && !self.ends_term(0) {
            return Err(self
                .expected("the end of the name")
                .with_help("put an odd name in double quotes, as in \"pm2.5\""));
        }
        let alias =
            if self.accept("AS") || self.at_alias() { Some(self.name("an alias")?) } else { None };
        Ok(Term { quantity, alias, place, conditions: Vec::new() })
    }

    /// Whether the token so far ahead may follow a term.
    fn ends_term(&self, ahead: usize) -> bool {
        let token = self.ahead(ahead);
        token.kind == Kind::End || token.is(",") || token.is(";") || is_reserved(token.text)
    }

    /// In `FROM temperature WHER value < 2`, the third word is a slip and not an alias.
    fn at_alias(&self) -> bool {
        let keywords =
            Form::Phenomena.clauses().iter().chain(&["WHERE", "EVERY", "SINCE", "ALARM"]);
        let slip = !self.ends_term(1) && suggest(self.peek().text, keywords).is_some();
        self.peek().name().is_some() && !self.ends_term(0) && !slip
    }

    /// Reads clauses up to the end of the text.
    fn clauses(&mut self, form: Form) -> Parsed<Clauses> {
        let mut clauses = Clauses::default();
        let mut seen = Vec::new();
        while let Some(&keyword) = form.clauses().iter().find(|keyword| self.peek().is(keyword)) {
            if seen.contains(&keyword) {
                let message = format!("there are two {} clauses", spelt_out(keyword));
                return Err(self.error(message).with_help("keep one of them"));
            }
            seen.push(keyword);
            self.take();
            self.clause(keyword, &mut clauses)?;
        }
        if self.at_end()? { Ok(clauses) } else { Err(self.not_a_clause(form)) }
    }

    fn clause(&mut self, keyword: &str, clauses: &mut Clauses) -> Parsed<()> {
        match keyword {
            "WINDOW" => clauses.window = Some(self.window()?),
            "RADIUS" => clauses.radius = Some(self.distance()?),
            "SIMILARITY" => clauses.similarity = Some(self.call()?),
            "STRATEGY" => clauses.strategy = Some(self.call()?),
            "STRENGTH" => clauses.strength = Some(self.count("STRENGTH", 1)?),
            "MIN" => {
                self.expect("SENSORS")?;
                clauses.min_sensors = Some(self.count("MIN SENSORS", 2)?);
            }
            _ => {
                self.expect("ADAPTIVE")?;
                clauses.adaptive = true;
            }
        }
        Ok(())
    }

    fn not_a_clause(&self, form: Form) -> QueryError {
        let token = self.peek();
        let allowed: Vec<_> = form.clauses().iter().map(|keyword| spelt_out(keyword)).collect();
        let takes = format!("{} takes {}", form.name(), allowed.join(", "));
        let mut keywords = Form::Phenomena.clauses().to_vec();
        if let Some(keyword) = keywords.iter().find(|keyword| token.is(keyword)) {
            let message = format!("{} has no place in {}", spelt_out(keyword), form.name());
            return self.error(message).with_help(match form {
                Form::Swap => takes,
                _ => format!("{takes}; `DETECT PHENOMENA IN ...` takes every clause"),
            });
        }
        if form != Form::Swap {
            if ["EVERY", "GROUP", "HAVING", "SINCE", "ALARM", "WHEN"].iter().any(|it| token.is(it))
            {
                return self.error(format!("this has no place in {}", form.name())).with_help(
                    "it belongs to a summary or an alarm, as in `SELECT avg(temperature) FROM sensors EVERY 1 h` \
                     or `ALARM WHEN temperature < 2 WINDOW 10 min`",
                );
            }
            if token.is("WHERE") || token.is("AND") {
                return self.error("conditions cannot stand here").with_help(
                    "put them all in one WHERE, joined by AND, straight after the quantities",
                );
            }
            keywords.extend(["WHERE", "AND"]);
        }
        let error = self.misspelt("a clause", &keywords);
        if error.help.is_some() { error } else { error.with_help(takes) }
    }

    fn call(&mut self) -> Parsed<Call> {
        if is_reserved(self.peek().text) {
            return Err(self.expected("a bundle's name"));
        }
        let start = self.here();
        let name = self.name("a bundle's name")?;
        let pin = self.pin()?;
        let place = self.since(start);
        let mut arguments = Vec::new();
        if self.accept("(") && !self.accept(")") {
            arguments = self.list("arguments", Query::MAX_ARGUMENTS, Self::argument)?;
            self.expect(")")?;
        }
        for (index, argument) in arguments.iter().enumerate() {
            if arguments[..index].iter().any(|earlier| earlier.name == argument.name) {
                let message = format!("`{}` is given twice", argument.name);
                return Err(QueryError::new(message, argument.place.clone()));
            }
        }
        Ok(Call { name, pin, arguments, place })
    }

    fn pin(&mut self) -> Parsed<Option<String>> {
        if self.peek().kind != Kind::Pin {
            return Ok(None);
        }
        if self.peek().is("@") {
            return Err(self.error("a version must follow `@`").with_help("as in `distance@1.2`"));
        }
        Ok(Some(self.take().text[1..].to_owned()))
    }

    fn argument(&mut self) -> Parsed<Argument> {
        if self.peek().name().is_none() {
            return Err(self
                .expected("a parameter's name")
                .with_help("name each argument, as in `distance(epsilon = 0.5)`"));
        }
        let start = self.here();
        let name = self.name("a parameter's name")?;
        self.expect("=")?;
        Ok(Argument { name, value: self.literal()?, place: self.since(start) })
    }

    fn literal(&mut self) -> Parsed<Literal> {
        Ok(match self.peek().kind {
            Kind::Number(_) if Span::unit(self.ahead(1).text).is_some() => {
                Literal::Duration(self.duration()?)
            }
            Kind::Number(_) => Literal::Number(self.number()?),
            _ if self.peek().is("true") || self.peek().is("false") => {
                Literal::Flag(self.take().is("true"))
            }
            _ => Literal::Text(self.text()?),
        })
    }
}
