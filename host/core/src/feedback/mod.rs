//! Lets phenomena steer which readings are taken, and which are kept under overload.
//!
//! ```text
//! readings, rows -> Ranking -> scan notes -> Demands -> Pace -> a driver's period, or the Gate
//!                      |                        '-> Lease -> the next gateway's Demands
//!                      '-> Shedder <- share <- Governor <- Load
//! ```
//!
//! Each adaptive query has a [`Ranking`], a [`Shedder`] and a [`Governor`]. Each gateway has one
//! [`Demands`] and one [`Gate`].

mod demands;
mod governor;
mod lease;
mod neighbours;
mod pace;
mod ranking;
mod shedder;
#[cfg(test)]
mod tests;

pub use demands::{Demands, Reader};
pub use governor::{Governor, Load};
pub use lease::{Lease, LeaseError};
pub use pace::{Gate, Pace, Periods};
pub use ranking::{Rank, Ranking, ScanNote};
pub use shedder::{Shed, Shedder};

use crate::SensorId;
use crate::directory::slot;

/// A number from 0 to 1, well spread over sensors, so that thinned ones do not all report at once.
fn stagger(sensor: SensorId) -> f64 {
    const GOLDEN_RATIO: f64 = 1.618_033_988_749_895;
    (f64::from(sensor.0) * GOLDEN_RATIO).fract()
}
