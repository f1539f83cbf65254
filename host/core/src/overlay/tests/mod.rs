//! The real protocol over a virtual network, in virtual time.

mod churn;
mod faults;
mod links;
pub(crate) mod network;
mod routing;
mod station;
mod thin_links;
