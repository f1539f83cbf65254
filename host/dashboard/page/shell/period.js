// The stretch of time that the views show, and the control that chooses it.

import { h, submitting, withValue } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { toast } from "../ui/toasts.js";
import { dateOf, instantOf, wallOf } from "../ui/zone.js";
import { address, go } from "./address.js";

export const HOUR_MS = 3_600_000;
export const DAY_MS = 24 * HOUR_MS;
const NIGHT = { from: "18:00", to: "08:00" };

/** @typedef {{ from: number, to: number }} Period */

/** @type {[string, string, (now: number) => Period][]} */
const NAMED = [
  ["night", "Last night", lastNight],
  ["day", "24 h", (now) => ({ from: now - DAY_MS, to: now })],
  ["week", "Week", (now) => ({ from: now - 7 * DAY_MS, to: now })],
];

/**
 * The night that ended on today's morning, or is still to.
 * @param {number} now
 */
function lastNight(now) {
  const from = instantOf(`${dateOf(now, -1)}T${NIGHT.from}`);
  return { from, to: Math.min(instantOf(`${dateOf(now)}T${NIGHT.to}`), now) };
}

/**
 * The period that the address names; null for the present.
 * @param {number} now The gateway's clock.
 * @returns {Period | null}
 */
export function periodOf(now) {
  const { parameters } = address();
  const [from, to] = ["from", "to"].map((name) => Date.parse(parameters.get(name) ?? ""));
  if (from < to) return { from, to };
  return NAMED.find(([name]) => name === parameters.get("when"))?.[2](now) ?? null;
}

/** @param {Period} period */
export function showPeriod(period) {
  const [from, to] = [period.from, period.to].map((time) => new Date(time).toISOString());
  go({ when: null, at: null, from, to });
}

export class PeriodControl {
  /** @type {{ from: string, to: string } | null} What is typed, while a range is being chosen. */
  #typed = null;

  /**
   * @param {Period | null} period
   * @param {number} now
   */
  render(period, now) {
    const { parameters } = address();
    const chosen = period === null ? null : (parameters.get("when") ?? "range");
    const button = (/** @type {string | null} */ name, /** @type {string} */ label) => {
      const onclick = () => {
        const { from, to } = period ?? { from: now - DAY_MS, to: now + 60_000 };
        const typed = { from: wallOf(from).slice(0, 16), to: wallOf(to).slice(0, 16) };
        this.#typed = name === "range" && !this.#typed ? typed : null;
        if (name !== "range") go({ when: name, from: null, to: null, at: null });
      };
      return h("button", { "aria-pressed": String(name === chosen), onclick }, label);
    };
    return [
      h(
        "div.choices",
        { role: "group", "aria-label": "Time" },
        button(null, "Live"),
        NAMED.map(([name, label]) => button(name, label)),
        button("range", "Range"),
      ),
      this.#renderRange(),
      period &&
        !this.#typed &&
        h("span", `${moment(period.from)} to ${moment(period.to, period.from)}`),
    ];
  }

  #renderRange() {
    const typed = this.#typed;
    if (!typed) return null;
    const field = (/** @type {"from" | "to"} */ name, /** @type {string} */ label) =>
      h("input", {
        type: "datetime-local",
        name,
        required: true,
        "aria-label": label,
        value: typed[name],
        oninput: withValue((wall) => (typed[name] = wall)),
      });
    const onsubmit = submitting(() => {
      const [from, to] = [instantOf(typed.from), instantOf(typed.to)];
      if (!(from < to)) return toast("warn", "the range must end after it begins");
      this.#typed = null;
      return showPeriod({ from, to });
    });
    const fields = [field("from", "From"), field("to", "To")];
    return h("form.actions", { onsubmit }, fields, h("button.primary", "Show"));
  }
}
