//! What is wrong with the gateway just now, for `status` and the log.

use std::collections::BTreeSet;
use std::time::Duration;

use super::Gateway;

/// After this long without a pause, the gateway is said to be overloaded.
const OVERLOADED_AFTER: Duration = Duration::from_secs(2);
/// How long after a start neighbours and drivers have to show up, before they are missed.
const SETTLED_AFTER: Duration = Duration::from_secs(5);

/// The problems that cannot be read off the gateway's other parts.
#[derive(Default)]
pub(super) struct Problems {
    /// Why the manifest file is not in force, if the latest reload failed.
    reload: Option<String>,
    /// Of queries whose quantity no sensor has, as of the last survey.
    unsourced: Vec<String>,
    logged: BTreeSet<String>,
}

impl Gateway {
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::from_iter(self.persistence.error.iter().map(ToString::to_string));
        problems.extend(self.problems.reload.clone());
        problems.extend(self.publisher.connection.problems());
        problems.extend(self.links.connection.iter().flat_map(|it| it.problems()));
        problems.extend(self.problems_of_the_site());
        let faults = self.queries.values().filter_map(|query| query.fault.as_ref());
        problems.extend(faults.map(|it| {
            format!("{} is down: bundle `{}` {}; update or swap it", it.user, it.bundle, it.reason)
        }));
        problems.extend(self.outputs.status().into_iter().filter_map(|it| {
            Some(format!("an output of query `{}` failed: {}", it.query, it.counts.problem?))
        }));
        let busy_for = self.inputs.instant - self.last_idle;
        if busy_for >= OVERLOADED_AFTER {
            problems.push(format!(
                "the gateway has been behind for {} s, and the broker may drop what it holds back; \
                 narrow the costliest query, or give it SAMPLING ADAPTIVE",
                busy_for.as_secs()
            ));
        }
        problems
    }

    /// These are logged from here, while the others are logged as they happen.
    fn problems_of_the_site(&self) -> Vec<String> {
        let mut problems = self.links.problems();
        if self.inputs.instant - self.started >= SETTLED_AFTER {
            let down = self.links.overlay.links().into_iter().filter(|link| !link.up);
            problems.extend(down.map(|link| {
                let remedy = match link.uplink {
                    true => "check that it runs, and the name and broker under `uplink`",
                    false => "if it has left the site, use `isotherm node forget`",
                };
                format!("gateway `{}` does not answer; {remedy}", link.neighbour)
            }));
            problems.extend(self.problems.unsourced.iter().cloned());
        }
        problems
    }

    pub(super) fn log_new_problems(&mut self) {
        let problems = BTreeSet::from_iter(self.problems_of_the_site());
        problems.difference(&self.problems.logged).for_each(|problem| tracing::warn!("{problem}"));
        self.problems.logged = problems;
    }

    pub(crate) fn note_reload(&mut self, failure: Option<String>) {
        self.problems.reload = failure;
    }

    /// The quantities that some sensor of the site is known to give.
    pub(crate) fn quantities(&self) -> BTreeSet<String> {
        let here = self.inputs.directory.quantities().map(str::to_owned);
        here.chain(self.links.overlay.quantities()).collect()
    }

    pub(super) fn survey_quantities(&mut self) {
        let quantities = self.quantities();
        let unsourced = self.queries.iter().filter_map(|(name, query)| {
            Some(format!("query `{name}`: {}", query.statement.lack(&quantities)?))
        });
        self.problems.unsourced = unsourced.collect();
    }
}
