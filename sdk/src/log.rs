//! Lines for the people who run the bundle. The host keeps the latest, and shows them with a fault.
//!
//! In a native test they go to standard error.

use crate::abi::log::{self, Level};

/// Detail that helps the bundle's author.
pub fn debug(message: &str) {
    write(Level::Debug, message);
}

/// Something ordinary that is worth knowing.
pub fn info(message: &str) {
    write(Level::Info, message);
}

/// Something wrong that the bundle got past.
pub fn warn(message: &str) {
    write(Level::Warn, message);
}

/// Something wrong that it did not.
pub fn error(message: &str) {
    write(Level::Error, message);
}

fn write(level: Level, message: &str) {
    if cfg!(target_arch = "wasm32") {
        log::write(level, message);
    } else {
        eprintln!("{level:?}: {message}");
    }
}
