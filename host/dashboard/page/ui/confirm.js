// Asks before something that cannot be undone.

import { h } from "./dom.js";

/**
 * A button that asks `question` before it acts.
 * @param {string} label
 * @param {string} question
 * @param {() => unknown} act
 */
export function carefulButton(label, question, act) {
  return h("button.danger", { type: "button", onclick: () => confirm(question) && act() }, label);
}
