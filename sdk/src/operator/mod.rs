//! Operators transform, drop or add to a sensor's readings before any query sees them.

#[doc(hidden)]
pub mod glue;

use std::rc::Rc;

use crate::{Error, Parameters, Time};

/// One quantity of one sensor. A manifest entry may have many, so key any state by this.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Series {
    /// The sensor's id. An operator may only pass on ids that it was given.
    pub sensor: Rc<str>,
    /// What is measured. An operator may make up new quantities.
    pub quantity: Rc<str>,
}

impl Series {
    /// The series of `quantity` from `sensor`.
    pub fn new(sensor: &str, quantity: &str) -> Self {
        Self { sensor: sensor.into(), quantity: quantity.into() }
    }
}

/// A reading on its way to the queries.
#[derive(Clone, Debug, PartialEq)]
pub struct Reading {
    /// Whose it is, and of what.
    pub series: Series,
    /// When it was measured. A late reading is older than those before it.
    pub time: Time,
    /// Finite, on the way in and on the way out.
    pub value: f64,
}

/// A step that the readings of one manifest entry go through.
///
/// If it keeps all its state in `self`, its `bundle.yaml` may say `shared: true`. Many entries then
/// run in one sandbox, which saves memory, and each still has a value of its own.
pub trait Operator: Sized + 'static {
    /// Makes the instance for one entry.
    fn start(parameters: &Parameters) -> Result<Self, Error>;

    /// Appends to `out` whatever should go on in place of `reading`.
    fn process(&mut self, reading: Reading, out: &mut Vec<Reading>);

    /// The only quantity to process, if there is one. The others go on untouched.
    fn quantity(&self) -> Option<&str> {
        None
    }

    /// When to call [`Self::wake`]. It is asked again after every batch and every waking.
    fn timer(&self) -> Option<Time> {
        None
    }

    /// The timer is due. Afterwards it must be later than `now`, or gone.
    fn wake(&mut self, _now: Time, _out: &mut Vec<Reading>) {}

    /// What has been learned, for the next version of this bundle.
    fn snapshot(&self) -> Vec<u8> {
        Vec::new()
    }

    /// Takes over what an earlier version learned. On an error, leave `self` as it was.
    fn restore(&mut self, _snapshot: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

/// Makes an [`Operator`] this crate's bundle.
#[macro_export]
macro_rules! export_operator {
    ($operator:ty) => {
        const _: () = {
            type Bundle = $crate::operator::glue::Glue<$operator>;
            const _: Option<Bundle> = None;
            #[cfg(target_arch = "wasm32")]
    $crate::operator::glue::export!(Bundle with_types_in $crate::operator::glue);
        };
    };
}
