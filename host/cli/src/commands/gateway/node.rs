//! `isotherm node`: the gateways of a site.

use isotherm_node::api::Request;

use super::Asking;
use crate::failure::Outcome;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// List the site's gateways, and the links to this one's neighbours
    List(Asking),
    /// List the changes that were left for gateways that were away, and how each has ended
    Pending {
        /// Cancel the change with this id
        #[arg(long, value_name = "ID")]
        cancel: Option<String>,
        #[command(flatten)]
        asking: Asking,
    },
    /// Forget a child that has gone for good, so that queries stop waiting for its sensors
    Forget {
        /// The child. Ask this of its uplink
        name: String,
        #[command(flatten)]
        asking: Asking,
    },
}

impl Command {
    pub(crate) fn run(self) -> Outcome {
        match self {
            Self::List(asking) => asking.ask(&Request::Site),
            Self::Pending { cancel, asking } => {
                asking.ask(&cancel.map_or(Request::Pending, |id| Request::CancelPending { id }))
            }
            Self::Forget { name, asking } => asking.ask(&Request::Forget { node: name }),
        }
    }
}
