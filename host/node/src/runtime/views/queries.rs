//! What the gateway tells of its queries.

use std::collections::BTreeMap;
use std::time::Duration;

use isotherm_core::Execution;
use isotherm_core::feedback::{Rank, Shed};
use isotherm_core::join::Counts;
use isotherm_core::overlay::Asker;
use serde_json::value::RawValue;

use crate::api::{
    FeedbackView, Form, FragmentView, OutputView, Problem, QueryView, StrategiesView,
};
use crate::control::setup::Undo;
use crate::runtime::Gateway;
use crate::runtime::query::{Employed, Running};
use crate::runtime::steering::Adaptive;

impl Gateway {
    pub(super) fn query_views(&self) -> Vec<QueryView> {
        self.queries.iter().map(|(name, query)| self.query_view(name, query)).collect()
    }

    pub(super) fn explain(&self, name: &str) -> Result<QueryView, Problem> {
        let query = self.queries.get(name).ok_or_else(|| self.setup.no_such_query(name))?;
        let agreement = match (&query.execution, &query.shadow) {
            (Execution::Join(joiner), Some(shadow)) => joiner.agreement(&shadow.candidate),
            _ => None,
        };
        let mut view = self.query_view(name, query);
        view.shadow.iter_mut().for_each(|shadow| shadow.agreement = agreement);
        Ok(view)
    }

    pub(super) fn results(&self, name: &str, after: u64) -> Result<Vec<Box<RawValue>>, Problem> {
        let query = self.queries.get(name).ok_or_else(|| self.setup.no_such_query(name))?;
        Ok(query
            .outlet
            .recent(after)
            .filter_map(|line| serde_json::from_slice(line).ok())
            .collect())
    }

    fn query_view(&self, name: &str, query: &Running) -> QueryView {
        let form = match query.statement.join() {
            None => Form::Subscription,
            Some(join) => join.detect.map_or(Form::Pairs, |_| Form::Phenomena),
        };
        let mut quantities =
            Vec::from_iter(query.statement.query.terms().iter().map(|it| it.quantity.clone()));
        quantities.dedup();
        let baseline = query.shadow.as_ref().map(|shadow| shadow.baseline).unwrap_or_default();
        let in_charge = query.employed.as_ref().zip(query.joiner());
        let probation = self.setup.decisions.probations.iter().find_map(|it| match &it.undo {
            Undo::Swap(swap) if swap.query == name => it.until,
            _ => None,
        });
        QueryView {
            name: name.to_owned(),
            sql: query.statement.sql.clone(),
            form,
            quantities,
            in_manifest: self.setup.manifest.queries.iter().any(|entry| entry.name == name),
            state: query.report.map(|report| report.state),
            since: query.report.map(|report| report.since),
            doubts: query.doubts.clone(),
            count: query.execution.live(),
            results: query.outlet.results,
            epoch: query.outlet.epoch,
            steps: query.execution.steps(),
            losses: query.execution.losses(),
            strategies: in_charge
                .and_then(|(it, joiner)| strategies(it, joiner.counts(), baseline)),
            shadow: (query.shadow.as_ref())
                .and_then(|it| strategies(&it.employed, it.candidate.counts(), Default::default())),
            probation_s: probation
                .map(|until| until.saturating_duration_since(self.inputs.instant).as_secs()),
            fault: query.fault.clone(),
            feedback: query.adaptive.as_deref().map(|adaptive| self.feedback(name, adaptive)),
            fragments: self.fragments(name),
            outputs: self.output_views(name),
        }
    }

    fn feedback(&self, name: &str, adaptive: &Adaptive) -> FeedbackView {
        let names = || ["idle", "beside", "suspect", "member"].map(str::to_owned).into_iter();
        let mut ranks = BTreeMap::from(Rank::ALL.map(|rank| (rank, 0)));
        for sensor in self.links.overlay.sources(name, &self.inputs.directory) {
            *ranks.entry(adaptive.ranking.rank(sensor)).or_default() += 1;
        }
        let Shed { idle, beside, suspect, member } = adaptive.shedder.shed();
        FeedbackView {
            ranks: names().zip(ranks.into_values()).collect(),
            shed: names().zip([idle, beside, suspect, member]).collect(),
        }
    }

    fn fragments(&self, name: &str) -> Vec<FragmentView> {
        let Some(setup) = self.links.overlay.placement(name, &self.inputs.directory) else {
            return Vec::new();
        };
        let waiting = setup
            .terms
            .iter()
            .filter(|term| term.sensors == 0)
            .map(|term| FragmentView { terms: vec![term.term.clone()], ..FragmentView::default() });
        let next_hops: BTreeMap<_, _> =
            self.links.overlay.nodes().into_iter().map(|node| (node.name, node.next_hop)).collect();
        let sent = setup.fragments.iter().map(|fragment| {
            let towards = Some(fragment.neighbour.clone());
            let terms = setup.terms.iter().filter(|term| fragment.terms.contains(&term.term));
            let mut sources = Vec::from_iter(terms.flat_map(|term| term.nodes.clone()));
            sources.retain(|node| next_hops.get(node) == Some(&towards));
            sources.sort();
            sources.dedup();
            let covered_by = fragment.covered_by.iter().map(|asker| match asker {
                Asker::Query(query) => format!("query `{query}`"),
                Asker::Neighbour(node) => format!("a query at or behind `{node}`"),
            });
            let (terms, runs_at) = (fragment.terms.clone(), Some(fragment.runs_at.clone()));
            FragmentView { terms, towards, runs_at, sources, covered_by: covered_by.collect() }
        });
        waiting.chain(sent).collect()
    }

    fn output_views(&self, name: &str) -> Vec<OutputView> {
        let views =
            self.outputs.status().into_iter().filter(|it| it.query == name).map(|it| OutputView {
                name: format!("{} {}", it.kind, it.target),
                on: it.on,
                failures: it.counts.failures,
                dropped: it.counts.dropped,
                problem: it.counts.problem,
            });
        views.collect()
    }
}

/// The work of `employed` beyond a baseline.
fn strategies(
    employed: &Employed,
    counts: Counts,
    (before, busy): (Counts, Duration),
) -> Option<StrategiesView> {
    let [similarity, join] = &employed.bindings[..] else { return None };
    Some(StrategiesView {
        similarity: similarity.to_string(),
        join: join.to_string(),
        digests: [similarity.digest(), join.digest()],
        counts: Counts {
            keyed: counts.keyed - before.keyed,
            probes: counts.probes - before.probes,
            pairs: counts.pairs - before.pairs,
            overflow: counts.overflow - before.overflow,
        },
        busy_s: employed.busy.saturating_sub(busy).as_secs_f64(),
        agreement: None,
    })
}
