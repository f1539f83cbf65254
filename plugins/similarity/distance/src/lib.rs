//! Readings are similar when their values are close.
