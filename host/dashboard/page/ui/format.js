// Writes numbers, times and sizes for people.

import { dateOf, inZone } from "./zone.js";

const NONE = "–";
/** Any more digits are only the noise of arithmetic. */
const MOST_DIGITS = 10;
/** Drivers report these units. Any other quantity has whatever unit its sensor gave it. */
const UNITS = new Map([
  ["temperature", "°C"],
  ["humidity", "%RH"],
  ["pressure", "hPa"],
]);
/** @type {[number, string][]} */
const SPANS = [
  [86_400, "d"],
  [3600, "h"],
  [60, "min"],
  [1, "s"],
  [1e-3, "ms"],
  [1e-6, "µs"],
];
/** @type {[number, string][]} */
const SIZES = [
  [2 ** 30, "GiB"],
  [2 ** 20, "MiB"],
  [2 ** 10, "KiB"],
  [1, "B"],
];

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { maximumSignificantDigits: 2 });
const precise = Array.from(
  { length: MOST_DIGITS },
  (_, index) => new Intl.NumberFormat("en", { maximumSignificantDigits: index + 1 }),
);

/**
 * A count or a rate, with no more digits than help.
 * @param {number | null | undefined} number
 */
export function amount(number) {
  if (typeof number !== "number" || !Number.isFinite(number)) return NONE;
  return (Math.abs(number) >= 10 ? whole : short).format(number);
}

/**
 * Such as `1 sensor` or `1,200 sensors`.
 * @param {number} count
 * @param {string} one
 */
export function counted(count, one, many = `${one}s`) {
  return `${amount(count)} ${count === 1 ? one : many}`;
}

/**
 * A reading's value, with the unit of `quantity` if that is known.
 * @param {number | null} number
 */
export function measure(number, quantity = "") {
  if (number === null || Number.isNaN(number)) return NONE;
  let count = Math.abs(number) >= 100 ? Math.floor(Math.log10(Math.abs(number))) + 2 : 4;
  // A value that rounds to a rounder one could seem to lie on the wrong side of a threshold.
  const misleads = () => {
    const shown = Number(number.toPrecision(count));
    return shown !== number && shown === Number(number.toPrecision(count - 1));
  };
  while (count < MOST_DIGITS && misleads()) count++;
  const digits = precise[Math.min(count, MOST_DIGITS) - 1].format(number);
  return UNITS.has(quantity) ? `${digits} ${unitOf(quantity)}` : digits;
}

/** @param {string} quantity */
export function unitOf(quantity) {
  return UNITS.get(quantity) ?? "";
}

/** @param {number | null} share */
export function percent(share) {
  return share === null || Number.isNaN(share) ? NONE : `${amount(share * 100)}%`;
}

/** @param {number | null} seconds */
export function span(seconds) {
  return seconds === 0 ? "0 s" : inUnits(seconds, SPANS);
}

/** @param {number | null} count */
export function bytes(count) {
  return inUnits(count, SIZES);
}

/**
 * @param {number | null} number
 * @param {[number, string][]} units Largest first.
 */
function inUnits(number, units) {
  if (number === null || !Number.isFinite(number)) return NONE;
  const [size, name] = units.find(([least]) => number >= least) ?? units[units.length - 1];
  return `${amount(number / size)} ${name}`;
}

/**
 * A time on the site's clocks, with its date unless that is today's.
 * @param {number | string} time
 * @param {number} [beside] A time on show nearby, whose date need not be repeated instead.
 */
export function moment(time, beside = Date.now()) {
  const ms = new Date(time).getTime();
  if (Number.isNaN(ms)) return NONE;
  const clock = inZone(ms, { timeStyle: "medium" });
  const date = inZone(ms, { dateStyle: "medium" });
  if (clock === "00:00:00") return date;
  return dateOf(ms) === dateOf(beside) ? clock : `${date} ${clock}`;
}

/** @param {Api.Point} at */
export function place(at) {
  if ("x" in at) return `x ${measure(at.x)} m, y ${measure(at.y)} m`;
  return `${at.lat.toFixed(4)}°, ${at.lon.toFixed(4)}°`;
}

/**
 * The first few of `names`, and how many more there are.
 * @param {string[]} names
 */
export function some(names, most = 3) {
  const more = names.length > most ? ` and ${amount(names.length - most)} more` : "";
  return names.slice(0, most).join(", ") + more;
}

/**
 * Such as `3 late, 1 spool full`; empty if every count is 0.
 * @param {Record<string, number>} counts
 */
export function tally(counts = {}) {
  const shown = Object.entries(counts).filter(([, count]) => count > 0);
  return shown.map(([name, count]) => `${amount(count)} ${name.replaceAll("_", " ")}`).join(", ");
}

/**
 * The least of 1, 2 or 5 times a power of ten that is at least `rough`.
 * @param {number} rough
 */
export function roundStep(rough) {
  const power = 10 ** Math.floor(Math.log10(rough));
  return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
}
