//! A simulated field of thermometers with drifting hot spots, and the scoring of what queries
//! find there.

mod comparison;
mod score;
mod sensors;
mod spots;
mod world;

pub use comparison::{Comparison, EntryError, Outcome, Sampling};
pub use score::{Score, Scorer};
pub use sensors::Field;
pub use spots::{HotSpots, Spot};
pub use world::World;
