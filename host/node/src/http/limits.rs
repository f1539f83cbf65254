//! How much of a gateway its HTTP clients can hold, and for how long.

use std::time::Duration;

#[derive(Clone, Copy, Debug)]
pub(super) struct Limits {
    pub(super) connections: usize,
    /// Fewer than the connections, so that followers cannot keep requests out.
    pub(super) streams: usize,
    /// The bytes in large answers that their clients have yet to take.
    pub(super) unsent: u32,
    /// Requests that read the past, each on a thread of its own.
    pub(super) scans: usize,
    /// How long another waits for one of those to end.
    pub(super) queue: Duration,
    /// For a request's headers, which makes it also the life of an idle connection.
    pub(super) head: Duration,
    /// For a client that neither sends the body it promised nor takes its answer.
    pub(super) stall: Duration,
    /// From the headers to the answer. It allows for a Pi compiling a large bundle.
    pub(super) answer: Duration,
    /// The longest that a stream says nothing.
    pub(super) quiet: Duration,
}

impl Limits {
    pub(super) const HEAD_BYTES: usize = 64 << 10;
    /// An answer of up to this size is always given.
    pub(super) const SMALL_ANSWER: usize = 256 << 10;
    pub(super) const JSON_BYTES: usize = 1 << 20;
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            connections: 128,
            streams: 32,
            unsent: 32 << 20,
            scans: 4,
            queue: Duration::from_secs(5),
            head: Duration::from_secs(10),
            stall: Duration::from_secs(30),
            answer: Duration::from_secs(300),
            quiet: Duration::from_secs(5),
        }
    }
}
