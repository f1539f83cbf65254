//! A gateway's readings and results on disk.
//!
//! A commit appends to a *journal*, in order of arrival. A thread of the archive's own seals each
//! full journal into immutable *segments*, which hold compressed blocks of one sensor or query.
//! It merges small segments, and evicts the oldest. A sealed journal stays for as long as windows
//! may have to be rebuilt from it, and is the only place that holds other gateways' readings.
//!
//! Journals and imports are numbered as they are written, and a segment is named for the numbers
//! that it covers. That order, and never a date, decides which of two repeats stays, what is
//! evicted, and what a [`Cursor`] gives next. The archive reads no clock.

mod archive;
mod columns;
mod cursor;
mod damage;
mod error;
mod files;
mod folder;
mod frame;
mod import;
mod index;
mod journal;
mod keeper;
mod limits;
mod pending;
mod reader;
mod recall;
mod record;
mod results;
mod scan;
mod segment;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod thin;

pub use archive::{Archive, Status};
pub use cursor::{Cursor, Delivery};
pub use damage::Damage;
pub use error::Error;
pub use files::Files;
pub use import::{Import, Imported};
pub use journal::{Commit, Mark};
pub use limits::Limits;
pub use reader::Reader;
pub use recall::Recall;
pub use results::{Line, LineKind, Results};
pub use scan::{Scan, Selection};
pub use thin::{Bucket, MAX_POINTS, Thinning};
