//! The forms that a text may take.

/// What a text is meant to be, which decides the clauses that it may have.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    Subscription,
    Pairs,
    Phenomena,
    Swap,
}

impl Form {
    /// The first word of each clause of this form.
    pub(super) fn clauses(self) -> &'static [&'static str] {
        match self {
            Self::Subscription => &["WINDOW"],
            Self::Pairs => &["WINDOW", "RADIUS", "SIMILARITY", "STRATEGY"],
            Self::Phenomena => {
                &["WINDOW", "RADIUS", "SIMILARITY", "STRATEGY", "STRENGTH", "MIN", "SAMPLING"]
            }
            Self::Swap => &["SIMILARITY", "STRATEGY"],
        }
    }

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Subscription => "a subscription",
            Self::Pairs => "a similarity join",
            Self::Phenomena => "a phenomenon query",
            Self::Swap => "a swap",
        }
    }
}
