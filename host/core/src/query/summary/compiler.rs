//! Checks an expression where it stands, and turns it into a program.

use std::ops::Range;

use super::call::text;
use super::names::{Quantities, field, mentions};
use super::plan::{
    Aggregate, Clause, Measure, Mention, Neighbourhood, Over, Pin, Set, Slots, Statistic,
};
use super::program::{Constant, Function, Op, Program, Type, Variable};
use super::syntax::{AggregateCall, MAX_STEPS, Node, Syntax, mistake};
use super::types;
use super::within::{Within, inside_of, nested_over, not_in_where};
use crate::Span;
use crate::query::lexer::Name;
use crate::query::parser::{Parsed, Parser};

/// An expression, checked.
#[derive(Clone, Default)]
pub(super) struct Compiled {
    pub(super) program: Program,
    /// The inputs that it reads of a row's own sensors.
    pub(super) reads: Set,
    /// The inputs that it pins.
    pins: Set,
    has_over: bool,
    /// Those of its aggregates included.
    steps: usize,
}

pub(super) struct Compiler<'a> {
    pub(super) slots: Slots,
    /// The columns so far, for which later expressions may use their names.
    pub(super) columns: Vec<(String, Compiled, Type)>,
    /// What stands outside every aggregate, and makes sense only for one sensor or one tag's value.
    pub(super) ungrouped: Vec<(Variable, Range<usize>)>,
    quantities: Quantities<'a>,
    parser: &'a Parser<'a>,
    steps: usize,
}

impl<'a> Compiler<'a> {
    pub(super) fn new(quantities: Quantities<'a>, parser: &'a Parser<'a>) -> Self {
        let (slots, columns, ungrouped) = Default::default();
        Self { slots, columns, ungrouped, quantities, parser, steps: 0 }
    }

    pub(super) fn compile(&mut self, node: &Node, within: Within) -> Parsed<(Compiled, Type)> {
        let (mut out, before) = (Compiled::default(), self.steps);
        let kind = self.emit(node, within, &mut out)?;
        Ok((Compiled { steps: self.steps - before, ..out }, kind))
    }

    pub(super) fn condition(&mut self, node: &Node, within: Within) -> Parsed<Compiled> {
        let (compiled, kind) = self.compile(node, within)?;
        types::expect(Type::Truth, node, kind).map(|()| compiled)
    }

    /// A whole condition, with the inputs that it reads of a row's own sensors.
    pub(super) fn clause(&mut self, node: &Node, within: Within) -> Parsed<(Clause, Set)> {
        let Compiled { program, reads, .. } = self.condition(node, within)?;
        Ok((Clause { program, text: self.parser.one_line(node.place.clone()) }, reads))
    }

    fn spend(&mut self, steps: usize, node: &Node) -> Parsed<()> {
        self.steps += steps;
        if self.steps <= MAX_STEPS {
            return Ok(());
        }
        let message = format!("a summary may have at most {MAX_STEPS} terms and operators");
        Err(mistake(
            message,
            node,
            "a column's name counts as all that it stands for; move a part to WITH",
        ))
    }

    /// Appends the steps of `node` to `out`.
    fn emit(&mut self, node: &Node, within: Within, out: &mut Compiled) -> Parsed<Type> {
        self.spend(1, node)?;
        let (variable, kind) = match &node.kind {
            Syntax::Constant(constant) => {
                out.program.push(Op::Constant(constant.clone()));
                return Ok(constant.kind());
            }
            Syntax::Apply(function, operands) => {
                return self.apply(*function, operands, within, out);
            }
            Syntax::Variable(variable) => self.variable(variable.clone(), node, within)?,
            Syntax::Name { name, .. } => {
                let column = self.columns.iter().find(|column| column.0 == *name);
                if let Some((_, column, kind)) =
                    column.filter(|_| matches!(within, Within::Row | Within::Neighbours))
                {
                    let (column, kind) = (column.clone(), *kind);
                    if column.has_over && within != Within::Row {
                        return Err(nested_over(node));
                    }
                    self.spend(column.steps, node)?;
                    out.absorb(&column);
                    out.program.extend(column.program);
                    return Ok(kind);
                }
                match field(node) {
                    Some(field) => self.variable(field, node, within)?,
                    None => (self.quantity(name, node, within, out)?, Type::Number),
                }
            }
            Syntax::Pin { quantity, sensor } => {
                (self.pin((quantity, sensor), node, within, out)?, Type::Number)
            }
            Syntax::Aggregate(call) => self.aggregate(call, node, within, out)?,
        };
        let is_shared =
            matches!(variable, Variable::Pin(_) | Variable::During(..) | Variable::Weekday)
                || matches!(&node.kind, Syntax::Aggregate(call) if call.over.is_none());
        if within == Within::Row && !is_shared {
            self.ungrouped.push((variable.clone(), node.place.clone()));
        }
        out.program.push(Op::Load(variable));
        Ok(kind)
    }

    fn apply(
        &mut self,
        function: Function,
        operands: &[Node],
        within: Within,
        out: &mut Compiled,
    ) -> Parsed<Type> {
        if matches!(function, Function::Equal | Function::Unequal | Function::In) {
            let is_column = |name: &str| self.columns.iter().any(|column| column.0 == name);
            self.slots.mentions.extend(mentions(operands, is_column)?);
        }
        let (mut kinds, mut starts) = (Vec::new(), Vec::new());
        for operand in operands {
            starts.push(out.program.len());
            kinds.push(self.emit(operand, within, out)?);
        }
        if function.compares() && kinds.contains(&Type::Time) {
            for (at, operand) in operands.iter().enumerate() {
                if let Some(time) = text(operand).and_then(|text| text.parse().ok()) {
                    (out.program[starts[at]], kinds[at]) =
                        (Op::Constant(Constant::Time(time)), Type::Time);
                }
            }
        }
        out.program.push(Op::Apply(function, operands.len()));
        types::result(function, operands, &kinds)
    }

    fn variable(
        &mut self,
        variable: Variable,
        node: &Node,
        within: Within,
    ) -> Parsed<(Variable, Type)> {
        let (kind, edges) = match &variable {
            &Variable::During(from, until) => (Type::Truth, vec![from, until]),
            Variable::Weekday => (Type::Number, vec![Span::ZERO]),
            Variable::Axis(_) => {
                self.slots.needs_positions = true;
                (Type::Number, Vec::new())
            }
            Variable::Tag(tag) => {
                self.slots.mentions.push(Mention::Tag(tag.to_string()));
                (Type::Text, Vec::new())
            }
            _ => (Type::Text, Vec::new()),
        };
        match within {
            Within::Where if !edges.is_empty() => return Err(not_in_where("the time", node)),
            Within::Readings => {}
            _ => self.slots.edges.extend(edges),
        }
        Ok((variable, kind))
    }

    fn quantity(
        &mut self,
        name: &str,
        node: &Node,
        within: Within,
        out: &mut Compiled,
    ) -> Parsed<Variable> {
        let is = |word: &str| {
            matches!(node.kind, Syntax::Name { quoted: false, .. })
                && name.eq_ignore_ascii_case(word)
                && self.quantities.source(name).is_none()
        };
        if is("ts") || within == Within::Where && is("time") {
            let help = "choose times with SINCE, WINDOW or `during`; `arg_min(ts, ...)` and `arg_max(ts, ...)` say when";
            return Err(mistake(format!("`{name}` cannot stand here"), node, help));
        }
        if within == Within::Where {
            return Err(not_in_where("a quantity", node));
        }
        if is("value") {
            let help = "name the quantity, as in `avg(temperature)`; one that is called so needs quotes: \"value\"";
            return Err(mistake("`value` has no meaning in a summary or an alarm", node, help));
        }
        let own =
            self.slots.inputs.iter().position(|input| input.name == name).map_or(0, |it| 1 << it);
        if self
            .columns
            .iter()
            .any(|(column, it, _)| column == name && (it.reads | it.pins) & own == 0)
        {
            let help = "write out what it stands for, or work it out in a WITH before this summary";
            return Err(mistake(
                format!("the column `{name}` cannot stand inside this aggregate"),
                node,
                help,
            ));
        }
        let input = self.input(name, node.place.clone())?;
        self.slots.named |= 1 << input;
        out.reads |= 1 << input;
        Ok(Variable::Quantity(input))
    }

    fn input(&mut self, name: &str, place: Range<usize>) -> Parsed<usize> {
        let hyphenated = self.parser.hyphenated(place.clone()).map(|(word, _)| word);
        self.quantities.add(&mut self.slots.inputs, (name, place), hyphenated)
    }

    fn pin(
        &mut self,
        (quantity, sensor): (&str, &str),
        node: &Node,
        within: Within,
        out: &mut Compiled,
    ) -> Parsed<Variable> {
        if within == Within::Where {
            return Err(not_in_where("a quantity", node));
        }
        if within != Within::Row {
            let help = format!(
                "write it like `avg({}) FILTER (WHERE sensor = '{sensor}')`",
                Name(quantity)
            );
            return Err(mistake(
                "one sensor's reading cannot stand inside an aggregate",
                node,
                &help,
            ));
        }
        let input = self.input(quantity, node.place.clone())?;
        out.pins |= 1 << input;
        self.slots.mentions.push(Mention::Sensor(sensor.to_owned()));
        Ok(Variable::Pin(place_of(Pin { input, sensor: sensor.to_owned() }, &mut self.slots.pins)))
    }

    fn aggregate(
        &mut self,
        call: &AggregateCall,
        node: &Node,
        within: Within,
        out: &mut Compiled,
    ) -> Parsed<(Variable, Type)> {
        let inside = inside_of(call, node, within)?;
        let truth =
            Compiled { program: vec![Op::Constant(Constant::Truth(true))], ..Compiled::default() };
        let argument = call.argument.as_ref().map(|argument| {
            let (compiled, kind) = self.compile(argument, inside)?;
            let wanted = if call.statistic == Statistic::Count { kind } else { Type::Number };
            types::expect(wanted, argument, kind).map(|()| compiled)
        });
        let argument = argument.transpose()?.unwrap_or(truth);
        let filter = call.filter.as_ref().map(|it| self.condition(it, inside)).transpose()?;
        std::iter::once(&argument).chain(&filter).for_each(|part| out.absorb(part));
        let measure = Measure {
            fold: call.fold,
            is_bare: filter.is_none()
                && matches!(argument.program[..], [Op::Load(Variable::Quantity(_))]),
            triggers: argument.reads,
            reads: argument.reads | filter.as_ref().map_or(0, |filter| filter.reads),
            argument: argument.program,
            filter: filter.map(|filter| filter.program),
        };
        let over = match &call.over {
            Some(neighbourhood) => {
                out.has_over = true;
                match neighbourhood {
                    Neighbourhood::Radius(_) => self.slots.needs_positions = true,
                    Neighbourhood::Partition(tags) => {
                        self.slots.mentions.extend(tags.iter().cloned().map(Mention::Tag))
                    }
                }
                Over::Neighbours(measure, neighbourhood.clone())
            }
            None if inside == Within::Sensors => Over::Sensors(measure),
            None if measure.triggers == 0 => {
                let help = format!(
                    "name one, as in `{}(temperature)`; `count(*)` counts sensors",
                    call.name
                );
                return Err(mistake("this aggregate names no quantity", node, &help));
            }
            None => Over::Readings(place_of(measure, &mut self.slots.measures)),
        };
        if self.slots.measures.len() > Set::BITS as usize {
            let message =
                format!("a summary may have at most {} aggregates over readings", Set::BITS);
            return Err(mistake(message, node, "split it into two queries"));
        }
        let kind = match call.statistic {
            Statistic::PickedSensor => Type::Text,
            Statistic::PickedTime => Type::Time,
            _ => Type::Number,
        };
        let aggregate = Aggregate { statistic: call.statistic, over };
        Ok((Variable::Aggregate(place_of(aggregate, &mut self.slots.aggregates)), kind))
    }
}

impl Compiled {
    /// Takes on what a part of it uses.
    fn absorb(&mut self, part: &Self) {
        self.reads |= part.reads;
        self.pins |= part.pins;
        self.has_over |= part.has_over;
    }
}

/// The place of `item` in `items`, to which it is added if it is new.
fn place_of<T: PartialEq>(item: T, items: &mut Vec<T>) -> usize {
    items.iter().position(|known| *known == item).unwrap_or_else(|| {
        items.push(item);
        items.len() - 1
    })
}
