//! `isotherm alarm` and `isotherm output`: what is raised, and who is told.

use isotherm_core::Span;
use isotherm_node::api::Request;

use super::Asking;
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List what is raised, unknown or silenced
    List(Asking),
    /// Acknowledge raised rows, which ends their repeats and their escalation
    Ack {
        /// The query's name
        name: String,
        /// The rows' keys, as `alarm list` shows them [default: every raised row]
        #[arg(value_name = "KEY")]
        keys: Vec<String>,
        #[command(flatten)]
        noting: Noting,
    },
    /// Mute webhooks for a time; pins and MQTT outputs go on
    Silence {
        #[command(flatten)]
        scope: Scope,
        /// For how long, such as 2h
        #[arg(long = "for", value_name = "DURATION")]
        length: Span,
        #[command(flatten)]
        noting: Noting,
    },
    /// End silences: those with this name and condition, or all
    Unsilence {
        #[command(flatten)]
        scope: Scope,
        #[command(flatten)]
        noting: Noting,
    },
    /// Print past acknowledgements and silences, from the archive
    Log(super::history::actions::Args),
}

#[derive(clap::Args)]
pub(crate) struct Scope {
    /// The query's name [default: every query]
    name: Option<String>,
    /// Only for these sensors, as in "tag.rack = 'r4'"
    #[arg(long = "where", value_name = "CONDITION")]
    condition: Option<String>,
}

#[derive(clap::Args)]
pub(crate) struct Noting {
    /// Who does this, or why; it is kept in the archive
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    note: Option<String>,
    #[command(flatten)]
    asking: Asking,
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::List(asking) => asking.ask(&Request::Alarms),
            Self::Ack { name, keys, noting: Noting { note, asking } } => {
                asking.ask(&Request::Acknowledge { name, keys, note })
            }
            Self::Silence {
                scope: Scope { name, condition },
                length,
                noting: Noting { note, asking },
            } => asking.ask_about("--where", &Request::Silence { name, condition, length, note }),
            Self::Unsilence {
                scope: Scope { name, condition },
                noting: Noting { note, asking },
            } => asking.ask(&Request::Unsilence { name, condition, note }),
            Self::Log(args) => args.run(),
        }
    }
}

#[derive(clap::Subcommand)]
pub(crate) enum OutputCommand {
    /// Send a sample through a query's webhooks, and show their answers
    Test {
        /// The query's name
        name: String,
        #[command(flatten)]
        asking: Asking,
    },
}

impl OutputCommand {
    pub(crate) fn run(self) -> Outcome {
        let Self::Test { name, asking } = self;
        asking.ask(&Request::TestOutputs { name })
    }
}
