//! A table by sensor, for what only some sensors have. In a large field most never pass `WHERE`.

use std::num::NonZeroU32;
use std::ops::{Index, IndexMut};

use crate::SensorId;
use crate::directory::slot;

/// A sensor without a value takes four bytes.
#[derive(Debug, Default)]
pub(super) struct Sparse<T> {
    /// By sensor, counted from 1.
    places: Vec<Option<NonZeroU32>>,
    values: Vec<T>,
}

impl<T: Default> Sparse<T> {
    #[inline]
    fn place(&self, sensor: SensorId) -> Option<usize> {
        Some((*self.places.get(sensor.index())?)?.get() as usize - 1)
    }

    #[inline]
    pub(super) fn get(&self, sensor: SensorId) -> Option<&T> {
        Some(&self.values[self.place(sensor)?])
    }
}

impl<T: Default> Index<SensorId> for Sparse<T> {
    type Output = T;
    fn index(&self, sensor: SensorId) -> &T {
        self.get(sensor).expect("it has been written to")
    }
}

/// Gives a sensor the default, if it has no value yet.
impl<T: Default> IndexMut<SensorId> for Sparse<T> {
    #[inline]
    fn index_mut(&mut self, sensor: SensorId) -> &mut T {
        let place = self.place(sensor).unwrap_or_else(|| {
            self.values.push(T::default());
            *slot(&mut self.places, sensor) = NonZeroU32::new(self.values.len() as u32);
            self.values.len() - 1
        });
        &mut self.values[place]
    }
}
