// The sensors' values at one time. A recording has no archive, so those that the page saw are kept.

import { rounded } from "./colours.js";

/** @import { Range } from "./colours.js" */
/** @import { Layout } from "./layout.js" */

const MOST_FRAMES = 2000;
const MOST_VALUES = 4_000_000;
/** The legend covers this many frames, so that it neither flickers nor keeps a spike for ever. */
const RANGE_FRAMES = 200;
/** For a sensor whose pace is not known. */
const USUAL_PERIOD_S = 60;
const FAR_DELAY_S = 10;

/**
 * @typedef {object} Frame
 * @property {number} time On the gateway's clock.
 * @property {number} until When the first of its values is due to be replaced.
 * @property {Layout} layout
 * @property {Float64Array} values NaN where a sensor has no current value.
 * @property {Float64Array} periods
 * @property {Set<number>} unwell The indices of silent and unhealthy sensors.
 * @property {Map<number, number>} ages In seconds, of the values that are not fresh, by index.
 * @property {Range | null} range
 * @property {Range | null} periodRange
 * @property {Api.Spot[]} spots
 */

/**
 * @param {Api.SensorView} sensor
 * @param {string} quantity
 */
export function latestOf({ values }, quantity) {
  return Object.hasOwn(values, quantity) ? values[quantity] : null;
}

/**
 * Whether a value is as new as its sensor's pace, and the way from a far gateway, allow.
 * @param {Api.SensorView} sensor
 * @param {Api.Latest} latest
 */
export function isFresh({ period_s, source }, { age_s }) {
  return age_s <= 2 * (period_s ?? USUAL_PERIOD_S) + (source === "remote" ? FAR_DELAY_S : 2);
}

/**
 * @param {Api.SensorView} sensor
 * @param {string} quantity
 */
function currentValue(sensor, quantity) {
  const latest = latestOf(sensor, quantity);
  return latest && (latest.health ?? sensor.health) === "ok" ? latest.value : NaN;
}

/**
 * @param {Iterable<number>} numbers
 * @returns {Range | null}
 */
function rangeOf(numbers) {
  let [low, high] = [Infinity, -Infinity];
  for (const number of numbers) {
    if (number < low) low = number;
    if (number > high) high = number;
  }
  return low <= high ? { low, high } : null;
}

/**
 * @param {Api.SensorView[]} sensors
 * @param {Pick<Frame, "time" | "layout" | "spots">} setting
 * @param {string} quantity
 * @returns {Frame}
 */
export function frameOf(sensors, { time, layout, spots }, quantity) {
  const values = new Float64Array(layout.points.length);
  const periods = new Float64Array(layout.points.length);
  const [unwell, ages] = [new Set(), new Map()];
  let until = Infinity;
  for (const sensor of sensors) {
    const index = layout.indices.get(sensor.id);
    if (index === undefined) continue;
    values[index] = currentValue(sensor, quantity);
    periods[index] = sensor.period_s || NaN;
    const latest = latestOf(sensor, quantity);
    if (latest && !isFresh(sensor, latest)) ages.set(index, latest.age_s);
    else if (latest) until = Math.min(until, time + 1000 * ((sensor.period_s ?? 0) - latest.age_s));
    if (sensor.health === "silent" || sensor.health === "unhealthy") unwell.add(index);
  }
  if (until === Infinity) until = time;
  const [range, periodRange] = [rangeOf(values), rangeOf(periods)];
  return { time, until, layout, values, periods, unwell, ages, range, periodRange, spots };
}

export class Frames {
  /** @type {Frame[]} */
  #frames = [];

  /** @param {Frame} frame */
  add(frame) {
    // The clock stands still in a paused replay, and goes back when it starts again.
    this.#frames = this.#frames.filter(({ time }) => time < frame.time);
    const most = Math.min(MOST_FRAMES, Math.ceil(MOST_VALUES / frame.values.length));
    this.#frames = [...this.#frames, frame].slice(-most);
  }

  get first() {
    return this.#frames.at(0);
  }

  get latest() {
    return this.#frames.at(-1);
  }

  /** @param {number} time */
  at(time) {
    const frame = this.#frames.findLast((it) => it.time <= time);
    return frame && (time === frame.time || time < frame.until) ? frame : undefined;
  }

  /** The values that the colours have lately had to span. */
  get range() {
    return widest(this.#frames.slice(-RANGE_FRAMES).map(({ range }) => range));
  }
}

/** @param {(Range | null)[]} ranges */
export function widest(ranges) {
  const range = rangeOf(ranges.flatMap((it) => (it ? [it.low, it.high] : [])));
  return range && rounded(range);
}
