//! Seeded randomness, since a bundle has no other kind and a replay must be repeatable.

/// A 64-bit linear congruential generator, of which only the well-mixed upper half is used.
pub(crate) struct Dice(pub(crate) u64);

impl Dice {
    fn roll(&mut self) -> u64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        self.0 >> 32
    }

    /// A number below `bound`, or 0 if there is none.
    pub(crate) fn below(&mut self, bound: usize) -> usize {
        ((self.roll() * bound as u64) >> 32) as usize
    }

    /// True with this probability.
    pub(crate) fn chance(&mut self, probability: f32) -> bool {
        (self.roll() as f64) < f64::from(probability) * (1_u64 << 32) as f64
    }
}
