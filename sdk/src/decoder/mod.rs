//! Decoders turn MQTT messages into JSON records, which a sensor's `fields` then read.

#[doc(hidden)]
pub mod glue;

use crate::{Error, Parameters};

/// Reads the messages of one topic filter of one manifest entry.
pub trait Decoder: Sized + 'static {
    /// Makes the instance for one entry.
    fn start(parameters: &Parameters) -> Result<Self, Error>;

    /// Gives JSON: a record, or a list of them, which may be empty. An error rejects this message
    /// alone, and is counted and shown to the user.
    fn decode(&mut self, topic: &str, payload: &[u8]) -> Result<String, Error>;

    /// What has been learned, for the next version of this bundle.
    fn snapshot(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes over what an earlier version learned. On an error, leave `self` as it was.
    fn restore(&mut self, _snapshot: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

/// Makes a [`Decoder`] this crate's bundle.
#[macro_export]
macro_rules! export_decoder {
    ($decoder:ty) => {
        const _: () = {
            type Bundle = $crate::decoder::glue::Glue<$decoder>;
            const _: Option<Bundle> = None;
            #[cfg(target_arch = "wasm32")]
    $crate::decoder::glue::export!(Bundle with_types_in $crate::decoder::glue);
        };
    };
}
