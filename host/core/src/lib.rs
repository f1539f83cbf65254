//! Readings, queries, joins and the overlay protocol, with no I/O and no clock.
//!
//! Readings and the time go in, rows come out, and bundles are traits. The daemon, replay and the
//! simulators all drive the one [`engine`].

mod build;
mod directory;
pub mod engine;
mod execution;
pub mod feedback;
mod intake;
pub mod join;
pub mod overlay;
mod position;
pub mod query;
mod reading;
pub mod row;
mod series;
pub mod service;
mod step;
pub mod subscription;
pub mod summary;
pub mod text;
mod time;

pub use build::{Build, Digest, DigestError};
pub use directory::{Directory, DirectoryError, Positions, QuantityId, Sensor, SensorId};
pub use execution::{Execution, Losses};
pub use position::Position;
pub use reading::{Arrival, Reading};
pub use step::{Stage, Step};
pub use time::{Span, SpanError, Time, TimeError};
