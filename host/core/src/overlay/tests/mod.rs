//! The real protocol over a virtual network, in virtual time.

mod churn;
mod faults;
mod links;
mod network;
mod routing;
mod station;
