//! The times for which webhooks are to keep quiet, and about what.

use isotherm_core::query::summary::{Clause, selection};
use isotherm_core::{Directory, Time};

use crate::api::{Problem, ProblemKind, Silence};

const MAX_SILENCES: usize = 1000;

/// Each with its condition as it runs.
#[derive(Default)]
pub(crate) struct Silences(Vec<(Silence, Option<Clause>)>);

/// The silences of one query.
pub(crate) struct Muting<'a> {
    /// One of them has no condition.
    pub(crate) is_whole: bool,
    conditions: Vec<&'a Clause>,
    directory: &'a Directory,
}

impl Silences {
    /// A silence takes the place of one for the same query and condition.
    pub(crate) fn add(&mut self, silence: Silence) -> Result<Option<&Clause>, Problem> {
        let read = |text| selection(text).map_err(|error| Problem::in_query(text, error));
        let condition = silence.condition.as_deref().map(read).transpose()?;
        self.0
            .retain(|(old, _)| (&old.name, &old.condition) != (&silence.name, &silence.condition));
        if self.0.len() == MAX_SILENCES {
            let message = format!("there are {MAX_SILENCES} silences already");
            return Err(Problem::new(ProblemKind::Conflict, message)
                .with_help("end some with `isotherm alarm unsilence`"));
        }
        self.0.push((silence, condition));
        Ok(self.0.last().and_then(|(_, condition)| condition.as_ref()))
    }

    /// Ends those that `is_over`, and says how many they were.
    pub(crate) fn end(&mut self, is_over: impl Fn(&Silence) -> bool) -> usize {
        self.0.extract_if(.., |(silence, _)| is_over(silence)).count()
    }

    pub(crate) fn list(&self) -> Vec<Silence> {
        self.0.iter().map(|(silence, _)| silence.clone()).collect()
    }

    pub(crate) fn of<'a>(&'a self, query: &str, directory: &'a Directory, now: Time) -> Muting<'a> {
        let holds = |it: &Silence| now < it.until && it.name.as_ref().is_none_or(|it| it == query);
        let own = || self.0.iter().filter(|(it, _)| holds(it)).map(|(_, it)| it.as_ref());
        let is_whole = own().any(|condition| condition.is_none());
        Muting { is_whole, conditions: own().flatten().collect(), directory }
    }
}

impl Muting<'_> {
    /// Whether what is said of these sensors is muted. One that no silence covers makes it heard.
    pub(crate) fn covers<'a>(&self, ids: impl IntoIterator<Item = &'a String>) -> bool {
        let is_covered = |id: &String| {
            let sensor = self.directory.find_sensor(id).map(|it| self.directory.sensor(it));
            sensor.is_some_and(|sensor| self.conditions.iter().any(|it| it.selects(sensor)))
        };
        let mut ids = ids.into_iter().peekable();
        self.is_whole || ids.peek().is_some() && ids.all(is_covered)
    }
}
