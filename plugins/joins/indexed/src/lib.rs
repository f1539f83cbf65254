//! The exact join.
