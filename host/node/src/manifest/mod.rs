//! The node manifest.
