//! Takes requests to several gateways. A change has to pass probation on one before the rest get it.

use std::thread::sleep;
use std::time::Duration;

use isotherm_bundles::{Bundle, Selector};
use isotherm_node::api::{BundleView, ProbationView, Problem, ProblemKind, Request, Verdict};
use serde_json::Value;

use super::Station;
use super::report::{Entry, Fate, Report};
use crate::commands::gateway::note;

const POLL_EVERY: Duration = Duration::from_millis(500);

/// A request, and the gateway that it is for.
pub(in super::super) struct Errand {
    pub(in super::super) station: Station,
    pub(in super::super) request: Request,
    /// What to call the text in the request, if the gateway finds a mistake there.
    pub(in super::super) source: String,
}

/// A change that a gateway has made.
struct Made {
    reply: Value,
    /// The probations with a greater id than this are the change's.
    after: u64,
}

/// With `lenient`, a gateway that lacks what the request names is passed over.
pub(in super::super) fn carry_out(mut errands: Vec<Errand>, lenient: bool) -> Report {
    let fates = match errands.iter().all(|errand| errand.request.is_read_only()) {
        true => errands.iter_mut().map(|errand| errand.look(lenient)).collect(),
        false => roll_out(&mut errands, lenient),
    };
    let entry = |(Errand { station, request, source }, fate)| Entry {
        node: station.name,
        request,
        source,
        fate,
    };
    Report(errands.into_iter().zip(fates).map(entry).collect())
}

fn roll_out(errands: &mut [Errand], lenient: bool) -> Vec<Fate> {
    let is_alone = errands.len() == 1;
    if !is_alone && let Some(first) = errands.iter_mut().position(Errand::tests_a_bundle) {
        errands[..=first].rotate_right(1);
    }
    let (mut fates, mut rest) = (Vec::new(), errands.iter_mut());
    let mut stopped = false;
    // One at a time, until one has had a probation or has failed.
    for errand in rest.by_ref() {
        let fate = match errand.change(lenient) {
            Ok(made) => errand.settle(made, !is_alone),
            Err(fate) => fate,
        };
        stopped = matches!(fate, Fate::Failed { .. } | Fate::Undone { .. });
        let is_proved = matches!(fate, Fate::Passed { .. });
        fates.push(fate);
        if stopped || is_proved {
            break;
        }
    }
    if stopped {
        fates.extend(rest.map(|_| Fate::Untouched));
        return fates;
    }
    // All the others serve their probations side by side.
    let changed = Vec::from_iter(rest.map(|errand| (errand.change(lenient), errand)));
    let settle = |(made, errand): (Result<Made, Fate>, &mut Errand)| match made {
        Ok(made) => errand.settle(made, true),
        Err(fate) => fate,
    };
    fates.extend(changed.into_iter().map(settle));
    fates
}

impl Errand {
    fn look(&mut self, lenient: bool) -> Fate {
        match self.station.call(&self.request) {
            Ok(reply) => Fate::Done { reply },
            Err(problem) if problem.kind == ProblemKind::Unavailable => Fate::Offline { problem },
            Err(problem) => refusal(problem, lenient),
        }
    }

    /// Whether it is about a bundle that the gateway is running. Only there can a probation fail.
    fn tests_a_bundle(&mut self) -> bool {
        let name = match &self.request {
            Request::Update { packed, .. } => {
                Bundle::unpack(&packed.0).ok().map(|bundle| bundle.manifest().name.clone())
            }
            Request::Start { bundle } => {
                bundle.parse::<Selector>().ok().map(|selector| selector.name().to_owned())
            }
            _ => None,
        };
        name.is_some_and(|name| {
            let bundles: Vec<BundleView> = self.station.view(&Request::Bundles).unwrap_or_default();
            bundles.iter().any(|it| it.listing.name == name && !it.users.is_empty())
        })
    }

    fn probations(&mut self) -> Result<Vec<ProbationView>, Problem> {
        self.station.view(&Request::Probations)
    }

    fn change(&mut self, lenient: bool) -> Result<Made, Fate> {
        let before = self.probations().map_err(|problem| match problem.kind {
            ProblemKind::Unavailable => Fate::Offline { problem },
            _ => Fate::Failed { problem },
        })?;
        let reply = self.station.call(&self.request).map_err(|it| refusal(it, lenient))?;
        Ok(Made { reply, after: before.last().map_or(0, |last| last.id) })
    }

    /// Finds out how a change has fared so far or, with `wait`, in the end.
    fn settle(&mut self, Made { reply, after }: Made, wait: bool) -> Fate {
        let mut announced = false;
        loop {
            let own = match self.probations() {
                Ok(all) => Vec::from_iter(all.into_iter().filter(|it| it.id > after)),
                Err(_) if !wait => return Fate::Done { reply },
                Err(problem) => {
                    let help = "the change was made, but how its probation ended is not known";
                    return Fate::Failed { problem: problem.with_help(help) };
                }
            };
            let has = |verdict| own.iter().find(|it| it.verdict == verdict);
            if let Some(failed) = has(Verdict::Undone).or(has(Verdict::Withdrawn)) {
                return Fate::Undone { problem: undone(failed) };
            }
            match has(Verdict::Running) {
                None if !own.is_empty() => return Fate::Passed { reply },
                Some(running) if wait => {
                    if !std::mem::replace(&mut announced, true) {
                        let (name, change) = (&self.station.name, &running.change);
                        note(&format!("{name}: waiting for {change} to pass its probation"));
                    }
                }
                _ => return Fate::Done { reply },
            }
            sleep(POLL_EVERY);
        }
    }
}

fn refusal(problem: Problem, lenient: bool) -> Fate {
    match problem.kind {
        ProblemKind::NotFound if lenient => Fate::Skipped { problem },
        _ => Fate::Failed { problem },
    }
}

fn undone(ProbationView { change, reason, .. }: &ProbationView) -> Problem {
    let message = match reason {
        Some(reason) => format!("{change} is undone, because {reason}"),
        None => format!("{change} was taken back or replaced during its probation"),
    };
    Problem::new(ProblemKind::Failed, message)
}
