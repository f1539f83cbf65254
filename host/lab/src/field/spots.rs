//! Hot spots that come, drift and go on a square field.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use fastrand::Rng;
use isotherm_core::Span;

use super::World;

/// The share of the field that is hot, on average.
const COVER: f64 = 0.1;
/// Radii, as multiples of their mean.
const SIZES: Range<f64> = 0.7..1.3;
/// In mean radii a second.
const SPEEDS: Range<f64> = 0.004..0.02;
/// In °C a second.
const WARMING: Range<f64> = -0.05..0.05;

/// A disc of one temperature, at one instant.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize)]
pub struct Spot {
    /// Of its centre, in metres.
    pub x: f64,
    /// Of its centre, in metres.
    pub y: f64,
    /// In metres.
    pub radius: f64,
    /// In °C.
    pub temperature: f64,
}

/// One spot from birth to death, between which it changes steadily.
#[derive(Clone, Debug)]
struct Life {
    /// In seconds since the field began.
    span: Range<f64>,
    first: Spot,
    last: Spot,
}

impl Life {
    fn draw(born: f64, (side, radius): (f64, f64), world: &World, rng: &mut Rng) -> Self {
        let secs = uniform(rng, world.lives.clone());
        let inland = radius..side - radius;
        let first = Spot {
            x: uniform(rng, inland.clone()),
            y: uniform(rng, inland.clone()),
            radius: radius * uniform(rng, SIZES),
            temperature: uniform(rng, world.temperatures.clone()),
        };
        let (heading, way) = (uniform(rng, 0.0..TAU), radius * secs * uniform(rng, SPEEDS));
        let warmed = first.temperature + secs * uniform(rng, WARMING);
        let last = Spot {
            x: (first.x + way * heading.cos()).clamp(inland.start, inland.end),
            y: (first.y + way * heading.sin()).clamp(inland.start, inland.end),
            radius: radius * uniform(rng, SIZES),
            temperature: warmed.clamp(world.temperatures.start, world.temperatures.end),
        };
        Self { span: born..born + secs, first, last }
    }

    fn at(&self, now: f64) -> Spot {
        let Self { span, first, last } = self;
        let age = (now - span.start) / (span.end - span.start);
        let between = |from: f64, to: f64| from + (to - from) * age;
        Spot {
            x: between(first.x, last.x),
            y: between(first.y, last.y),
            radius: between(first.radius, last.radius),
            temperature: between(first.temperature, last.temperature),
        }
    }
}

/// The true temperature of a field, for as long as anyone asks.
///
/// Hot spots drift in place, size and temperature. When one dies another is born.
#[derive(Clone, Debug)]
pub struct HotSpots {
    world: &'static World,
    side: f64,
    radius: f64,
    now: f64,
    /// Each succession of spots has its own generator, so the steps of time make no difference.
    lives: Vec<(Life, Rng)>,
}

impl HotSpots {
    /// A field from 0 to `side` metres in `x` and `y`, with `count` spots at a time.
    ///
    /// # Panics
    /// If `side` is negative or not finite.
    pub fn new(world: &'static World, side: f64, count: usize, seed: u64) -> Self {
        assert!(side.is_finite() && side >= 0.0, "a field cannot be {side} m wide");
        let radius = side * (COVER / count.max(1) as f64 / PI).sqrt();
        let mut rng = Rng::with_seed(seed);
        let begin = |_| {
            let mut rng = Rng::with_seed(rng.u64(..));
            // Begun well before the start, so that the spots are of all ages by then.
            (Life::draw(-2.0 * world.lives.end, (side, radius), world, &mut rng), rng)
        };
        let mut spots =
            Self { world, side, radius, now: 0.0, lives: (0..count).map(begin).collect() };
        spots.advance(Span::ZERO);
        spots
    }

    /// Moves on to `elapsed` after the start. Time does not go back.
    pub fn advance(&mut self, elapsed: Span) {
        self.now = self.now.max(elapsed.secs_f64());
        for (life, rng) in &mut self.lives {
            while life.span.end <= self.now {
                *life = Life::draw(life.span.end, (self.side, self.radius), self.world, rng);
            }
        }
    }

    /// The spots as they are now.
    pub fn spots(&self) -> impl Iterator<Item = Spot> {
        self.lives.iter().map(|(life, _)| life.at(self.now))
    }

    /// The temperature at a point now, in °C. Where spots overlap, the hotter counts.
    pub fn temperature(&self, x: f64, y: f64) -> f64 {
        let covers = |spot: &Spot| {
            let (east, north) = (x - spot.x, y - spot.y);
            east * east + north * north <= spot.radius * spot.radius
        };
        self.spots()
            .filter(covers)
            .map(|spot| spot.temperature)
            .fold(self.world.background, f64::max)
    }
}

fn uniform(rng: &mut Rng, range: Range<f64>) -> f64 {
    range.start + rng.f64() * (range.end - range.start)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_field_is_the_same_whatever_the_steps_of_time() {
        let [mut stepped, mut leapt] = [(); 2].map(|()| HotSpots::new(&World::EASY, 50.0, 3, 9));
        (0..=1000).for_each(|second| stepped.advance(Span::from_secs(second)));
        assert!(stepped.spots().ne(leapt.spots()));
        leapt.advance(Span::from_secs(1000));
        assert!(stepped.spots().eq(leapt.spots()));
    }
}
