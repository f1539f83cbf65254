//! When a row of an alarm is raised, in doubt and cleared.

use super::line::AlarmEvent;
use super::member::Member;
use super::table::Table;
use crate::query::summary::{Alarm, Set};
use crate::text::quoted;
use crate::{Directory, SensorId, Time};

/// Where one row stands.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Status {
    /// When it was raised, while it is.
    pub(super) raised: Option<Time>,
    /// The first of the ticks at which it has been on its way to its next event.
    pub(super) waiting_since: Option<Time>,
    /// Whether its condition was true at the last tick.
    pub(super) holds: bool,
    pub(super) acknowledged: bool,
    /// It has been judged, and has a sensor.
    pub(super) exists: bool,
    pub(super) doubt: Option<Doubt>,
}

/// Why a row is in doubt.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// Its condition is null.
    Null,
    /// This sensor has reported since the raise, and now has nothing live.
    Silent(SensorId),
    /// This sensor's gateway is out of reach.
    Unreachable(SensorId),
    /// It lacks this sensor, which was live before a restart.
    Restarted(SensorId),
    /// It has not been judged since it was restored.
    Unjudged,
    /// There was no room for some of this sensor's readings.
    Incomplete(SensorId),
}

impl Doubt {
    pub(super) fn in_words(self, directory: &Directory) -> String {
        let name = |sensor| quoted(directory.name(sensor));
        match self {
            Self::Null => "its condition is null, for want of a live reading".to_owned(),
            Self::Silent(it) => format!("sensor {} has gone silent since the raise", name(it)),
            Self::Unreachable(it) => format!("the gateway of sensor {} is out of reach", name(it)),
            Self::Restarted(it) => {
                format!("sensor {} has no live reading since the restart", name(it))
            }
            Self::Unjudged => "it has not been judged since the query started again".to_owned(),
            Self::Incomplete(it) => {
                format!("there was no room for some readings of sensor {}", name(it))
            }
        }
    }
}

/// What the conditions say of one row at one tick.
#[derive(Clone, Copy)]
pub(super) struct Finding {
    pub(super) tick: Time,
    pub(super) when: Option<bool>,
    /// Whether `UNTIL` is true or left out.
    pub(super) until: bool,
    /// The gateway restarted less than a window ago.
    pub(super) is_warming: bool,
}

/// Moves `row` on by one tick.
pub(super) fn judge(
    table: &mut Table,
    row: usize,
    alarm: &Alarm,
    Finding { tick, mut when, until, is_warming }: Finding,
) -> Option<AlarmEvent> {
    let mut status = table.rows[row].status;
    if !table.is_inhabited(row) {
        // Just after a restart, the tags that put its sensors in it may not be known yet.
        if is_warming && status.doubt == Some(Doubt::Unjudged) {
            return None;
        }
        table.rows[row].status = Status::default();
        return status.raised.map(|_| AlarmEvent::Clear);
    }
    let sensors = || table.members_of(row).chain(table.pinned());
    let find = |test: &dyn Fn(&Member) -> bool| sensors().find(|it| test(it)).map(|it| it.sensor);
    let is_cut_off = |member: &Member| member.watch.unreachable;
    let has_own = !table.rows[row].members.is_empty();
    if table.members_of(row).all(is_cut_off) && (has_own || table.pinned().all(is_cut_off)) {
        when = None;
    }
    let lacking = is_warming.then(|| find(&|it| it.watch.at_stop & !it.live != 0)).flatten();
    let silent = table.members_of(row).find(|it| it.watch.since_raise & !it.live != 0);
    let unreachable = find(&|it| is_cut_off(it) && (!it.watch.excused || when.is_none()));
    status.doubt = (unreachable.map(Doubt::Unreachable))
        .or(lacking.map(Doubt::Restarted))
        .or(silent.map(|member| Doubt::Silent(member.sensor)))
        .or(when.is_none().then_some(Doubt::Null))
        .or(find(&|it| it.incomplete_until > tick).map(Doubt::Incomplete));
    (status.holds, status.exists) = (when == Some(true), true);

    let (is_on_its_way, wait) = match status.raised {
        None => (status.holds, alarm.raise_after),
        Some(_) => (when == Some(false) && until && status.doubt.is_none(), alarm.clear_after),
    };
    if is_on_its_way {
        status.waiting_since.get_or_insert(tick);
    } else if lacking.is_none() {
        status.waiting_since = None;
    }
    let due = status.waiting_since.filter(|_| lacking.is_none()).map(|since| since + wait);
    let mut event = None;
    if due.is_some_and(|due| due <= tick) {
        status.raised = status.raised.xor(Some(tick));
        (status.waiting_since, status.acknowledged) = (None, false);
        event = Some(status.raised.map_or(AlarmEvent::Clear, |_| AlarmEvent::Raise));
    } else if let Some(due) = due {
        table.rows.wake(row, due);
    }
    table.rows[row].status = status;
    if status.raised.is_some() || event.is_some() {
        watch(table, row, status.raised.map(|_| alarm.reads));
    }
    event
}

/// Notes which of the inputs that a raised row `reads` are live; with none, forgets them.
fn watch(table: &mut Table, row: usize, reads: Option<Set>) {
    for &member in &table.rows[row].members {
        let Member { watch, live, .. } = &mut table.members[member];
        watch.since_raise = reads.map_or(0, |reads| watch.since_raise | *live & reads);
        watch.excused &= reads.is_some();
    }
}

/// Stops the sensors that are silent now from holding a raised row in doubt.
pub(super) fn acknowledge(table: &mut Table, row: usize) {
    for &member in &table.rows[row].members {
        let Member { watch, live, .. } = &mut table.members[member];
        watch.since_raise &= *live;
        watch.at_stop &= *live;
        watch.excused = watch.unreachable;
    }
    table.rows[row].status.acknowledged = true;
    table.rows.touch(row);
}

/// How many of an alarm's rows stand where.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// All that are judged.
    pub rows: usize,
    /// Those that are raised.
    pub raised: usize,
    /// Those of them whose condition is true, or that are not in doubt.
    pub active: usize,
    /// Those in doubt, raised or not.
    pub in_doubt: usize,
}

impl Tally {
    /// Counts a row as `after`, which was counted as `before`.
    pub(super) fn replace(&mut self, before: Status, after: Status) {
        let count = |total: &mut usize, is: fn(Status) -> bool| {
            *total = *total + usize::from(is(after)) - usize::from(is(before));
        };
        count(&mut self.rows, |it| it.exists);
        count(&mut self.raised, |it| it.raised.is_some());
        count(&mut self.active, |it| it.raised.is_some() && (it.holds || it.doubt.is_none()));
        count(&mut self.in_doubt, |it| it.doubt.is_some());
    }
}
