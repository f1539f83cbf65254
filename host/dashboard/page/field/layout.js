// Lays sensors out on a plane, in metres, whether their positions are in metres or in degrees.

const METRES_PER_DEGREE = 111_195;
const SPACING_SAMPLES = 48;
/** Sensors that share a place are drawn on a ring around it, of this share of the spacing. */
const FAN = 0.3;

/** @typedef {{ x: number, y: number }} Point */
/** @typedef {{ left: number, right: number, bottom: number, top: number }} Box */

export class Layout {
  /** @type {Api.SensorView[]} The sensors on the map, in the order of `points`. */
  placed;
  /** @type {Api.SensorView[]} */
  unplaced;
  /** @type {Point[]} */
  points;
  /** @type {Map<string, number>} Each placed sensor's index, by id. */
  indices;
  /** @type {Map<string, Box>} What each gateway's sensors cover. */
  territories = new Map();
  /** Metres in one unit of a position, on each axis. */
  unit = { x: 1, y: 1 };
  #meridian = 0;
  /** @type {Point[]} Where they really are. */
  #places;

  /** @param {Api.SensorView[]} sensors */
  constructor(sensors) {
    const onGlobe = sensors.flatMap(({ at }) => (at && "lat" in at ? [at] : []));
    // Metres and degrees cannot share a map, so the more common kind gets it.
    this.inDegrees = 2 * onGlobe.length > sensors.filter(({ at }) => at).length;
    if (this.inDegrees) this.#centreOn(onGlobe);
    this.placed = sensors.filter(({ at }) => this.project(at));
    this.unplaced = sensors.filter(({ at }) => !this.project(at));
    this.points = this.placed.flatMap(({ at }) => this.project(at) ?? []);
    this.indices = new Map(this.placed.map(({ id }, index) => [id, index]));
    /** The usual distance from a sensor to its nearest neighbour. */
    this.spacing = spacingOf(this.points);
    this.#places = this.points;
    this.points = fannedOut(this.points, FAN * this.spacing);
    this.bounds = this.points.reduce(widened, undefined) ?? {
      left: 0,
      right: 0,
      bottom: 0,
      top: 0,
    };
    this.placed.forEach(({ node }, index) => {
      this.territories.set(node, widened(this.territories.get(node), this.points[index]));
    });
  }

  /** @param {{ lat: number, lon: number }[]} places */
  #centreOn(places) {
    const radians = Math.PI / 180;
    const sum = (/** @type {(at: { lat: number, lon: number }) => number} */ part) =>
      places.reduce((total, at) => total + part(at), 0);
    // The mean direction keeps a site that straddles 180° in one piece.
    const [east, north] = [
      sum(({ lon }) => Math.sin(lon * radians)),
      sum(({ lon }) => Math.cos(lon * radians)),
    ];
    this.#meridian = Math.atan2(east, north) / radians;
    const latitude = sum(({ lat }) => lat) / places.length;
    this.unit = {
      x: METRES_PER_DEGREE * Math.max(Math.cos(latitude * radians), 0.01),
      y: METRES_PER_DEGREE,
    };
  }

  /**
   * @param {Api.Point | null} at
   * @returns {Point | null} Null if it has no place on this map.
   */
  project(at) {
    if (!at || "lat" in at !== this.inDegrees) return null;
    if ("x" in at) return at;
    const turns = Math.round((this.#meridian - at.lon) / 360);
    return { x: (at.lon + 360 * turns) * this.unit.x, y: at.lat * this.unit.y };
  }

  /**
   * Whether `sensors` would be laid out just the same, which spares doing it for every update.
   * @param {Api.SensorView[]} sensors
   */
  suits(sensors) {
    if (sensors.length !== this.placed.length + this.unplaced.length) return false;
    let unplaced = 0;
    return sensors.every(({ id, at }) => {
      const point = this.project(at);
      if (!point) return this.unplaced[unplaced++]?.id === id;
      const known = this.#places[this.indices.get(id) ?? -1];
      return known?.x === point.x && known.y === point.y;
    });
  }

  /**
   * @param {string} id
   * @returns {Point | undefined}
   */
  pointOf(id) {
    return this.points[this.indices.get(id) ?? -1];
  }

  /**
   * The id of the placed sensor with the least `cost`, if any has a finite one.
   * @param {(point: Point) => number} cost
   */
  cheapest(cost) {
    let [best, least] = [-1, Infinity];
    this.points.forEach((point, index) => {
      const own = cost(point);
      if (own < least) [best, least] = [index, own];
    });
    return best < 0 ? null : this.placed[best].id;
  }
}

/**
 * @param {Box | undefined} box
 * @param {Point} point
 * @returns {Box}
 */
function widened(box, { x, y }) {
  const { left = x, right = x, bottom = y, top = y } = box ?? {};
  return {
    left: Math.min(left, x),
    right: Math.max(right, x),
    bottom: Math.min(bottom, y),
    top: Math.max(top, y),
  };
}

/**
 * @param {Point[]} points
 * @param {number} radius
 */
function fannedOut(points, radius) {
  const fanned = [...points];
  for (const together of Map.groupBy(
    points.keys(),
    (it) => `${points[it].x} ${points[it].y}`,
  ).values()) {
    if (together.length === 1) continue;
    together.forEach((index, turn) => {
      const [{ x, y }, angle] = [points[index], (2 * Math.PI * turn) / together.length];
      fanned[index] = { x: x - radius * Math.cos(angle), y: y + radius * Math.sin(angle) };
    });
  }
  return fanned;
}

/** @param {Point[]} points */
function spacingOf(points) {
  const stride = Math.ceil(points.length / SPACING_SAMPLES);
  const nearest = (/** @type {Point} */ from) =>
    points.reduce(
      (least, { x, y }) => Math.min(least, (x - from.x) ** 2 + (y - from.y) ** 2 || Infinity),
      Infinity,
    );
  const squares = points
    .filter((_, index) => index % stride === 0)
    .map(nearest)
    .filter(Number.isFinite);
  return Math.sqrt(squares.sort((a, b) => a - b)[squares.length >> 1] ?? 1);
}
