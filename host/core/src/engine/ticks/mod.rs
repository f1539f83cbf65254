//! What queries with ticks need of a gateway: readings from before their start, word of how far
//! other gateways have delivered, and those gateways' help.
//!
//! A summary, an alarm or a query with `WITH` has a [`Ticker`]. Its `spread` says what it takes of
//! each other gateway that has its sensors. Either their readings are pulled, and `peers` asks how
//! far those are complete; or that gateway runs its share of the query, in `hosted`.
//!
//! A host stores nothing. After an outage or a restart at either end, the asker opens the share
//! again from where it had got to, and the host works that out anew from its own readings.

mod beginning;
mod hosted;
mod membership;
mod peers;
mod progress;
mod site;
mod spread;
mod supply;
mod ticker;
mod wire;

use jiff::tz::TimeZone;

pub(super) use self::beginning::{Beginning, TickRecord};
pub(super) use self::hosted::Hosted;
pub(super) use self::progress::Stride;
pub(super) use self::site::Ticks;
pub use self::spread::{Spread, Work};
pub use self::supply::WarmUp;
pub use self::ticker::Ticker;
pub(super) use self::wire::Note;
use crate::Span;
use crate::summary::Limits;

/// What a gateway's queries with ticks go by.
#[derive(Clone, Debug)]
pub struct TickSettings {
    /// The zone of a query that names none.
    pub zone: TimeZone,
    /// How long a tick waits for the gateway's own readings that are on their way. Longer loses
    /// fewer of them at the end of a period, and delays every row and event.
    pub grace: Span,
    /// How much each query may hold.
    pub limits: Limits,
    /// The most shares that it runs for other gateways. Past it, they pull its readings.
    pub max_shares: usize,
    /// Whether the caller answers each [`WarmUp`].
    pub has_archive: bool,
    /// Whether the readings are a recording's. Then no sensor is expected to report.
    pub is_recording: bool,
}

impl TickSettings {
    /// For a running gateway.
    pub fn live(zone: TimeZone) -> Self {
        let (grace, limits) = (Span::from_millis(500), Limits::default());
        Self { zone, grace, limits, max_shares: 4000, has_archive: false, is_recording: false }
    }

    /// For a recording, whose readings all come on time.
    pub fn recorded(zone: TimeZone) -> Self {
        let (grace, limits) = (Span::ZERO, Limits::for_recording());
        Self { grace, limits, is_recording: true, ..Self::live(zone) }
    }
}
