//! Sensors scattered over hot spots, and the readings that they send.

use std::collections::BTreeMap;
use std::f64::consts::TAU;

use fastrand::Rng;
use isotherm_core::{
    Arrival, Directory, DirectoryError, Position, QuantityId, Reading, SensorId, Span, Time,
};

use super::{HotSpots, World};

/// In metres. More sensors make the field denser, and no larger.
const SIDE: f64 = 100.0;
/// Those that die do so within this time.
const DYING_WITHIN: Span = Span::from_secs(600);

struct Thermometer {
    id: SensorId,
    x: f64,
    y: f64,
    offset: f64,
    dies: Time,
}

/// Thermometers at random places, each read at random moments, once a second on average.
pub struct Field {
    world: &'static World,
    spots: HotSpots,
    thermometers: Vec<Thermometer>,
    quantity: QuantityId,
    rng: Rng,
    next: Time,
}

impl Field {
    /// When the readings begin.
    pub const START: Time = Time::from_secs(0);

    /// Scatters `sensors` thermometers, and enters them in `directory`.
    pub fn new(
        world: &'static World,
        sensors: u32,
        seed: u64,
        directory: &mut Directory,
    ) -> Result<Self, DirectoryError> {
        let mut rng = Rng::with_seed(seed);
        let spots = HotSpots::new(world, SIDE, world.spots, rng.u64(..));
        let mut thermometers = Vec::new();
        for n in 0..sensors {
            let id = directory.add_sensor(&format!("s{n}"))?;
            let (x, y) = (rng.f64() * SIDE, rng.f64() * SIDE);
            directory.describe(id, Some(Position::Plane { x, y, z: 0.0 }), BTreeMap::new());
            let offset = normal(&mut rng) * world.calibration_error;
            // Places are at random, so the first to be made may as well be the first to die.
            let turn = f64::from(n) / (f64::from(sensors) * world.dying);
            let dies = if turn < 1.0 { Self::START + DYING_WITHIN.scaled(turn) } else { Time::MAX };
            thermometers.push(Thermometer { id, x, y, offset, dies });
        }
        let quantity = directory.add_quantity("temperature")?;
        let next = if sensors == 0 { Time::MAX } else { Self::START };
        Ok(Self { world, spots, thermometers, quantity, rng, next })
    }

    /// The readings not yet given that are timed before `until`, to a hundredth of a degree.
    pub fn read(&mut self, until: Time) -> Vec<Arrival> {
        let mean_gap = 1e6 / self.thermometers.len() as f64;
        let mut arrivals = Vec::new();
        while self.next < until {
            let (time, quantity) = (self.next, self.quantity);
            self.spots.advance(time - Self::START);
            let Thermometer { id, x, y, offset, dies } =
                self.thermometers[self.rng.usize(..self.thermometers.len())];
            let value =
                self.spots.temperature(x, y) + offset + normal(&mut self.rng) * self.world.noise;
            let value = (value * 100.0).round() / 100.0;
            let reading = Reading { sensor: id, quantity, time, value };
            arrivals.extend((time < dies).then(|| Arrival::from(reading)));
            let gap = Span::TICK.scaled(mean_gap * exponential(&mut self.rng));
            self.next = time + gap.max(Span::TICK);
        }
        arrivals
    }
}

fn exponential(rng: &mut Rng) -> f64 {
    -(1.0 - rng.f64()).ln()
}

fn normal(rng: &mut Rng) -> f64 {
    (2.0 * exponential(rng)).sqrt() * (TAU * rng.f64()).cos()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn readings_have_the_stated_rate_cover_and_spread() {
        let mut field = Field::new(&World::EASY, 300, 1, &mut Directory::default()).unwrap();
        let arrivals = field.read(Time::from_secs(600));
        let (hot, cold): (Vec<f64>, Vec<f64>) =
            arrivals.iter().map(|arrival| arrival.reading.value).partition(|&value| value > 30.0);
        assert!((178_000..182_000).contains(&arrivals.len()), "{}", arrivals.len());
        let cover = hot.len() as f64 / arrivals.len() as f64;
        assert!((0.08..0.12).contains(&cover), "{cover}");
        assert!(hot.iter().all(|value| (30.5..81.5).contains(value)));
        let variance = cold.iter().map(|v| (v - 20.0).powi(2)).sum::<f64>() / cold.len() as f64;
        assert!((variance.sqrt() - f64::hypot(0.2, 0.1)).abs() < 0.01, "{variance}");
    }

    #[test]
    fn in_the_hard_world_three_sensors_in_ten_die() {
        let mut field = Field::new(&World::HARD, 100, 1, &mut Directory::default()).unwrap();
        let mut heard_until = |second| {
            let arrivals = field.read(Time::from_secs(second));
            std::collections::BTreeSet::from_iter(arrivals.iter().map(|it| it.reading.sensor)).len()
        };
        assert_eq!([600, 630].map(&mut heard_until), [99, 70]);
    }
}
