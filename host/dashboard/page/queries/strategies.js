// Swaps or shadows a query's similarity and join, and shows what difference that makes.

import { path, send } from "../api/client.js";
import { poll } from "../api/poll.js";
import { h, submitting } from "../ui/dom.js";
import { incidentNotice } from "../ui/incident.js";
import { amount, percent, span } from "../ui/format.js";
import { Meter } from "../ui/meter.js";
import { card, note, notice, problemNotice, table } from "../ui/parts.js";
import { report } from "../ui/toasts.js";
import { CallPicker } from "./call.js";

/** @typedef {{ similarity: string, join: string, pairs: number, probes: number, busy: number }} Cost */

/** What one pair of strategies has lately spent on each reading. */
class Gauge {
  #meter = new Meter();
  /** @type {Cost | null} */
  cost = null;

  /** @param {Api.StrategiesView} strategies */
  note({ similarity, join, counts, busy_s }) {
    for (const [name, total] of Object.entries({ ...counts, busy: busy_s }))
      this.#meter.note(name, total);
    const keyed = this.#meter.rate("keyed");
    const each = (/** @type {string} */ name) =>
      keyed ? (this.#meter.rate(name) ?? NaN) / keyed : NaN;
    // A quiet spell says nothing of the cost, so the last figures stand.
    if (!keyed && this.cost) return;
    this.cost = {
      similarity,
      join,
      pairs: each("pairs"),
      probes: each("probes"),
      busy: each("busy"),
    };
  }

  /** @param {Api.StrategiesView} strategies */
  isOf({ similarity, join }) {
    return !this.cost || (this.cost.similarity === similarity && this.cost.join === join);
  }
}

export class StrategiesPanel {
  /** @type {Api.BundleView[]} */
  #bundles = [];
  #similarity = new CallPicker("similarity", "Similarity");
  #join = new CallPicker("join", "Strategy");
  #inForce = new Gauge();
  #shadow = new Gauge();
  /** @type {Cost | null} */
  #before = null;
  /** @type {Api.Problem | null} */
  #problem = null;
  #busy = false;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    poll("bundles", { every: 5000, signal }, (/** @type {Api.BundleView[]} */ bundles) => {
      this.#bundles = bundles;
    });
  }

  /** @param {Api.QueryView} query */
  update({ sql, strategies, shadow }) {
    if (!strategies) return;
    this.#similarity.follow(strategies.similarity, sql);
    this.#join.follow(strategies.join, sql);
    if (!this.#inForce.isOf(strategies))
      [this.#before, this.#inForce] = [this.#inForce.cost, new Gauge()];
    this.#inForce.note(strategies);
    if (!shadow || !this.#shadow.isOf(shadow)) this.#shadow = new Gauge();
    if (shadow) this.#shadow.note(shadow);
  }

  /**
   * @param {string} name The query's.
   * @param {"swap" | "promote" | "cancel"} action
   * @param {object} [content]
   */
  async #ask(name, action, content) {
    if (this.#busy) return;
    this.#problem = null;
    this.#busy = true;
    await report(
      () => send("POST", path`queries/${name}/${action}`, content),
      (problem) => (this.#problem = problem),
    );
    this.#busy = false;
  }

  /**
   * @param {Api.QueryView} query
   * @param {boolean} isReadOnly
   * @param {Api.Incident[]} incidents
   */
  render(query, isReadOnly, incidents) {
    if (!query.strategies) return null;
    const { name, shadow, probation_s } = query;
    const act = (/** @type {"promote" | "cancel"} */ action, /** @type {string} */ label) =>
      !isReadOnly && h("button.small", { onclick: () => this.#ask(name, action) }, label);
    const incident = incidents.findLast(({ user }) => user.endsWith(`query \`${name}\``));
    const before = this.#before && ` to ${this.#before.join}, ${this.#before.similarity}`;
    return card(
      "Strategies",
      this.#busy && h("span.spinner"),
      this.#renderCosts(),
      incident && incidentNotice(incident),
      shadow &&
        notice(
          "info",
          h("p", agreement(query)),
          h("div.actions", act("promote", "Promote the shadow"), act("cancel", "End the shadow")),
        ),
      !shadow &&
        probation_s !== null &&
        notice(
          "info",
          h("p", `On probation for ${span(probation_s)}: a fault now brings back what ran before.`),
          h("div.actions", act("cancel", `Go back${before ?? " to what ran before"}`)),
        ),
      !isReadOnly && this.#renderForm(name),
      this.#problem && problemNotice(this.#problem),
    );
  }

  #renderCosts() {
    const shadow = this.#shadow.cost;
    /** @type {[string, Cost | null][]} */
    const roles = [
      ["In force", this.#inForce.cost],
      shadow ? ["Shadow", shadow] : ["Before", this.#before],
    ];
    const rows = roles.flatMap(([role, cost]) => {
      if (!cost) return [];
      const names = h(
        "div.names",
        { "data-role": role },
        h("span.stage-name", role),
        h("code", cost.join),
        h("code.note", cost.similarity),
      );
      return [[names, amount(cost.pairs), amount(cost.probes), span(cost.busy)]];
    });
    return table(["For each reading", "#Pairs", "#Probes", "#Time"], rows);
  }

  /** @param {string} name */
  #renderForm(name) {
    const pickers = [this.#similarity, this.#join];
    const clauses = pickers
      .map((picker) => picker.clause(this.#bundles))
      .join(" ")
      .trim();
    const swap = (/** @type {boolean} */ shadow) => this.#ask(name, "swap", { clauses, shadow });
    return h(
      "form.swap",
      { onsubmit: submitting(() => swap(false)) },
      pickers.map((picker) => picker.render(this.#bundles)),
      h(
        "div.actions",
        h("button.primary", { disabled: !clauses }, "Swap"),
        h("button", { type: "button", disabled: !clauses, onclick: () => swap(true) }, "Shadow"),
        note(
          clauses
            ? "A shadow runs alongside, and changes no result."
            : "Choose something else to swap in.",
        ),
      ),
    );
  }
}

/** @param {Api.QueryView} query */
function agreement({ shadow, form }) {
  if (!shadow?.agreement) return "The shadow is catching up.";
  const { shared, missing, extra } = shadow.agreement;
  const [things, all] = [form === "pairs" ? "pairs" : "links", shared + missing + extra];
  if (all === 0) return `Neither has any live ${things} to compare.`;
  const difference = `${amount(missing)} missing, ${amount(extra)} extra`;
  return `The shadow agrees on ${percent(shared / all)} of ${amount(all)} live ${things}: ${difference}.`;
}
