// Series of points, and the SVG paths that draw them in a box of 1,000 by 1,000.

/** @import { Period } from "../shell/period.js" */
/** @import { Range } from "../field/colours.js" */

export const BOX = 1000;
/** A pause of this many usual steps is a gap. */
const GAP_STEPS = 3;

/** @typedef {{ time: number, low: number, mean: number, high: number, count: number }} Point */

export class Series {
  /**
   * @param {string} name
   * @param {Point[]} points Oldest first.
   */
  constructor(name, points) {
    this.name = name;
    this.points = points;
    const steps = points.slice(1).map(({ time }, index) => time - points[index].time);
    /** How far apart its points usually are. */
    this.step = steps.sort((a, b) => a - b)[(steps.length - 1) >> 1] ?? 0;
    this.low = points.reduce((least, { low }) => Math.min(least, low), Infinity);
    this.high = points.reduce((most, { high }) => Math.max(most, high), -Infinity);
  }

  /**
   * The point nearest to `time`, unless that lies in a gap.
   * @param {number} time
   * @param {number} reach How near is near enough in any case.
   */
  at(time, reach) {
    const away = (/** @type {Point} */ point) => Math.abs(point.time - time);
    const nearest = this.points.reduce((a, b) => (away(b) < away(a) ? b : a), this.points[0]);
    return nearest && away(nearest) <= Math.max(this.step, reach) ? nearest : null;
  }

  /**
   * @param {Period} period
   * @param {Range} range
   */
  paths({ from, to }, { low, high }) {
    const xy = (/** @type {Point} */ point, /** @type {"low" | "mean" | "high"} */ part) => {
      const [x, y] = [(point.time - from) / (to - from || 1), (high - point[part]) / (high - low)];
      return `${(BOX * x).toFixed(1)} ${(BOX * (Number.isFinite(y) ? y : 0.5)).toFixed(1)}`;
    };
    const runs = this.#runs();
    // A step of no length makes a dot of a lone point.
    const line = runs.map((run) => `M${run.map((point) => xy(point, "mean")).join("L")}h0`);
    const bands = runs
      .filter((run) => run.some((point) => point.low < point.high))
      .map((run) => {
        const lows = run.toReversed().map((point) => xy(point, "low"));
        return `M${[...run.map((point) => xy(point, "high")), ...lows].join("L")}z`;
      });
    return { line: line.join(""), band: bands.join("") };
  }

  #runs() {
    /** @type {Point[][]} */
    const runs = [];
    const pauses = this.points.map(
      ({ time }, index) => time - (this.points[index - 1]?.time ?? NaN),
    );
    pauses.forEach((pause, index) => {
      // Long pauses of one length are only a slower pace.
      const isPace = [index - 1, index + 1].some((it) => Math.abs(pauses[it] - pause) < pause / 10);
      if (index === 0 || (pause > GAP_STEPS * this.step && !isPace)) runs.push([]);
      runs[runs.length - 1].push(this.points[index]);
    });
    return runs;
  }
}

/** @param {Api.Stretch[]} stretches Of one quantity. */
export function seriesOfStretches(stretches) {
  return [...Map.groupBy(stretches, ({ sensor }) => sensor)].map(([sensor, own]) => {
    return new Series(
      sensor,
      own.map((it) => ({ ...it, time: Date.parse(it.time) })),
    );
  });
}

/**
 * @param {string} name
 * @param {{ time: number, value: number }[]} values Oldest first.
 * @param {number} width Values within one stretch of this length become one point.
 */
export function seriesOfValues(name, values, width) {
  const stretches = Map.groupBy(values, ({ time }) => Math.floor(time / width));
  const points = [...stretches.values()].map((own) => ({
    time: own[0].time,
    low: own.reduce((least, { value }) => Math.min(least, value), Infinity),
    high: own.reduce((most, { value }) => Math.max(most, value), -Infinity),
    mean: own.reduce((sum, { value }) => sum + value, 0) / own.length,
    count: own.length,
  }));
  return new Series(name, points);
}
