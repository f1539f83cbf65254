//! Reads text files, and writes files that outlast a power cut.

pub mod durable;
mod text;
pub mod yaml;

pub use text::{TextReader, read_text};
