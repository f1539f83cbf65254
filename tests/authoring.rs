//! The bundle author's path.
