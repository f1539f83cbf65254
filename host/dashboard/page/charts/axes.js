// Where a chart's axes have their marks, and what those say.

import { DAY_MS } from "../shell/period.js";
import { roundStep } from "../ui/format.js";
import { inZone, offsetAt } from "../ui/zone.js";

const STEPS_S = [1, 5, 15, 30, 60, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
const STEPS_D = [1, 2, 7, 14, 30, 60, 120, 365];
const STEPS_MS = [...STEPS_S.map((it) => it * 1000), ...STEPS_D.map((it) => it * DAY_MS)];

/**
 * Round values that take in `low` and `high`, lowest first.
 * @param {number} low
 * @param {number} high
 */
export function valueMarks(low, high) {
  const step = roundStep((high - low || Math.abs(high) / 10 || 1) / 5);
  const first = Math.floor(low / step);
  const length = Math.max(Math.ceil(high / step) - first, 1) + 1;
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(12)));
}

/**
 * At most `most` times that are round on the site's clocks, each with its label.
 * @param {import("../shell/period.js").Period} period
 * @param {number} most
 */
export function timeMarks({ from, to }, most) {
  const step = STEPS_MS.find((it) => (to - from) / it <= most) ?? (to - from) / most;
  const first = Math.ceil((from + offsetAt(from)) / step) * step;
  const walls = Array.from({ length: most + 1 }, (_, index) => first + index * step);
  return walls
    .map((wall) => {
      const time = wall - offsetAt(wall - offsetAt(from));
      /** @type {Intl.DateTimeFormatOptions} */
      const style =
        step >= DAY_MS || wall % DAY_MS === 0
          ? { month: "short", ...(step < 60 * DAY_MS ? { day: "numeric" } : { year: "numeric" }) }
          : { timeStyle: step < 60_000 ? "medium" : "short" };
      return { time, label: inZone(time, style) };
    })
    .filter(({ time }) => time >= from && time <= to);
}
