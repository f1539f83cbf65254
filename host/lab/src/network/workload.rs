//! Lays out the gateways and draws the subscriptions.

use fastrand::Rng;
use isotherm_core::query::{Axis, Choice, Comparison, Condition, Query, Subscription, Term};
use isotherm_core::{Position, Span};

use super::tree::{Point, Tree};
use super::{NetworkError, Settings, Stations};

pub(super) const WINDOW: Span = Span::from_secs(3600);
pub(super) const SUBSCRIBERS: usize = 10;
const POPULAR_STATIONS: usize = 10;
/// The side of the square over which stations without positions are scattered, in metres.
const FIELD: f64 = 200_000.0;
const METRES_PER_DEGREE: f64 = 111_195.0;

/// One term, as the rival schemes see it.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Filter {
    /// Which of the stations' quantities.
    pub(super) quantity: usize,
    /// Whether it takes the values from the threshold up, or else down.
    top: bool,
    /// The bits of the threshold.
    threshold: u64,
    /// Those in its square that measure the quantity.
    pub(super) stations: Vec<usize>,
}

impl Filter {
    pub(super) fn admits(&self, value: f64) -> bool {
        let threshold = f64::from_bits(self.threshold);
        if self.top { value >= threshold } else { value <= threshold }
    }

    /// The same term over fewer stations.
    pub(super) fn over(&self, stations: Vec<usize>) -> Self {
        Self { stations, ..*self }
    }
}

pub(super) struct Request {
    /// Which of the subscribers.
    pub(super) subscriber: usize,
    pub(super) query: Query,
    pub(super) filters: Vec<Filter>,
}

/// Gateways in a tree, and what they ask for. The first gateways are the stations', in order.
pub(super) struct Workload {
    pub(super) tree: Tree,
    /// The gateway of each subscriber.
    pub(super) subscribers: Vec<usize>,
    pub(super) requests: Vec<Request>,
}

impl Workload {
    pub(super) fn draw(stations: &Stations, settings: &Settings) -> Result<Self, NetworkError> {
        let count = stations.sensors.len();
        if settings.nodes <= count {
            return Err(NetworkError::TooFewNodes { stations: count });
        }
        let mut rng = Rng::with_seed(settings.seed);
        let mut points = ground_points(stations, &mut rng);
        let [(left, right), (bottom, top)] = [0, 1].map(|axis| {
            let along = points.iter().map(|point| point[axis]);
            (along.clone().fold(f64::MAX, f64::min), along.fold(f64::MIN, f64::max))
        });
        points.resize_with(settings.nodes, || {
            [between(left, right, &mut rng), between(bottom, top, &mut rng)]
        });
        let subscribers: Vec<_> = (count..settings.nodes).take(SUBSCRIBERS).collect();

        let mut popular: Vec<_> = (0..count).collect();
        rng.shuffle(&mut popular);
        popular.truncate(POPULAR_STATIONS);
        let values = (0..stations.quantities.len())
            .map(|quantity| stations.sorted_values(quantity))
            .collect();
        let mut draw = Draw { stations, points: &points, popular, values, rng };
        let requests =
            (0..settings.subscriptions).map(|_| draw.request(subscribers.len())).collect();
        Ok(Self { tree: Tree::spanning(&points), subscribers, requests })
    }
}

fn between(low: f64, high: f64, rng: &mut Rng) -> f64 {
    low + (high - low) * rng.f64()
}

/// The stations on a flat map, whose scale is true at the first of them.
fn ground_points(stations: &Stations, rng: &mut Rng) -> Vec<Point> {
    let mut shrink = None;
    let point = |&sensor| match stations.directory.positions().of(sensor) {
        Some(Position::Plane { x, y, .. }) => [x, y],
        Some(Position::Globe { lat, lon, .. }) => {
            let shrink = *shrink.get_or_insert(lat.to_radians().cos());
            [lon * shrink * METRES_PER_DEGREE, lat * METRES_PER_DEGREE]
        }
        None => [FIELD * rng.f64(), FIELD * rng.f64()],
    };
    stations.sensors.iter().map(point).collect()
}

struct Draw<'a> {
    stations: &'a Stations,
    points: &'a [Point],
    /// The most popular first.
    popular: Vec<usize>,
    /// Each quantity's, ascending.
    values: Vec<Vec<f64>>,
    rng: Rng,
}

impl Draw<'_> {
    fn request(&mut self, subscribers: usize) -> Request {
        let centre = self.popular_station();
        let half_width = between(15_000.0, 45_000.0, &mut self.rng);
        let square = self.square(centre, half_width);
        let mut quantities: Vec<_> = (0..self.values.len()).collect();
        self.rng.shuffle(&mut quantities);
        quantities.truncate(self.rng.usize(2..=quantities.len()));
        quantities.sort_unstable();
        let (terms, filters) =
            quantities.into_iter().map(|quantity| self.term(quantity, &square)).unzip();
        let query =
            Query::Subscription(Subscription { with: Vec::new(), terms, window: Some(WINDOW) });
        Request { subscriber: self.rng.usize(..subscribers), query, filters }
    }

    /// By Zipf's law: the station of rank k is drawn in proportion to 1 / k.
    fn popular_station(&mut self) -> usize {
        let weight = |rank: usize| 1.0 / (rank + 1) as f64;
        let mut left = self.rng.f64() * (0..self.popular.len()).map(weight).sum::<f64>();
        let drawn = (0..self.popular.len()).find(|&rank| {
            left -= weight(rank);
            left < 0.0
        });
        self.popular[drawn.unwrap_or(0)]
    }

    /// The conditions that pick the stations near `centre`: by position, or else by id.
    fn square(&self, centre: usize, half_width: f64) -> Vec<Condition> {
        let Stations { directory, sensors, .. } = self.stations;
        let around = |axis, middle: f64, half: f64| {
            Condition::Position(axis, Comparison::Between(middle - half, middle + half))
        };
        match directory.positions().of(sensors[centre]) {
            Some(Position::Plane { x, y, .. }) => {
                vec![around(Axis::X, x, half_width), around(Axis::Y, y, half_width)]
            }
            Some(Position::Globe { lat, lon, .. }) => {
                let degrees = half_width / METRES_PER_DEGREE;
                vec![
                    around(Axis::Lat, lat, degrees),
                    around(Axis::Lon, lon, degrees / lat.to_radians().cos()),
                ]
            }
            None => {
                let near = |point: &Point| {
                    point.iter().zip(self.points[centre]).all(|(a, b)| (a - b).abs() <= half_width)
                };
                let inside = sensors.iter().zip(self.points).filter(|(_, point)| near(point));
                let texts = inside.map(|(&sensor, _)| directory.name(sensor).to_owned()).collect();
                vec![Condition::Sensor(Choice { texts, negated: false })]
            }
        }
    }

    fn term(&mut self, quantity: usize, square: &[Condition]) -> (Term, Filter) {
        let Stations { directory, sensors, quantities, .. } = self.stations;
        let (top, share) = (self.rng.bool(), between(0.1, 0.4, &mut self.rng));
        let values = &self.values[quantity];
        let rank = (share * values.len() as f64) as usize;
        let threshold = if top { values[values.len() - 1 - rank] } else { values[rank] };
        let comparison =
            if top { Comparison::AtLeast(threshold) } else { Comparison::AtMost(threshold) };
        let term = Term {
            quantity: directory.quantity(quantities[quantity]).to_owned(),
            alias: None,
            place: 0..0,
            conditions: [&[Condition::Value(comparison)], square].concat(),
        };
        let is_source = |&station: &usize| {
            !self.stations.series(station, quantity).is_empty()
                && term.covers(directory.sensor(sensors[station]))
        };
        let stations = (0..sensors.len()).filter(is_source).collect();
        (term, Filter { quantity, top, threshold: threshold.to_bits(), stations })
    }
}
