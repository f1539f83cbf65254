// Reads what charts show from the archive: sensors' readings, summaries' rows and queries' states.

import { path } from "../api/client.js";
import { Chart } from "./chart.js";
import { seriesOfStretches, seriesOfValues } from "./series.js";

/** @import { Inquiry } from "../api/history.js" */
/** @import { Period } from "../shell/period.js" */

const POINTS = 600;
export const MOST_SERIES = 100;
/** Beyond this many readings, a download has the chart's points in their place. */
const MOST_DOWNLOADED = 1_000_000;
const MOST_SPELLS = 2000;

/** @typedef {{ charts: Chart[], isThinned: boolean, download: () => Promise<void> }} Drawing */

/**
 * A chart for each quantity.
 * @param {{ sensor: string[], quantity: string[] }} wanted
 * @param {Period} period
 * @param {Inquiry} inquiry
 * @returns {Promise<Drawing>}
 */
export async function drawSensors(wanted, period, inquiry) {
  const asked = { ...wanted, ...period };
  const thinned = { ...asked, points: String(POINTS) };
  /** @type {Api.Stretch[]} */
  const stretches = await inquiry.read("series", thinned);
  const charts = [...Map.groupBy(stretches, ({ quantity }) => quantity)].map(([quantity, own]) => {
    return new Chart(quantity, seriesOfStretches(own), period);
  });
  const isThinned = stretches.reduce((sum, { count }) => sum + count, 0) > MOST_DOWNLOADED;
  const download = () =>
    isThinned
      ? inquiry.download("series", thinned, "series")
      : inquiry.download("readings", asked, "readings");
  return { charts, isThinned, download };
}

/**
 * A chart for each column of figures, with a series for each row.
 * @param {Api.QueryView} summary
 * @param {Period} period
 * @param {Inquiry} inquiry
 * @returns {Promise<Drawing>}
 */
export async function drawSummary({ name, rows }, period, inquiry) {
  const route = path`queries/${name}/results`;
  /** @type {Api.Line[]} */
  const lines = await inquiry.read(route, period);
  const keyOf = (/** @type {Api.Line} */ line) =>
    rows?.keys.map((key) => line[key] ?? "-").join(" ") || name;
  const groups = [...Map.groupBy(lines, keyOf)];
  if (groups.length > MOST_SERIES) inquiry.gaps.add(`only ${MOST_SERIES} of its rows are drawn`);
  const charts = (rows?.columns ?? []).flatMap((column) => {
    const series = groups.slice(0, MOST_SERIES).flatMap(([key, own]) => {
      const values = own.flatMap(({ time, end, [column]: value }) => {
        return typeof value === "number" ? { time: Date.parse(String(end ?? time)), value } : [];
      });
      return values.length > 0
        ? seriesOfValues(key, values, (period.to - period.from) / POINTS)
        : [];
    });
    return series.length > 0 ? new Chart(column, series, period) : [];
  });
  return { charts, isThinned: false, download: () => inquiry.download(route, period, name) };
}

/**
 * The states that a query has been in, up to the end of `period`.
 * @param {string} name
 * @param {Period} period
 * @param {Inquiry} inquiry
 */
export async function readSpells(name, period, inquiry) {
  /** @type {Api.StateChange[]} */
  const changes = await inquiry.read(path`queries/${name}/states`, { to: period.to });
  const turns = changes.filter(({ state }, index) => state !== changes[index - 1]?.state);
  const spells = turns.map(({ time, state }, index) => {
    const next = turns.at(index + 1);
    return { from: Date.parse(time), to: next ? Date.parse(next.time) : period.to, state };
  });
  return spells.filter(({ to }) => to > period.from);
}

/**
 * A lane for each alarm or phenomenon query that was active or in doubt.
 * @param {Api.QueryView[]} queries
 * @param {Period} period
 * @param {Inquiry} inquiry
 */
export async function readLanes(queries, period, inquiry) {
  const lanes = [];
  for (const { name, form, state, outputs } of queries) {
    if (!state || !(form === "alarm" || form === "phenomena" || outputs.length > 0)) continue;
    const all = await readSpells(name, period, inquiry);
    const spells = all.filter((spell) => spell.state !== "clear");
    if (spells.length > MOST_SPELLS) inquiry.gaps.add(`\`${name}\` is marked only near the end`);
    if (spells.length > 0) lanes.push({ name, spells: spells.slice(-MOST_SPELLS) });
  }
  return lanes;
}
