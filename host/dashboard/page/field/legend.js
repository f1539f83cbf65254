// Explains the map's colours and marks.

import { h } from "../ui/dom.js";
import { measure, span } from "../ui/format.js";
import { ramp } from "./colours.js";
import { sizedPeriods } from "./paint-sensors.js";

/**
 * @param {import("./map.js").Scene} scene
 * @param {string} quantity
 * @param {boolean} detecting Whether a query's phenomena are shown.
 */
export function renderLegend({ frame, range, spots }, quantity, detecting) {
  const periods = sizedPeriods(frame);
  const hasBlanks = frame.values.some(
    (value, index) => Number.isNaN(value) && !frame.unwell.has(index),
  );
  const key = (/** @type {string} */ mark, /** @type {string} */ text) =>
    h("li", h("span.key", { class: mark }), text);
  return h(
    "ul.legend",
    { "aria-label": "Legend" },
    range &&
      h(
        "li",
        measure(range.low),
        h("span.ramp", { style: { backgroundImage: `linear-gradient(to right, ${ramp()})` } }),
        measure(range.high, quantity),
      ),
    periods && key("often", every(periods.low)),
    periods && key("seldom", every(periods.high)),
    !periods && frame.periodRange && key("often", every(frame.periodRange.low)),
    frame.ages.size > 0 && key("old", "not fresh"),
    hasBlanks && key("blank", "no value"),
    frame.unwell.size > 0 && key("unwell", "silent or unhealthy"),
    detecting && key("detected", "detected"),
    detecting && key("member", "member"),
    spots.length > 0 && key("true", "true"),
  );
}

/**
 * Measured periods jitter, and the legend should not.
 * @param {number} seconds
 */
function every(seconds) {
  return `every ${span(Number(seconds.toPrecision(2)))}`;
}
