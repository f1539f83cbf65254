//! Reads a `WHERE` clause, and hands each condition to its term.

use super::form::Form;
use super::lexer::{Kind, Name};
use super::parser::{Parsed, Parser};
use super::{Axis, Choice, Comparison, Condition, Query, QueryError, Term, suggest};

const FIELDS: [&str; 9] = ["value", "ts", "sensor", "tag", "x", "y", "z", "lat", "lon"];

pub(super) struct Filter<'a> {
    form: Form,
    terms: &'a mut [Term],
    /// Whether `SN[i].value ~ SN[j].value` was seen.
    similar: bool,
    /// Whether `i <> j` was seen.
    distinct: bool,
}

impl<'a> Filter<'a> {
    pub(super) fn new(form: Form, terms: &'a mut [Term]) -> Self {
        Self { form, terms, similar: false, distinct: false }
    }

    /// Reads what follows `WHERE`.
    pub(super) fn read(&mut self, parser: &mut Parser<'_>) -> Parsed<()> {
        self.condition(parser)?;
        while parser.accept("AND") {
            self.condition(parser)?;
        }
        if parser.peek().is("OR") {
            return Err(parser.error("conditions cannot be joined by OR").with_help(
                "for several sensors or tags use `IN ('a', 'b')`; otherwise write a query for each side",
            ));
        }
        if parser.peek().is(",") {
            let decimal = matches!(parser.ahead(1).kind, Kind::Number(_));
            let help =
                if decimal { "write decimals with a point" } else { "join conditions by AND" };
            return Err(parser.expected("`AND` or a clause").with_help(help));
        }
        if parser.ahead(1).is(".") || FIELDS.iter().any(|field| parser.peek().is(field)) {
            return Err(parser.expected("`AND` or a clause").with_help("join conditions by AND"));
        }
        Ok(())
    }

    /// Checks that a similarity join has its two fixed conditions, which would go at `end`.
    pub(super) fn finish(self, end: usize) -> Parsed<()> {
        if self.form != Form::Pairs || (self.similar && self.distinct) {
            return Ok(());
        }
        let missing = if self.similar { "i <> j".to_owned() } else { self.similarity() };
        Err(QueryError::new(format!("a similarity join needs the condition `{missing}`"), end..end)
            .with_help(format!("begin with `WHERE {} AND i <> j`", self.similarity())))
    }

    fn similarity(&self) -> String {
        format!("{0}[i].value ~ {0}[j].value", Name(self.terms[0].name()))
    }

    fn condition(&mut self, parser: &mut Parser<'_>) -> Parsed<()> {
        let is_index = |ahead| parser.ahead(ahead).is("i") || parser.ahead(ahead).is("j");
        if parser.ahead(1).is("[") || (is_index(0) && is_index(2)) {
            return self.fixed_condition(parser);
        }
        let start = parser.here();
        let term = self.term(parser)?;
        let condition = parser.test()?;
        if term.conditions.len() == Query::MAX_CONDITIONS {
            let message = format!("a term may have at most {} conditions", Query::MAX_CONDITIONS);
            return Err(QueryError::new(message, parser.since(start)));
        }
        term.conditions.push(condition);
        Ok(())
    }

    /// Reads one of the similarity join's two conditions, with `i` and `j` either way round.
    fn fixed_condition(&mut self, parser: &mut Parser<'_>) -> Parsed<()> {
        if self.form != Form::Pairs {
            return Err(parser
                .error("only a similarity join compares readings `i` and `j`")
                .with_help("it begins with `SELECT i, j, value, ts`"));
        }
        let help = format!(
            "a join has `{} AND i <> j`; its other conditions hold for both readings, as in `value > 30`",
            self.similarity()
        );
        let expect = |parser: &mut Parser<'_>, texts: &[&str]| {
            let found = texts.iter().try_for_each(|text| parser.expect(text));
            found.map_err(|error| error.with_help(&help))
        };
        let indexed = parser.ahead(1).is("[");
        let first_is_j = parser.ahead(if indexed { 2 } else { 0 }).is("j");
        let (first, second) = if first_is_j { ("j", "i") } else { ("i", "j") };
        if indexed {
            self.named_term(parser)?;
            expect(parser, &["[", first, "]", ".", "value", "~"])?;
            self.named_term(parser)?;
            self.similar = true;
            expect(parser, &["[", second, "]", ".", "value"])
        } else {
            let unequal = if parser.ahead(1).is("!=") { "!=" } else { "<>" };
            self.distinct = true;
            expect(parser, &[first, unequal, second])
        }
    }

    /// Reads the `t.` before a field, which a single term can do without.
    fn term(&mut self, parser: &mut Parser<'_>) -> Parsed<&mut Term> {
        let is_tag =
            parser.peek().is("tag") && !parser.ahead(3).is(".") && self.find(parser).is_none();
        if parser.ahead(1).is(".") && !is_tag {
            let index = self.named_term(parser)?;
            parser.take();
            return Ok(&mut self.terms[index]);
        }
        let field = parser.peek();
        if self.terms.len() > 1 && FIELDS.iter().any(|known| field.is(known)) {
            return Err(parser
                .error(format!("`{}` could belong to any of the terms", field.text))
                .with_help(format!(
                    "say which, as in `{}.{}`",
                    Name(self.terms[0].name()),
                    field.text
                )));
        }
        if let Some(index) =
            self.find(parser).filter(|_| !FIELDS.iter().any(|known| field.is(known)))
        {
            let help = format!("write `{}.value`", Name(self.terms[index].name()));
            return Err(parser.error("this names a term, and not what to test").with_help(help));
        }
        Ok(&mut self.terms[0])
    }

    /// The term that the next token names: by its alias, or by a quantity that only it has.
    fn find(&self, parser: &Parser<'_>) -> Option<usize> {
        let name = parser.peek().name()?;
        let mut by_quantity = (0..self.terms.len()).filter(|&at| self.terms[at].quantity == name);
        let only = by_quantity.next().filter(|_| by_quantity.next().is_none());
        self.terms.iter().position(|term| term.name() == name).or(only)
    }

    fn named_term(&self, parser: &mut Parser<'_>) -> Parsed<usize> {
        if let Some(index) = self.find(parser) {
            parser.take();
            return Ok(index);
        }
        let Some(name) = parser.peek().name() else {
            return Err(parser.expected("a term's name"));
        };
        let names: Vec<_> = self.terms.iter().map(Term::name).collect();
        let help = match suggest(name, &names) {
            Some(nearest) => format!("did you mean `{}`?", Name(nearest)),
            None => format!("the query has `{}`", names.join("`, `")),
        };
        Err(parser.error(format!("no term is called `{name}`")).with_help(help))
    }
}

impl Parser<'_> {
    /// A field, and what it is compared with.
    fn test(&mut self) -> Parsed<Condition> {
        if self.accept("value") {
            Ok(Condition::Value(self.comparison(Self::number)?))
        } else if self.accept("ts") {
            Ok(Condition::Time(self.comparison(Self::time)?))
        } else if self.accept("sensor") {
            Ok(Condition::Sensor(self.choice()?))
        } else if self.accept("tag") {
            self.expect(".").map_err(|error| error.with_help("name the tag, as in `tag.zone`"))?;
            Ok(Condition::Tag(self.name("a tag's name")?, self.choice()?))
        } else if let Some(axis) = Axis::ALL.into_iter().find(|axis| self.accept(axis.name())) {
            Ok(Condition::Position(axis, self.comparison(Self::number)?))
        } else {
            Err(self.not_a_field())
        }
    }

    fn not_a_field(&self) -> QueryError {
        let token = self.peek();
        let is_any = |words: &[&str]| words.iter().any(|word| token.is(word));
        let help = if token.is("(") {
            "conditions join only by AND, so leave out the parentheses".to_owned()
        } else if token.is("NOT") {
            "turn the comparison round, or use `<>` or `NOT IN`".to_owned()
        } else if is_any(&["time", "timestamp", "date"]) {
            "a reading's time is `ts`".to_owned()
        } else if let Some(nearest) = suggest(token.text, &FIELDS) {
            format!("did you mean `{nearest}`?")
        } else {
            "a condition begins with value, ts, sensor, tag.NAME, x, y, z, lat or lon".to_owned()
        };
        self.expected("something to test").with_help(help)
    }

    fn comparison<T: PartialOrd>(
        &mut self,
        bound: fn(&mut Self) -> Parsed<T>,
    ) -> Parsed<Comparison<T>> {
        if self.accept("BETWEEN") {
            let start = self.here();
            let low = bound(self)?;
            self.expect("AND")?;
            let high = bound(self)?;
            if low > high {
                return Err(QueryError::new("nothing lies between these", self.since(start))
                    .with_help("put the lower end first"));
            }
            return Ok(Comparison::Between(low, high));
        }
        let comparison = match self.peek().text {
            "<" => Comparison::Below,
            "<=" => Comparison::AtMost,
            "=" | "==" => Comparison::Equal,
            ">=" => Comparison::AtLeast,
            ">" => Comparison::Above,
            _ => return Err(self.misspelt("<, <=, =, >=, > or BETWEEN", &["BETWEEN"])),
        };
        self.take();
        bound(self).map(comparison)
    }

    fn choice(&mut self) -> Parsed<Choice> {
        for (symbol, negated) in [("=", false), ("==", false), ("<>", true), ("!=", true)] {
            if self.accept(symbol) {
                return Ok(Choice { texts: vec![self.text()?], negated });
            }
        }
        let negated = self.accept("NOT");
        if !self.accept("IN") {
            return Err(self.expected(if negated { "`IN`" } else { "=, <>, IN or NOT IN" }));
        }
        self.expect("(")?;
        let texts = self.list("texts in a list", Query::MAX_TEXTS, Self::text)?;
        self.expect(")")?;
        Ok(Choice { texts, negated })
    }
}
