//! Pulls every reading of the site, for as long as someone records them.

use crate::overlay::Overlay;
use crate::query::{Query, Subscription, Term};
use crate::{Directory, Time};

/// A subscription to each quantity.
pub(super) struct Recording {
    since: Time,
    /// How many of the directory's quantities it has subscribed to.
    quantities: usize,
}

/// No query's name has a space.
fn name(quantity: usize) -> String {
    format!("record {quantity}")
}

impl Recording {
    pub(super) fn new(since: Time) -> Self {
        Self { since, quantities: 0 }
    }

    /// Subscribes to the quantities that are new.
    pub(super) fn follow(&mut self, directory: &Directory, overlay: &mut Overlay) {
        for (index, quantity) in directory.quantities().enumerate().skip(self.quantities) {
            let term = Term {
                quantity: quantity.to_owned(),
                alias: None,
                place: 0..0,
                conditions: Vec::new(),
            };
            let query = Query::Subscription(Subscription {
                with: Vec::new(),
                terms: vec![term],
                window: None,
            });
            overlay.subscribe(&name(index), &query, self.since);
            self.quantities += 1;
        }
    }

    pub(super) fn end(self, overlay: &mut Overlay) {
        (0..self.quantities).for_each(|index| overlay.unsubscribe(&name(index)));
    }
}
