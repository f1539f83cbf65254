//! Judges one tick: only the rows whose input has changed, or whose timer is due.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::alarm::{self, Finding, Tally};
use super::calendar::Calendar;
use super::line::{AlarmEvent, Cell, Heading, Key, Line};
use super::neighbours::Neighbours;
use super::piece::{Content, Foreign, Piece, Pieces};
use super::scope::Scope;
use super::state::State;
use super::table::Table;
use crate::query::summary::{Clause, Cover, Summary, Value};
use crate::{Directory, Time};

/// Turns the rows that are due into lines.
pub(super) struct Judge {
    pub(super) heading: Arc<Heading>,
    pub(super) tally: Tally,
    /// Until when a row waits for the sensors that it had before a restart.
    pub(super) warming_until: Time,
    /// How many rows have been judged.
    pub(super) judged: u64,
    /// What other gateways have given for ticks to come.
    pub(super) pieces: Pieces,
    /// Where states go in place of lines, if they are for another gateway.
    pub(super) shares: Option<Vec<Piece>>,
    /// When something next changes that matters to every row.
    all_due: Time,
    neighbours: Vec<Neighbours>,
    due: Vec<usize>,
    /// For each row that has been refreshed for this tick, when it must be again.
    expiries: Vec<(usize, Time)>,
    /// Each with the row that is to write again at the next tick, if any.
    lines: Vec<(Option<usize>, Line)>,
}

impl Judge {
    pub(super) fn new(plan: &Summary) -> Self {
        let columns = plan.columns.iter().map(|column| column.name.clone()).collect();
        let kinds = plan.columns.iter().map(|column| column.kind).collect();
        Self {
            heading: Arc::new(Heading { keys: plan.rows.keys(), columns, kinds }),
            tally: Tally::default(),
            warming_until: Time::MIN,
            judged: 0,
            pieces: Pieces::default(),
            shares: None,
            all_due: Time::MAX,
            neighbours: Neighbours::of(plan),
            due: Vec::new(),
            expiries: Vec::new(),
            lines: Vec::new(),
        }
    }

    /// The time from which something must be judged.
    #[inline]
    pub(super) fn next_due(&self, table: &Table) -> Time {
        self.all_due.min(table.rows.next_due()).min(self.pieces.earliest())
    }

    /// A line that has no flags yet.
    pub(super) fn line(
        &self,
        (tick, period): (Time, Option<Time>),
        key: Key,
        event: Option<AlarmEvent>,
        cells: Vec<Cell>,
    ) -> Line {
        let heading = self.heading.clone();
        Line {
            heading,
            tick,
            period,
            event,
            key,
            cells,
            late: false,
            partial: false,
            unfinished: false,
        }
    }

    /// Gives the lines of `tick`, in order of key.
    pub(super) fn tick(
        &mut self,
        tick: Time,
        table: &mut Table,
        calendar: &Calendar,
        directory: &Directory,
    ) -> impl Iterator<Item = Line> {
        let plan = table.plan.clone();
        let times = (tick, (plan.cover == Cover::Period).then(|| calendar.tick_before(tick)));
        let foreign = self.take_pieces(times, table);
        self.refresh(tick, table, calendar, directory);
        if !self.neighbours.is_empty() {
            self.spread(tick, table, calendar, directory);
        }
        table.rows.take_due(&mut self.due);
        self.judged += self.due.len() as u64;

        let (mut results, mut neighbours) = (HashMap::default(), Vec::new());
        for &row in &self.due {
            neighbours.clear();
            neighbours.extend(self.neighbours.iter().map(|over| {
                let place = table.rows[row].members.first().and_then(|&it| over.place(it));
                let result = results.entry((over.aggregate, place));
                (over.aggregate, *result.or_insert_with(|| over.result(place, directory)))
            }));
            let foreign = foreign.get(&row);
            let states = foreign.map_or(&[][..], |(states, _)| states);
            let around =
                Around { directory, calendar, tick, neighbours: &neighbours, foreign: states };
            let mut event = None;
            if let Some(alarm) = &plan.alarm {
                let (before, scope) = (table.rows[row].status, around.scope(table, row));
                let finding = Finding {
                    tick,
                    when: scope.value(&alarm.when.program).truth(),
                    until: before.raised.is_some() && passes(&scope, &alarm.until),
                    is_warming: tick < self.warming_until,
                };
                event = alarm::judge(table, row, alarm, finding);
                let after = table.rows[row].status;
                self.tally.replace(before, after);
                if before.raised.or(after.raised).is_some() {
                    let present = after.raised.map(|_| cells(&around.scope(table, row)));
                    table.rows[row].cells = present.unwrap_or_default();
                }
            }
            if event.is_none() && (plan.alarm.is_some() || foreign.is_none() && !table.is_live(row))
            {
                continue;
            }
            let (scope, key) = (around.scope(table, row), table.rows[row].key.clone());
            let partial = foreign.is_some_and(|&(_, partial)| partial)
                || table.members_of(row).any(|member| member.incomplete_until > tick);
            if let Some(shares) = &mut self.shares {
                shares.push(Piece { tick, key, partial, content: Content::States(share(&scope)) });
                table.rows.touch(row);
            } else if passes(&scope, &plan.having) {
                let line = Line { partial, ..self.line(times, key, event, cells(&scope)) };
                self.lines.push((plan.alarm.is_none().then_some(row), line));
            }
        }
        self.lines.sort_by(|(_, a), (_, b)| a.key.cmp(&b.key));
        // A summary says the same again. In this order, the next sort has nothing to do.
        self.lines.iter().filter_map(|&(row, _)| row).for_each(|row| table.rows.touch(row));
        self.expiries.drain(..).for_each(|(row, time)| table.rows.wake(row, time));
        self.lines.drain(..).map(|(_, line)| line)
    }

    /// Takes what other gateways have given for a tick. Gives, by row, their states and whether
    /// those are partial.
    fn take_pieces(
        &mut self,
        times: (Time, Option<Time>),
        table: &mut Table,
    ) -> HashMap<usize, (Vec<Option<State>>, bool)> {
        let mut states = HashMap::default();
        while let Some((key, Foreign { partial, content })) = self.pieces.pop(times.0) {
            match content {
                Content::Finished(event, cells) => {
                    self.lines
                        .push((None, Line { partial, ..self.line(times, key, event, cells) }));
                }
                Content::States(foreign) => {
                    let row = table.rows.add(key);
                    table.rows.touch(row);
                    states.insert(row, (foreign, partial));
                }
            }
        }
        states
    }

    /// Brings the sensors of the rows that are due up to `tick`.
    fn refresh(
        &mut self,
        tick: Time,
        table: &mut Table,
        calendar: &Calendar,
        directory: &Directory,
    ) {
        if self.all_due <= tick {
            table.rows.touch_all();
        }
        self.all_due = calendar.zone.next_edge(tick, &table.plan.slots.edges);
        if self.warming_until > tick {
            self.all_due = self.all_due.min(self.warming_until);
        }
        let Table { members, rows, pins, room, .. } = table;
        for &member in pins.iter().flatten() {
            self.all_due = self.all_due.min(members[member].refresh(tick, room, directory));
        }
        self.due.clear();
        self.due.extend(rows.due(tick));
        for &at in &self.due {
            let row = &mut rows[at];
            if !std::mem::replace(&mut row.is_sorted, true) {
                row.members.sort_by_key(|&member| directory.name(members[member].sensor));
            }
            let expiries = row.members.iter().map(|&it| members[it].refresh(tick, room, directory));
            self.expiries.push((at, expiries.min().unwrap_or(Time::MAX)));
        }
    }

    /// Makes the neighbours of each changed sensor due too.
    fn spread(
        &mut self,
        tick: Time,
        table: &mut Table,
        calendar: &Calendar,
        directory: &Directory,
    ) {
        let arranged = self.neighbours.iter_mut().map(|over| over.arrange(table, directory));
        if arranged.fold(false, |any, this| any | this) {
            table.rows.touch_all();
            self.refresh(tick, table, calendar, directory);
        }
        let around = Around { directory, calendar, tick, neighbours: &[], foreign: &[] };
        for over in &mut self.neighbours {
            let mut changed = HashSet::default();
            for &row in &self.due {
                let Some(&member) = table.rows[row].members.first() else { continue };
                if over.resample(member, &around.scope(table, row)) {
                    changed.extend(over.place(member));
                }
            }
            if !table.rows.are_all_due() {
                let near = changed.into_iter().flat_map(|place| over.around(place));
                near.filter_map(|it| table.members[it].row).for_each(|row| table.rows.touch(row));
            }
        }
    }
}

/// All that a row's scope has beside the table.
struct Around<'a> {
    directory: &'a Directory,
    calendar: &'a Calendar,
    tick: Time,
    neighbours: &'a [(usize, Value<'a>)],
    foreign: &'a [Option<State>],
}

impl Around<'_> {
    fn scope<'a>(&'a self, table: &'a Table, row: usize) -> Scope<'a> {
        let &Self { directory, calendar, tick, neighbours, foreign } = self;
        let (key, members) = (&table.rows[row].key, &table.rows[row].members);
        Scope { table, directory, zone: &calendar.zone, tick, key, members, foreign, neighbours }
    }
}

fn passes<'a>(scope: &Scope<'a>, clause: &'a Option<Clause>) -> bool {
    clause.as_ref().is_none_or(|clause| scope.value(&clause.program).is_true())
}

/// What a row's sensors add to each outermost aggregate.
fn share(scope: &Scope<'_>) -> Vec<Option<State<Arc<str>>>> {
    let plan = &scope.table.plan;
    let mut states = vec![None; plan.slots.aggregates.len()];
    for at in plan.outermost() {
        states[at] = scope
            .state(at)
            .and_then(|it| it.with_sensor(|it| Some(scope.directory.name(it).into())));
    }
    states
}

fn cells(scope: &Scope<'_>) -> Vec<Cell> {
    let Summary { columns, slots, .. } = &*scope.table.plan;
    let cell = |program| Cell::new(scope.value(program), slots.is_count(program));
    columns.iter().map(|column| cell(&column.program)).collect()
}
