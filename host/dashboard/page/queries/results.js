// A query's latest results, as they come.

import { follow } from "../api/results.js";
import { h } from "../ui/dom.js";
import { amount, counted, measure, moment } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { card, note, pill, table } from "../ui/parts.js";

const SHOWN = 50;
const HEADINGS = {
  subscription: ["Time", "Sensor", "Quantity", "#Value"],
  pairs: ["Time", "Pair", "Sensors", "#Values"],
  phenomena: ["Time", "Phenomenon", "#Sensors", "#Mean", "#Lowest yet", "#Highest yet"],
  summary: ["Time"],
  alarm: ["Time", "Event"],
};

export class ResultsPanel {
  /** @type {Api.Result[]} */
  #latest = [];
  /** @type {Api.Result[] | null} What stays on show while the reader has paused. */
  #held = null;

  /**
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(name, signal) {
    follow(name, signal, {
      begin: (/** @type {Api.Result[]} */ past) => (this.#latest = past.slice(-SHOWN)),
      add: (results) => {
        this.#latest = this.#latest
          .concat(results.filter(({ seq }) => seq !== undefined))
          .slice(-SHOWN);
      },
    });
  }

  /** @param {Api.QueryView} query */
  render(query) {
    const { keys = [], columns = [] } = query.rows ?? {};
    const names = [...(query.form === "alarm" ? ["event"] : []), ...keys, ...columns];
    const headings = [...HEADINGS[query.form], ...keys, ...columns.map((name) => `#${name}`)];
    const rows = (this.#held ?? this.#latest)
      .toReversed()
      .map((result) => [
        moment(result.time),
        ...(query.rows
          ? ownCells(/** @type {Api.Line} */ (/** @type {unknown} */ (result)), names)
          : cells(result, query)),
      ]);
    const hold = h(
      "button.small",
      { onclick: () => (this.#held = this.#held ? null : this.#latest) },
      icon(this.#held ? "play" : "pause"),
      this.#held ? "Follow" : "Hold",
    );
    return card(
      "Results",
      rows.length > 0 && [note(`${amount(query.results)} so far`), hold],
      rows.length > 0 ? h("div.results", table(headings, rows)) : note(whyNothing(query)),
    );
  }
}

/**
 * @param {Api.Line} line
 * @param {string[]} names
 */
function ownCells(line, names) {
  const flags = ["late", "partial"].filter((flag) => line[flag]).map((flag) => pill(flag, "warn"));
  return names.map((name, index) => {
    const value = line[name] ?? null;
    const isFigure = typeof value === "number" || value === null;
    const text = isFigure && !Number.isInteger(value) ? measure(value) : String(value);
    return index === 0 ? [text, " ", ...flags] : text;
  });
}

/**
 * @param {Api.Result} result
 * @param {Api.QueryView} query
 */
function cells(result, { quantities: [quantity] }) {
  if ("event" in result) {
    const { id, event, members, mean, lowest, highest } = result;
    const figures = [mean, lowest?.value ?? null, highest?.value ?? null];
    return [
      [h("span.id", `#${id}`), ` ${event}`],
      amount(members.length),
      ...figures.map((figure) => measure(figure, quantity)),
    ];
  }
  if ("sign" in result) {
    const { sign, i, j, value, j_value } = result;
    return [
      sign === "+" ? "formed" : "ended",
      `${i}, ${j}`,
      `${measure(value)}, ${measure(j_value, quantity)}`,
    ];
  }
  const late = result.late && pill("late", "warn");
  return [result.sensor, [`${result.quantity} `, late], measure(result.value, result.quantity)];
}

/** @param {Api.QueryView} query */
function whyNothing({ steps }) {
  const index = steps.findIndex(({ count }) => count === 0);
  if (index < 0) return "None yet.";
  const { stage, clause, unit } = steps[index];
  if (stage === "scan" || index === 0) return `None yet: “${clause}” has had no readings.`;
  if (stage !== "filter") return `None yet: “${clause}” has given no ${unit}.`;
  return `None yet: “${clause}” has let none of ${counted(steps[index - 1].count, steps[index - 1].unit.replace(/s$/, ""))} through.`;
}
