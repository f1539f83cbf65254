// Shows a long list a page at a time.

import { h } from "./dom.js";
import { amount } from "./format.js";

export class Pager {
  #page = 0;
  #size;
  #labels;

  /**
   * @param {number} size
   * @param {[string, string]} labels Of the buttons that go back and on.
   */
  constructor(size, labels = ["Newer", "Older"]) {
    this.#size = size;
    this.#labels = labels;
  }

  /**
   * @template T
   * @param {T[]} items
   * @returns {[T[], import("./dom.js").Child]} Those on this page, and the controls.
   */
  cut(items) {
    const last = Math.max(Math.ceil(items.length / this.#size) - 1, 0);
    const page = Math.min(this.#page, last);
    const shown = items.slice(page * this.#size, (page + 1) * this.#size);
    const turn = (/** @type {string} */ label, /** @type {number} */ to) =>
      h(
        "button.small",
        { type: "button", disabled: to < 0 || to > last, onclick: () => (this.#page = to) },
        label,
      );
    const first = page * this.#size + 1;
    const place = `${amount(first)}–${amount(first + shown.length - 1)} of ${amount(items.length)}`;
    const [back, on] = this.#labels;
    return [
      shown,
      last > 0 && h("div.pager", turn(back, page - 1), h("span.note", place), turn(on, page + 1)),
    ];
  }
}
