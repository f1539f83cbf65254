// One query: its text and state, its plan, its strategies and its results.

import { path, send } from "../api/client.js";
import { poll } from "../api/poll.js";
import { linkTo } from "../shell/address.js";
import { carefulButton } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { counted, moment } from "../ui/format.js";
import { Meter } from "../ui/meter.js";
import { sentence } from "../ui/messages.js";
import { card, coded, loading, note, pill, table, warning } from "../ui/parts.js";
import { report } from "../ui/toasts.js";
import { renderPlan } from "./plan.js";
import { ResultsPanel } from "./results.js";
import { StrategiesPanel } from "./strategies.js";
import { highlighted, liveCount } from "./wording.js";

export class QueryDetail {
  /** @type {Api.QueryView | null} */
  #query = null;
  #meter = new Meter();
  #strategies;
  #results;

  /**
   * @param {string} name
   * @param {AbortSignal} signal
   */
  constructor(name, signal) {
    this.name = name;
    this.#strategies = new StrategiesPanel(signal);
    this.#results = new ResultsPanel(name, signal);
    poll(path`queries/${name}`, { every: 1000, signal }, (/** @type {Api.QueryView} */ query) => {
      this.#query = query;
      query.steps.forEach(({ count }, index) => this.#meter.note(String(index), count));
      this.#strategies.update(query);
    });
  }

  async #remove() {
    if (await report(() => send("DELETE", path`queries/${this.name}`)))
      location.hash = linkTo("queries");
  }

  /**
   * @param {boolean} isReadOnly
   * @param {Api.Incident[]} incidents
   */
  render(isReadOnly, incidents) {
    const query = this.#query;
    if (!query) return loading();
    const { name, sql, state, since, in_manifest, outputs } = query;
    const remove = carefulButton("Remove", `Remove the query “${name}”?`, () => this.#remove());
    return h(
      "div.query",
      { key: name },
      h(
        "section.card",
        { "aria-label": "Query" },
        h(
          "header",
          h("h2.title", name),
          state && pill(state),
          note(
            liveCount(query),
            since && ` · ${state} since ${moment(since)}`,
            in_manifest && " · from the manifest",
          ),
          h(
            "div.aside",
            query.form === "summary" &&
              h("a.button", { href: linkTo("charts", { summary: name }) }, "Chart"),
            !isReadOnly && h("a.button", { href: linkTo(`queries/${name}`, { edit: "" }) }, "Edit"),
            !isReadOnly && !in_manifest && remove,
          ),
        ),
        h("pre.sql", highlighted(sql)),
        h(
          "div.stack",
          concerns(query).map((text) => warning(text)),
        ),
      ),
      h(
        "div.columns",
        renderPlan(query, this.#meter),
        h(
          "div.stack",
          this.#strategies.render(query, isReadOnly, incidents),
          outputs.length > 0 && renderOutputs(outputs),
          this.#results.render(query),
        ),
      ),
    );
  }
}

/** @param {Api.QueryView} query */
function concerns({ doubts, fault, losses: { late, overflow, unplaced }, fragments }) {
  const waiting = fragments.filter(({ towards }) => towards === null).flatMap(({ terms }) => terms);
  return [
    fault && `\`${fault.bundle}\` is down: ${fault.reason}`,
    ...doubts.slice(0, 3),
    doubts.length === 0 &&
      waiting.length > 0 &&
      `waiting for a sensor that suits ${waiting.join(", ")}`,
    late > 0 && `${counted(late, "reading")} came too late to count`,
    overflow > 0 &&
      `a full window dropped ${counted(overflow, "reading")}; shorten WINDOW, or narrow WHERE`,
    unplaced > 0 && `${counted(unplaced, "sensor")} left out for having no position`,
  ].flatMap((text) => text || []);
}

/** @param {Api.QueryView["outputs"]} outputs */
function renderOutputs(outputs) {
  const rows = outputs.map(({ name, on, failures, problem }) => [
    name,
    problem
      ? h("span", coded(sentence(problem)))
      : on === null
        ? pill("ok")
        : pill(on ? "on" : "off", on ? "hot" : undefined),
    failures,
  ]);
  return card("Outputs", null, table(["Output", "State", "#Failures"], rows));
}
