//! What stands raised, who has acknowledged it, and what is silenced.
//!
//! A [`Board`] gives every query with a state the shape of an alarm, so outputs know only one form.

pub(crate) mod actions;
mod board;
mod silences;
mod subject;

pub(crate) use self::board::{Board, Cause, Change, Raised};
pub(crate) use self::silences::{Muting, Silences};
pub(crate) use self::subject::Subject;
