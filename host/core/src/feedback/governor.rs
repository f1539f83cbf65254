//! Works out, from how the engine is coping, what share of its readings a query can have.

use crate::Span;

/// The share changes no more often than this, so that one slow batch proves nothing.
const INTERVAL: Span = Span::from_millis(250);

/// Shedding begins when readings wait this long. A busy engine that keeps up sheds nothing.
const PATIENCE: Span = Span::from_millis(500);

/// The part of its time that the engine should work; the rest keeps the node manageable.
const TARGET: f64 = 0.8;

/// A backlog should be worked off in about this time.
const CATCH_UP: Span = Span::from_secs(2);

/// A query that takes less of the engine's time than this is not what overloads it.
const NEGLIGIBLE: f64 = 0.02;

const LEAST_SHARE: f64 = 0.001;

/// How the engine has fared since it last said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Load {
    /// The wall time that has passed.
    pub elapsed: Span,
    /// How much of that the engine worked, on anything.
    pub busy: Span,
    /// How much of that went on this query.
    pub spent: Span,
    /// How long the latest batch waited for the engine.
    pub behind: Span,
}

/// Sets one query's share of its readings.
#[derive(Debug)]
pub struct Governor {
    share: f64,
    load: Load,
}

impl Default for Governor {
    fn default() -> Self {
        Self { share: 1.0, load: Load::default() }
    }
}

impl Governor {
    /// Takes the latest load, as often as the caller likes, and gives the share to keep.
    pub fn observe(&mut self, load: Load) -> f64 {
        self.load = Load {
            elapsed: self.load.elapsed + load.elapsed,
            busy: self.load.busy + load.busy,
            spent: self.load.spent + load.spent,
            behind: load.behind,
        };
        if self.load.elapsed >= INTERVAL {
            let load = std::mem::take(&mut self.load);
            if self.share < 1.0 || load.behind >= PATIENCE {
                self.share = (self.share * correction(load)).clamp(LEAST_SHARE, 1.0);
            }
        }
        self.share
    }
}

fn correction(Load { elapsed, busy, spent, behind }: Load) -> f64 {
    const MOST: f64 = 1.25;
    let part = |span: Span| span.secs_f64() / elapsed.secs_f64();
    if part(spent) < NEGLIGIBLE {
        return MOST;
    }
    let room = (TARGET - behind.secs_f64() / CATCH_UP.secs_f64()).max(TARGET / 4.0);
    // A join's work grows with the square of its readings.
    (room / part(busy.max(spent))).sqrt().min(MOST)
}
