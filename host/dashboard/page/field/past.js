// The sensors as they were at a time gone by, from the archive.

import { Inquiry } from "../api/history.js";
import { DAY_MS, HOUR_MS } from "../shell/period.js";

/** A reading stands for so many of its sensor's periods. */
const PERIODS = 4;
const SHORTEST_REACH_MS = 20 * 60_000;
const LONGEST_REACH_MS = 4 * DAY_MS;

/** @typedef {{ time: number, sensors: Api.SensorView[], inquiry: Inquiry }} Moment */

export class Past {
  /** @type {Moment | null} */
  moment = null;
  /** @type {number | null} */
  #wanted = null;
  #isReading = false;
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
  }

  /**
   * Reads the moment `time`. Of those asked for meanwhile, only the last is read next.
   * @param {number} time
   * @param {Api.SensorView[]} present
   */
  async seek(time, present) {
    this.#wanted = time;
    if (this.#isReading) return;
    this.#isReading = true;
    while (this.#wanted !== this.moment?.time && !this.#signal.aborted) {
      /** @type {Moment} */
      const moment = { time: this.#wanted, sensors: [], inquiry: new Inquiry(this.#signal) };
      await moment.inquiry.run(async () => {
        const asked = { from: moment.time - reachOf(present), to: moment.time + 1 };
        moment.sensors = asOf(moment.time, present, await moment.inquiry.read("latest", asked));
      });
      this.moment = moment;
    }
    this.#isReading = false;
  }
}

/**
 * How far back a reading is looked for.
 * @param {Api.SensorView[]} sensors
 */
function reachOf(sensors) {
  const each = sensors.map(({ period_s }) => (period_s ? 1000 * PERIODS * period_s : 2 * HOUR_MS));
  return Math.min(
    each.reduce((a, b) => Math.max(a, b), SHORTEST_REACH_MS),
    LONGEST_REACH_MS,
  );
}

/**
 * @param {number} time
 * @param {Api.SensorView[]} present
 * @param {Api.Reading[]} readings The last of each series by then.
 * @returns {Api.SensorView[]}
 */
function asOf(time, present, readings) {
  const bySensor = Map.groupBy(readings, ({ sensor }) => sensor);
  const known = new Map(present.map((sensor) => [sensor.id, sensor]));
  return [...new Set([...known.keys(), ...bySensor.keys()])].map((id) => {
    const values = (bySensor.get(id) ?? []).map((reading) => {
      const age_s = Math.max(time - Date.parse(reading.time), 0) / 1000;
      return [reading.quantity, { value: reading.value, time: reading.time, age_s, health: "ok" }];
    });
    const retired = { id, node: "", source: "", at: null, tags: {}, period_s: null };
    const health = values.length > 0 ? "ok" : "silent";
    const then = { values: Object.fromEntries(values), reason: null, hint: null, faults: {} };
    return { ...(known.get(id) ?? retired), ...then, health };
  });
}
