//! The commands that run a gateway, or talk to a running one.

mod apply;
pub(crate) mod bundle;
mod follow;
pub(crate) mod query;
pub(crate) mod record;
mod render;
pub(crate) mod run;
pub(crate) mod signals;
mod systemd;
mod target;

use std::io::{self, Write};

use isotherm_node::api::Request;

pub(crate) use self::apply::Apply;
use self::render::Format;
use self::target::Target;
pub(crate) use self::target::token_from_environment;
use crate::failure::{Failure, Outcome};

/// The flags of every command that makes one request and prints its reply.
#[derive(clap::Args)]
pub(crate) struct Asking {
    /// How to print the answer
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    target: Target,
}

impl Asking {
    pub(crate) fn ask(&self, request: &Request) -> Outcome {
        self.ask_about("query", request)
    }

    /// `source` is what to call the text in `request`, if the gateway finds a mistake there.
    fn ask_about(&self, source: &str, request: &Request) -> Outcome {
        let reply = self.target.client()?.call(request);
        let reply = reply.map_err(|problem| Failure::of_problem(source, problem))?;
        let shown = render::reply(request, reply, self.format)?;
        let printed = io::stdout().write_all(shown.result.as_bytes());
        shown.notes.iter().for_each(|text| note(text));
        Ok(printed?)
    }
}

/// A line for the user. A closed standard error is no reason to fail.
pub(crate) fn note(text: &str) {
    writeln!(io::stderr(), "{}", crate::terminal::lines(text)).ok();
}
