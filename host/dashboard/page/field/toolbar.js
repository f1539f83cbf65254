// The menus and the search above the map.

import { h, submitting, withValue } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { menu } from "../ui/parts.js";
import { toast } from "../ui/toasts.js";
import { findSensors } from "./finding.js";

export class Toolbar {
  #sought = "";
  #model;
  #select;

  /**
   * @param {import("./model.js").FieldModel} model
   * @param {(id: string) => void} select
   */
  constructor(model, select) {
    this.#model = model;
    this.#select = select;
  }

  /** @returns {HTMLElement | null} */
  get input() {
    return document.querySelector(".stage input[type=search]");
  }

  /**
   * All that the search fits, if that is more than one.
   * @param {Api.SensorView[]} sensors
   */
  found(sensors) {
    const found = this.#sought.trim() ? findSensors(sensors, this.#sought) : [];
    return found.length > 1 ? found : [];
  }

  /** @param {Api.SensorView[]} sensors */
  render(sensors) {
    const model = this.#model;
    const options = (/** @type {string[]} */ names) =>
      names.map((name) => /** @type {[string, string]} */ ([name, name]));
    const queries = model.queries.map(({ name }) => name);
    const find = () => {
      const best = findSensors(sensors, this.#sought).at(0);
      if (best) this.#select(best.id);
      else toast("warn", `no sensor has “${this.#sought}” in its id, its gateway or a tag`);
    };
    return h(
      "div.toolbar",
      model.quantities.length > 0 &&
        menu("Quantity", options(model.quantities), model.quantity, (quantity) =>
          model.choose({ quantity }),
        ),
      model.query &&
        queries.length > 1 &&
        menu("Query", options(queries), model.query.name, (query) => model.choose({ query })),
      h("span.note", counted(sensors.length, "sensor")),
      h(
        "form",
        { role: "search", onsubmit: submitting(find) },
        h("input", {
          type: "search",
          required: true,
          placeholder: "Find a sensor",
          "aria-label": "Find a sensor",
          value: this.#sought,
          oninput: withValue((text) => (this.#sought = text)),
        }),
      ),
    );
  }
}
