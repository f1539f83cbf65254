//! Write Isotherm bundles in Rust: joins, similarities, operators, decoders and drivers.
//!
//! A bundle is one type that implements one trait, and one line that exports it. The traits are
//! plain Rust, so `cargo test` runs them natively; only a build for `wasm32-unknown-unknown` holds
//! any glue.
//!
//! ```
//! use std::time::Duration;
//!
//! use isotherm_sdk::similarity::{Key, Reading, Similarity};
//! use isotherm_sdk::{Error, Parameters, Pass};
//!
//! /// Readings are alike when they round to the same number.
//! struct Rounded;
//!
//! impl Similarity for Rounded {
//!     fn start(_: &Parameters, _window: Duration) -> Result<Self, Error> {
//!         Ok(Self)
//!     }
//!
//!     fn measure(&mut self, reading: Reading, _: Pass) -> Option<Key> {
//!         Some(Key::exactly(reading.value.round()))
//!     }
//! }
//!
//! isotherm_sdk::export_similarity!(Rounded);
//! ```

mod abi;
pub mod decoder;
pub mod driver;
mod error;
mod instance;
pub mod join;
pub mod log;
pub mod operator;
mod parameters;
mod sensor;
pub mod similarity;
mod time;

pub use abi::types::Pass;
pub use error::Error;
pub use parameters::{Parameters, Value};
pub use sensor::{Point, SensorId};
pub use time::Time;
