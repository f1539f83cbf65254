//! All readings are similar, so that `WHERE` and `RADIUS` alone decide what belongs together.

use std::time::Duration;

use isotherm_sdk::similarity::{Key, Reading, Similarity};
use isotherm_sdk::{Error, Parameters, Pass};

struct Any;

impl Similarity for Any {
    fn start(_: &Parameters, _window: Duration) -> Result<Self, Error> {
        Ok(Self)
    }

    fn measure(&mut self, _: Reading, _: Pass) -> Option<Key> {
        Some(Key::exactly(0.0))
    }

    fn single_keys(&self) -> bool {
        true
    }
}

isotherm_sdk::export_similarity!(Any);
