// Chooses what the charts show. The choice lives in the address.

import { findSensors } from "../field/finding.js";
import { address, go } from "../shell/address.js";
import { h, withValue } from "../ui/dom.js";
import { amount } from "../ui/format.js";
import { card, labelled, menu, note } from "../ui/parts.js";
import { MOST_SERIES } from "./sources.js";

const SHOWN_AT_FIRST = 6;
const MOST_LISTED = 300;

/**
 * @param {Api.SensorView[]} sensors
 * @param {Api.QueryView[]} queries
 */
export function choiceOf(sensors, queries) {
  const { parameters } = address();
  const named = parameters.getAll("sensor");
  const first = sensors.slice(0, SHOWN_AT_FIRST).map(({ id }) => id);
  return {
    summary: queries.find(({ name }) => name === parameters.get("summary")),
    // An empty name stands for none at all.
    sensor: named.length > 0 ? named.filter(Boolean) : first,
    quantity: parameters.getAll("quantity"),
  };
}

export class Picker {
  #sought = "";

  /**
   * @param {Api.SensorView[]} sensors
   * @param {Api.QueryView[]} queries
   */
  render(sensors, queries) {
    const { summary, sensor, quantity } = choiceOf(sensors, queries);
    const named = (/** @type {string} */ name) => /** @type {[string, string]} */ ([name, name]);
    const summaries = queries
      .filter(({ form }) => form === "summary")
      .map(({ name }) => named(name));
    const all = sensors.flatMap(({ values }) => Object.keys(values));
    const quantities = [...new Set([...all, ...quantity])].sort().map(named);
    const source = menu("Source", [["", "Sensors"], ...summaries], summary?.name ?? "", (name) =>
      go({ summary: name || null }),
    );
    const which = menu("Quantity", [["", "All"], ...quantities], quantity[0] ?? "", (name) =>
      go({ quantity: name || null }),
    );
    return card(
      "Show",
      null,
      summaries.length > 0 && labelled("Sensors, or a summary", source),
      !summary && labelled("Quantity", which),
      !summary && this.#renderSensors(sensors, sensor),
    );
  }

  /**
   * @param {Api.SensorView[]} sensors
   * @param {string[]} chosen
   */
  #renderSensors(sensors, chosen) {
    const found = findSensors(sensors, this.#sought).map(({ id }) => id);
    const choose = (/** @type {string[]} */ ids) =>
      go({ sensor: ids.length > 0 ? ids.slice(0, MOST_SERIES) : "" });
    const boxes = found.slice(0, MOST_LISTED).map((id) => {
      const checked = chosen.includes(id);
      const onchange = () => choose(checked ? chosen.filter((it) => it !== id) : [id, ...chosen]);
      return h(
        "label",
        { key: id },
        h("input", { type: "checkbox", value: id, checked, onchange }),
        id,
      );
    });
    const label = "Find by id, gateway or tag";
    const oninput = withValue((text) => (this.#sought = text));
    const most = found.length > MOST_SERIES ? `The first ${MOST_SERIES}` : "All of these";
    return h(
      "div.stack.picker",
      h("input", {
        type: "search",
        placeholder: label,
        "aria-label": label,
        value: this.#sought,
        oninput,
      }),
      h(
        "div.actions",
        h("button.small", { onclick: () => choose(found) }, most),
        h("button.small", { onclick: () => choose([]) }, "None"),
        note(`${amount(chosen.length)} chosen`),
      ),
      h("fieldset", { "aria-label": "Sensors" }, boxes),
      found.length > boxes.length && note(`And ${amount(found.length - boxes.length)} more.`),
    );
  }
}
