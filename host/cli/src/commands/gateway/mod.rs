//! The commands that run a gateway, or talk to a running one.

pub(crate) mod alarm;
mod apply;
pub(crate) mod backup;
pub(crate) mod bundle;
mod door;
mod follow;
pub(crate) mod history;
pub(crate) mod import;
pub(crate) mod node;
pub(crate) mod query;
pub(crate) mod record;
mod remote;
mod render;
pub(crate) mod run;
pub(crate) mod signals;
mod systemd;
mod target;

use std::io::{self, Write};

use isotherm_node::api::{ProbationView, Request};
use isotherm_node::remote::{Rollout, Route, Step};

pub(crate) use self::apply::Apply;
use self::remote::{Reach, Report};
pub(crate) use self::render::duration;
use self::target::Target;
pub(crate) use self::target::token_from_environment;
use crate::failure::{Failure, Outcome};
use crate::format::Format;

/// The flags of every command that makes one request and prints its reply.
#[derive(Clone, clap::Args)]
pub(crate) struct Asking {
    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    reach: Reach,
    #[arg(skip)]
    when_online: bool,
}

/// The flags of a command whose change can wait for its gateway.
#[derive(clap::Args)]
pub(crate) struct Changing {
    /// If a gateway is away, leave the change for when it is back; `node pending` shows how it ends
    #[arg(long)]
    when_online: bool,
    #[command(flatten)]
    asking: Asking,
}

impl Changing {
    fn asking(&self) -> Asking {
        Asking { when_online: self.when_online, ..self.asking.clone() }
    }
}

impl Asking {
    pub(crate) fn ask(&self, request: &Request) -> Outcome {
        self.ask_about("query", request)
    }

    /// `source` is what to call the text in `request`, if the gateway finds a mistake there.
    fn ask_about(&self, source: &str, request: &Request) -> Outcome {
        if self.reach.is_given() {
            let step = |(node, route)| Step { node, route, request: request.clone() };
            let routes = self.reach.routes(self.target.client()?)?;
            return self.roll_out(routes.into_iter().map(step).collect(), |_| source.to_owned());
        }
        let reply = self.target.client()?.call(request);
        let reply = reply.map_err(|problem| Failure::of_problem(source, problem))?;
        render::reply(request, reply, self.format)?.print()
    }

    /// The way to the one gateway that is meant, if there is one.
    fn only_route(&self) -> Option<Route> {
        let client = self.target.client().ok().filter(|_| !self.reach.is_several())?;
        match self.reach.is_given() {
            true => Some(self.reach.routes(client).ok()?.pop()?.1),
            false => Some(Route::Near(client.into())),
        }
    }

    /// `source` gives the name of the text that a gateway is sent.
    fn roll_out(&self, steps: Vec<Step>, source: impl Fn(&str) -> String) -> Outcome {
        let on_wait = &|node: &str, probation: &ProbationView| {
            note(&format!("{node}: waiting for {} to pass its probation", probation.change));
        };
        let rollout =
            Rollout { lenient: self.reach.is_all(), when_online: self.when_online, on_wait };
        let report = Report::new(rollout.run(steps), source);
        match self.reach.is_several() {
            true => report.print_by_node(self.format),
            false => report.print_plainly(self.format),
        }
    }
}

/// A line for the user. A closed standard error is no reason to fail.
pub(crate) fn note(text: &str) {
    writeln!(io::stderr(), "{}", crate::terminal::lines(text)).ok();
}
