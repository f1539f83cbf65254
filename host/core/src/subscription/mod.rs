//! Subscriptions: every reading that takes part in a match, once.
