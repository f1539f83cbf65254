//! Running summaries, alarms and `WITH`.
//!
//! `queue -> intake -> a member's tracks -> judge -> lines`. Readings are put in order of time and
//! folded into panes, one sensor at a time. At a tick, the rows whose sensors have changed or whose
//! timer is due merge those panes and work out their expressions. Other ticks are skipped.

mod alarm;
mod calendar;
mod expected;
mod intake;
mod judge;
mod line;
mod member;
mod neighbours;
mod piece;
mod queue;
mod rows;
mod saved;
mod scope;
mod state;
mod steps;
mod summariser;
mod table;
#[cfg(test)]
mod tests;
mod ticks;
mod track;
mod with;

pub use alarm::Tally;
pub use line::{AlarmEvent, Cell, Heading, Key, Line};
pub use piece::Piece;
pub use saved::{RowStatus, Saved};
pub use summariser::Summariser;
pub use table::Limits;
pub use with::With;
