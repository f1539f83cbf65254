//! Finds the sensors nearest to a sensor.

use smallvec::SmallVec;

use crate::{Directory, Position, Positions, SensorId, Span, Time};

/// How many sensors count as beside one. In a scattered field about six share a border with it.
const NEAREST: usize = 6;

/// Sensors often appear in a rush, and sorting them anew for each would cost more than the query.
const SURVEY_PAUSE: Span = Span::from_secs(1);

/// Nearest first.
pub(super) type Nearest = SmallVec<[SensorId; NEAREST]>;

/// Sensors in order along the field's longest axis, so that a search can stop early.
#[derive(Debug)]
pub(super) struct Neighbours {
    radius: f64,
    sensors: Vec<SensorId>,
    sorted: Vec<(SensorId, [f64; 3])>,
    axis: usize,
    positions: Positions,
    revision: u64,
    stale: bool,
    next_survey: Time,
}

impl Neighbours {
    pub(super) fn new(radius: Option<f64>) -> Self {
        Self {
            radius: radius.unwrap_or(f64::INFINITY),
            sensors: Vec::new(),
            sorted: Vec::new(),
            axis: 0,
            positions: Positions::default(),
            revision: 0,
            stale: false,
            next_survey: Time::MIN,
        }
    }

    pub(super) fn add(&mut self, sensor: SensorId) {
        self.sensors.push(sensor);
        self.stale = true;
    }

    /// Takes in new sensors and positions, and says whether there were any.
    pub(super) fn survey(&mut self, now: Time, directory: &Directory) -> bool {
        self.stale |= self.revision != directory.revision();
        if !self.stale || now < self.next_survey {
            return false;
        }
        (self.positions, self.revision) = (directory.positions().clone(), directory.revision());
        (self.stale, self.next_survey) = (false, now + SURVEY_PAUSE);
        let placed = |&sensor| Some((sensor, self.positions.of(sensor)?.point()));
        self.sorted = self.sensors.iter().filter_map(placed).collect();
        let axis = (0..3).max_by(|&a, &b| self.extent(a).total_cmp(&self.extent(b))).unwrap_or(0);
        self.sorted.sort_by(|(_, a), (_, b)| a[axis].total_cmp(&b[axis]));
        self.axis = axis;
        true
    }

    fn extent(&self, axis: usize) -> f64 {
        let along = || self.sorted.iter().map(|(_, point)| point[axis]);
        along().fold(f64::MIN, f64::max) - along().fold(f64::MAX, f64::min)
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        self.stale.then_some(self.next_survey)
    }

    /// The nearest within the radius, as of the last survey; none for a sensor without a position.
    pub(super) fn of(&self, sensor: SensorId) -> Nearest {
        let Some(here) = self.positions.of(sensor).map(Position::point) else {
            return Nearest::new();
        };
        let split = self.sorted.partition_point(|(_, point)| point[self.axis] < here[self.axis]);
        let (below, above) = self.sorted.split_at(split);
        let mut best = Vec::with_capacity(NEAREST + 1);
        self.search(here, above.iter().filter(|(other, _)| *other != sensor), &mut best);
        self.search(here, below.iter().rev(), &mut best);
        best.into_iter().map(|(_, other)| other).collect()
    }

    /// Improves `best` from `others`, which get ever farther from `here` along the axis.
    fn search<'a>(
        &self,
        here: [f64; 3],
        others: impl Iterator<Item = &'a (SensorId, [f64; 3])>,
        best: &mut Vec<(f64, SensorId)>,
    ) {
        for &(other, there) in others {
            let gaps = [0, 1, 2].map(|axis| (here[axis] - there[axis]).abs());
            let beaten = best.get(NEAREST - 1).is_some_and(|&(last, _)| gaps[self.axis] >= last);
            if beaten || gaps[self.axis] > self.radius {
                break;
            }
            let distance = gaps.iter().map(|gap| gap * gap).sum::<f64>().sqrt();
            if distance <= self.radius {
                best.insert(best.partition_point(|&(d, _)| d <= distance), (distance, other));
                best.truncate(NEAREST);
            }
        }
    }
}
