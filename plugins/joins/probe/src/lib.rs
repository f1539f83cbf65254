//! A join that learns which sensors are worth comparing. It may miss pairs, and never invents one.
//!
//! A probe is one look at one other sensor's readings. A reading probes each sensor in its own
//! sensor's row of the [`Matrix`] with the probability written there, and a share of the other
//! sensors at random.

mod dice;
mod matrix;
mod roster;
mod snapshot;

use isotherm_sdk::join::{Arrival, Found, Join, Note, Setting};
use isotherm_sdk::{Error, Parameters, Pass, Point, SensorId, Time};

use crate::dice::Dice;
use crate::matrix::Matrix;
use crate::roster::Roster;

/// A replayed reading probes up to this many sensors, so that a swap loses no phenomenon for want
/// of anything learned, and yet ends in good time.
const REPLAY_PROBES: usize = 2048;

struct Probe {
    explore: f64,
    matrix: Matrix,
    roster: Roster,
    dice: Dice,
    /// The sensors that the present arrival probes, if they are within reach.
    targets: Vec<SensorId>,
}

impl Join for Probe {
    const WANTS_NOTES: bool = true;

    fn start(parameters: &Parameters, setting: Setting) -> Result<Self, Error> {
        Ok(Self {
            explore: parameters.number("explore")?,
            matrix: Matrix::new(parameters.integer("partners")? as usize),
            roster: Roster::new(setting),
            dice: Dice(parameters.integer("seed")?.cast_unsigned()),
            targets: Vec::new(),
        })
    }

    fn set_quota(&mut self, count: usize) {
        self.roster.quota = count;
    }

    fn place(&mut self, sensor: SensorId, at: Option<Point>) {
        self.roster.place(sensor, at.unwrap_or_default());
    }

    fn arrive(&mut self, arrival: Arrival, pass: Pass, found: &mut Found) {
        self.roster.expire(arrival.now);
        self.choose(arrival.sensor, pass);
        for &target in &self.targets {
            let near = self.roster.may_match(arrival.sensor, target);
            found.probes += u64::from(near);
            let matched = near && self.roster.look(target, arrival, &mut found.partners);
            match pass {
                Pass::Live if matched => self.matrix.raise(arrival.sensor, target, &mut self.dice),
                Pass::Live => self.matrix.decay(arrival.sensor, target),
                Pass::Replay => {}
            }
        }
        self.roster.insert(arrival);
    }

    fn notify(&mut self, _now: Time, note: Note) {
        match note {
            Note::Linked(a, b) => self.matrix.raise(a, b, &mut self.dice),
            Note::Unlinked(a, b) => {
                self.matrix.decay(a, b);
                self.matrix.decay(b, a);
            }
            Note::Joined(sensor, phenomenon) => self.matrix.assign(sensor, Some(phenomenon)),
            Note::Left(sensor) => self.matrix.assign(sensor, None),
            _ => {}
        }
    }

    fn snapshot(&self) -> Vec<u8> {
        snapshot::write(self.matrix.cells())
    }

    fn restore(&mut self, bytes: &[u8]) -> Result<(), Error> {
        self.matrix.fill(snapshot::read(bytes)?);
        Ok(())
    }
}

impl Probe {
    /// Sets `targets` for a reading of `sensor`, with none of them twice.
    fn choose(&mut self, sensor: SensorId, pass: Pass) {
        self.targets.clear();
        self.targets.extend(self.matrix.draw(sensor, &mut self.dice));
        let remembered = self.targets.len();

        let candidates = self.roster.around(sensor);
        // A sensor with a full row has little to gain. Squaring leaves a share of 1 exact.
        let share = if self.matrix.is_full(sensor) { self.explore.powi(2) } else { self.explore };
        let mut count = (candidates.len() as f64 * share).ceil() as usize;
        if pass == Pass::Replay {
            count = count.max(REPLAY_PROBES);
        }
        let first = self.dice.below(candidates.len());
        let (before, after) = candidates.split_at(first);
        let step = (candidates.len() / count.max(1)).max(1);
        for other in after.iter().chain(before).step_by(step).take(count) {
            if !self.targets[..remembered].contains(other) {
                self.targets.push(*other);
            }
        }
    }
}

/// A sensor's place in a table that grows to fit it.
fn slot<T: Default>(table: &mut Vec<T>, sensor: SensorId) -> &mut T {
    if sensor.index() >= table.len() {
        table.resize_with(sensor.index() + 1, T::default);
    }
    &mut table[sensor.index()]
}

isotherm_sdk::export_join!(Probe);

#[cfg(test)]
mod tests;
