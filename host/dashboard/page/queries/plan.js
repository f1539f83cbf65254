// Draws a query's plan: its steps with their rates, and the notes that flow back.

import { h } from "../ui/dom.js";
import { amount, counted, some, tally } from "../ui/format.js";
import { card, facts } from "../ui/parts.js";

/** @import { Meter } from "../ui/meter.js" */

/**
 * @param {Api.QueryView} query
 * @param {Meter} meter Of each step's count, by its index.
 */
export function renderPlan(query, meter) {
  const { steps, feedback, fragments } = query;
  const boxes = steps.map((step, index) => renderStep(step, meter.rate(String(index)), index));
  const sources = [...new Set(fragments.flatMap((fragment) => fragment.sources))];
  return card(
    "Plan",
    null,
    isBranched(steps) ? renderBranches(steps, boxes) : h("ol.plan", boxes, renderLoops(query)),
    facts([
      ["Draws on", some(sources, 8)],
      ["Sensors", tally(feedback?.ranks)],
      ["Shed", tally(feedback?.shed)],
    ]),
  );
}

/** @param {Api.Step[]} steps */
function isBranched(steps) {
  const count = (/** @type {string} */ wanted) =>
    steps.filter(({ stage }) => stage === wanted).length;
  return count("scan") > 1 && count("summary") === 0;
}

/**
 * @param {Api.Step} step
 * @param {number | null} rate
 * @param {number} index
 */
function renderStep({ stage, clause, count, unit }, rate, index) {
  const one = unit === "phenomena" ? "phenomenon" : unit.replace(/s$/, "");
  return h(
    "li.step",
    { class: Boolean(rate) && "flowing", style: { gridRow: String(index + 1) } },
    h("div", h("span.stage-name", stage), h("code", clause)),
    h("div.rate", h("strong", `${amount(rate)} /s`), h("span.note", counted(count, one, unit))),
  );
}

/**
 * Each term's steps side by side, above the join that they all feed.
 * @param {Api.Step[]} steps
 * @param {import("../ui/dom.js").Tag[]} boxes
 */
function renderBranches(steps, boxes) {
  const starts = steps.flatMap(({ stage }, index) =>
    stage === "scan" || stage === "join" ? [index] : [],
  );
  const chains = starts.map((start, index) => h("ol.chain", boxes.slice(start, starts[index + 1])));
  const join = steps.at(-1)?.stage === "join" ? chains.pop() : null;
  return h("div.branched", h("div.terms", chains), join);
}

/**
 * The tracker's notes go to any query's join, and to its scan if it samples adaptively.
 * @param {Api.QueryView} query
 */
function renderLoops({ steps, feedback, count }) {
  const rowOf = (/** @type {string} */ wanted) =>
    steps.findIndex(({ stage }) => stage === wanted) + 1;
  const tracker = rowOf("tracker");
  if (tracker === 0) return [];
  const loop = (/** @type {string} */ stage) =>
    h(
      "li.loop",
      {
        class: `to-${stage} ${count > 0 ? "flowing" : ""}`,
        style: { gridRow: `${rowOf(stage)} / ${tracker + 1}` },
      },
      h("span", `${stage} notes`),
    );
  return [loop("join"), feedback && loop("scan")];
}
