//! Asks a gateway how a change is doing on probation.

use super::Route;
use crate::api::{ProbationView, Problem, ProblemKind, Request, Verdict};

/// How a change is doing.
pub enum Standing {
    /// It has had no probation.
    Untried,
    /// This is one of its probations that have yet to end.
    Running(ProbationView),
    /// It has passed them all.
    Passed,
    /// It did not last.
    Undone(Problem),
}

impl Route {
    /// The id of the gateway's latest probation. Those of the next change will have greater ones.
    pub fn last_probation(&mut self) -> Result<u64, Problem> {
        let all: Vec<ProbationView> = self.view(&Request::Probations)?;
        Ok(all.last().map_or(0, |last| last.id))
    }

    /// That of the change that was made `after` this probation.
    pub fn standing(&mut self, after: u64) -> Result<Standing, Problem> {
        let mut own: Vec<ProbationView> = self.view(&Request::Probations)?;
        own.retain(|it| it.id > after);
        let has = |verdict| own.iter().find(|it| it.verdict == verdict);
        Ok(match (has(Verdict::Undone).or(has(Verdict::Withdrawn)), has(Verdict::Running)) {
            (Some(failed), _) => Standing::Undone(failed.undoing()),
            (None, Some(running)) => Standing::Running(running.clone()),
            (None, None) if own.is_empty() => Standing::Untried,
            (None, None) => Standing::Passed,
        })
    }
}

impl ProbationView {
    /// What to tell the user of a change that did not last.
    fn undoing(&self) -> Problem {
        let message = match &self.reason {
            Some(reason) => format!("{} is undone, because {reason}", self.change),
            None => format!("{} was taken back or replaced during its probation", self.change),
        };
        Problem::new(ProblemKind::Failed, message)
    }
}
