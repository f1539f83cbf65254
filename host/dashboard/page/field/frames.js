// Remembers the sensors' values as the page saw them, so that the timeline can go back.

import { rounded } from "./colours.js";

/** @import { Range } from "./colours.js" */
/** @import { Layout } from "./layout.js" */

const MOST_FRAMES = 2000;
const MOST_VALUES = 4_000_000;
/** The legend covers this many frames, so that it neither flickers nor keeps a spike for ever. */
const RANGE_FRAMES = 200;
/** After a longer pause in the page's watching, it does not know what happened in between. */
const GAP_MS = 25_000;

/**
 * @typedef {object} Frame
 * @property {number} time On the gateway's clock.
 * @property {number} until
 * @property {Layout} layout
 * @property {Float32Array} values NaN where a sensor has no current value.
 * @property {Float32Array} periods
 * @property {Set<number>} unwell The indices of silent and unhealthy sensors.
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
 * @param {Api.SensorView} sensor
 * @param {string} quantity
 */
function currentValue(sensor, quantity) {
  const latest = latestOf(sensor, quantity);
  if (!latest || (latest.health ?? sensor.health) !== "ok") return NaN;
  // Another gateway sends only what a query asks for, so its last word may be long out of date.
  const outdated =
    sensor.source === "remote" && latest.age_s > Math.max(4 * (sensor.period_s ?? 0), 5);
  return outdated ? NaN : latest.value;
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
  const values = new Float32Array(layout.points.length);
  const periods = new Float32Array(layout.points.length);
  const unwell = new Set();
  for (const sensor of sensors) {
    const index = layout.indices.get(sensor.id);
    if (index === undefined) continue;
    values[index] = currentValue(sensor, quantity);
    periods[index] = sensor.period_s || NaN;
    if (sensor.health === "silent" || sensor.health === "unhealthy") unwell.add(index);
  }
  const [range, periodRange] = [rangeOf(values), rangeOf(periods)];
  return { time, until: time, layout, values, periods, unwell, range, periodRange, spots };
}

export class Frames {
  /** @type {Frame[]} */
  #frames = [];
  #addedAt = -Infinity;

  /** @param {Frame} frame */
  add(frame) {
    // The clock stands still in a paused replay, and goes back when it starts again.
    this.#frames = this.#frames.filter(({ time }) => time < frame.time);
    const last = this.#frames.at(-1);
    if (last && performance.now() - this.#addedAt < GAP_MS) last.until = frame.time;
    this.#addedAt = performance.now();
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
    return this.#frames.findLast((frame) => frame.time <= time && time <= frame.until);
  }

  /**
   * The values that the colours span, when `shown` is on the map.
   * @param {Frame} shown
   */
  range(shown) {
    const recent = [shown, ...this.#frames.slice(-RANGE_FRAMES)];
    const range = rangeOf(
      recent.flatMap((frame) => (frame.range ? [frame.range.low, frame.range.high] : [])),
    );
    return range && rounded(range);
  }
}
