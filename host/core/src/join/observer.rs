//! How the changes in a join's state are passed on.

use super::window::{Entry, Window};
use crate::row::Sign;
use crate::{SensorId, Time};

/// Hears of what changes in a join's state.
pub(super) trait Observer {
    /// A pair query's pair formed or ended.
    fn pair(&mut self, _time: Time, _sign: Sign, _a: &Entry, _b: &Entry) {}

    /// A phenomenon query's edge formed or ended.
    fn edge(&mut self, _sign: Sign, _a: SensorId, _b: SensorId) {}

    /// Nothing more will happen at `instant`.
    fn close(&mut self, _instant: Time, _window: &Window) {}
}

/// For a strategy that is not in charge yet.
pub(super) struct NoObserver;

impl Observer for NoObserver {}
