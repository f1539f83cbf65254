// Runs a query over the last day, to show what it would have said.

import { Inquiry } from "../api/history.js";
import { h } from "../ui/dom.js";
import { counted, measure, moment, some } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { card, loading, note, shortcomings, table } from "../ui/parts.js";

const MOST_LINES = 5000;
const TIME = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

export class Trial {
  /** @type {Record<string, unknown>[]} */
  #lines = [];
  #pager = new Pager(15, ["Earlier", "Later"]);
  #stop = new AbortController();

  /**
   * @param {string} sql
   * @param {AbortSignal} signal
   */
  constructor(sql, signal) {
    this.inquiry = new Inquiry(AbortSignal.any([signal, this.#stop.signal]));
    this.ended = this.inquiry.run(async () => {
      this.#lines = await this.inquiry.read("query", { sql, from: "-24h" }, MOST_LINES);
    });
  }

  stop() {
    this.#stop.abort();
  }

  render() {
    const [title, lines] = ["On the last 24 h", this.#lines];
    if (this.inquiry.isBusy) return card(title, null, loading());
    if (this.inquiry.problem) return null;
    const raises = lines.filter(({ event }) => event === "raise").length;
    const names = Object.keys(lines[0] ?? {});
    const [shown, controls] = this.#pager.cut(lines);
    const rows = shown.map((line) => names.map((name) => textOf(line[name])));
    return card(
      title,
      raises > 0
        ? `It would have been raised ${counted(raises, "time")}`
        : counted(lines.length, "result"),
      shortcomings(this.inquiry),
      lines.length > 0 ? h("div.trial", table(names, rows)) : note("It would have said nothing."),
      controls,
    );
  }
}

/**
 * @param {unknown} value
 * @returns {string}
 */
function textOf(value) {
  if (typeof value === "string") return TIME.test(value) ? moment(value) : value;
  if (typeof value === "boolean" || Number.isInteger(value)) return String(value);
  if (Array.isArray(value)) return some(value.map(textOf));
  if (value && typeof value === "object") {
    return "value" in value ? textOf(value.value) : Object.values(value).map(textOf).join(", ");
  }
  return measure(typeof value === "number" ? value : null);
}
