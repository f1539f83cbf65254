//! Takes requests to several gateways. A change has to pass probation on one before the rest get it.

use std::thread::sleep;
use std::time::Duration;

use isotherm_bundles::{Bundle, Selector};
use serde::Serialize;
use serde_json::Value;

use super::{Route, Standing};
use crate::api::{BundleView, ProbationView, Problem, ProblemKind, Request};

const POLL_EVERY: Duration = Duration::from_millis(500);

type OnWait<'a> = &'a dyn Fn(&str, &ProbationView);

/// How requests are taken to their gateways.
pub struct Rollout<'a> {
    /// Whether a gateway that lacks what its request names is passed over.
    pub lenient: bool,
    /// Whether a change is left for a gateway that cannot be reached.
    pub when_online: bool,
    /// Is told of each gateway and probation that is waited for.
    pub on_wait: OnWait<'a>,
}

/// A request, and the gateway that it is for.
pub struct Step {
    /// The gateway's name.
    pub node: String,
    /// The way to it.
    pub route: Route,
    /// What it is asked.
    pub request: Request,
}

/// What became of a [`Step`].
#[derive(Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
#[expect(missing_docs, reason = "the variants say it all")]
pub enum Fate {
    /// It was answered.
    Done { reply: Value },
    /// Done, and past its probation.
    Passed { reply: Value },
    /// The gateway lacks what the request names.
    Skipped { problem: Problem },
    /// It could not be reached, and nothing was sent.
    Offline { problem: Problem },
    /// It could not be reached, and the change waits for it.
    Left { reply: Value },
    /// The gateway refused, or was lost midway.
    Failed { problem: Problem },
    /// The change was made, and did not last.
    Undone { problem: Problem },
    /// The roll-out stopped before it.
    Untouched,
}

/// A change that a gateway has made.
struct Made {
    reply: Value,
    /// The probations with a greater id than this are the change's.
    after: u64,
}

impl Rollout<'_> {
    /// Gives each step with its fate, in the order in which they were taken.
    pub fn run(&self, mut steps: Vec<Step>) -> Vec<(Step, Fate)> {
        let mut fates = match steps.iter().all(|step| step.request.is_read_only()) {
            true => steps.iter_mut().map(|step| step.look(self.lenient)).collect(),
            false => self.change(&mut steps),
        };
        // What has failed on one gateway is not left for another.
        let has_failed =
            fates.iter().any(|it| matches!(it, Fate::Failed { .. } | Fate::Undone { .. }));
        for (step, fate) in steps.iter().zip(&mut fates).filter(|_| self.when_online && !has_failed)
        {
            if let (Route::Far(remote), Fate::Offline { .. }) = (&step.route, &fate) {
                let left = remote.leave(&step.request);
                *fate = left
                    .map_or_else(|problem| Fate::Failed { problem }, |reply| Fate::Left { reply });
            }
        }
        steps.into_iter().zip(fates).collect()
    }

    fn change(&self, steps: &mut [Step]) -> Vec<Fate> {
        let wait = (steps.len() > 1).then_some(self.on_wait);
        if wait.is_some()
            && let Some(first) = steps.iter_mut().position(Step::tests_a_bundle)
        {
            steps[..=first].rotate_right(1);
        }
        let settle = |(made, step): (Result<Made, Fate>, &mut Step)| match made {
            Ok(made) => step.settle(made, wait),
            Err(fate) => fate,
        };
        let mut fates = Vec::new();
        let mut rest = steps.iter_mut();
        // One at a time, until one has had a probation or has failed.
        while let Some(step) = rest.next() {
            fates.push(settle((step.change(self), step)));
            match fates.last() {
                Some(Fate::Failed { .. } | Fate::Undone { .. }) => {
                    fates.extend(rest.by_ref().map(|_| Fate::Untouched));
                }
                Some(Fate::Passed { .. }) => break,
                _ => {}
            }
        }
        // All the others serve their probations side by side.
        let changed = Vec::from_iter(rest.map(|step| (step.change(self), step)));
        fates.extend(changed.into_iter().map(settle));
        fates
    }
}

impl Step {
    fn look(&mut self, lenient: bool) -> Fate {
        match self.route.call(&self.request) {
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
            let bundles: Vec<BundleView> = self.route.view(&Request::Bundles).unwrap_or_default();
            bundles.iter().any(|it| it.listing.name == name && !it.users.is_empty())
        })
    }

    fn change(&mut self, &Rollout { lenient, when_online, .. }: &Rollout) -> Result<Made, Fate> {
        if let (Route::Far(remote), true) = (&self.route, when_online)
            && remote.is_awaited().map_err(|problem| Fate::Failed { problem })?
        {
            let problem = Problem::new(ProblemKind::Unavailable, "an earlier change waits for it");
            return Err(Fate::Offline { problem });
        }
        let after = self.route.last_probation().map_err(|problem| match problem.kind {
            ProblemKind::Unavailable => Fate::Offline { problem },
            _ => Fate::Failed { problem },
        })?;
        let reply = self.route.call(&self.request).map_err(|it| refusal(it, lenient))?;
        Ok(Made { reply, after })
    }

    /// Finds out how a change has fared so far or, with `wait`, in the end.
    fn settle(&mut self, Made { reply, after }: Made, wait: Option<OnWait>) -> Fate {
        let mut announced = false;
        loop {
            match (self.route.standing(after), wait) {
                (Ok(Standing::Undone(problem)), _) => return Fate::Undone { problem },
                (Ok(Standing::Passed), _) => return Fate::Passed { reply },
                (Ok(Standing::Running(probation)), Some(on_wait)) => {
                    if !std::mem::replace(&mut announced, true) {
                        on_wait(&self.node, &probation);
                    }
                }
                (Err(problem), Some(_)) => {
                    let help = "the change was made, but how its probation ended is not known";
                    return Fate::Failed { problem: problem.with_help(help) };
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
