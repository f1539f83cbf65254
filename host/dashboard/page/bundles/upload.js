// Uploads a packed bundle.

import { Refusal, send } from "../api/client.js";
import { h, submitting } from "../ui/dom.js";
import { card, iconButton, labelled, note, problemNotice } from "../ui/parts.js";
import { report } from "../ui/toasts.js";

const CAPABILITIES = [
  ["i2c", "I2C"],
  ["gpio", "GPIO"],
  ["w1", "1-Wire"],
  ["thermal", "CPU thermometer"],
];

export class Upload {
  /** @type {File | null} */
  #file = null;
  /** @type {Set<string>} */
  #grants = new Set();
  /** @type {Api.Problem | null} */
  #problem = null;
  #busy = false;
  #close;

  /** @param {() => void} close */
  constructor(close) {
    this.#close = close;
  }

  /** @param {"PUT" | "POST"} method `PUT` also makes it current. */
  async #send(method) {
    const file = this.#file;
    if (!file || this.#busy) return;
    const route =
      this.#grants.size > 0 ? `bundles?grant=${[...this.#grants].join(",")}` : "bundles";
    this.#problem = null;
    this.#busy = true;
    if (
      await report(
        () => contentOf(file).then((content) => send(method, route, content)),
        (problem) => (this.#problem = problem),
      )
    )
      this.#close();
    this.#busy = false;
  }

  render() {
    const choose = (/** @type {Event} */ { target }) => {
      this.#file = /** @type {HTMLInputElement} */ (target).files?.[0] ?? null;
      this.#problem = null;
    };
    const grants = CAPABILITIES.map(([name, label]) => {
      const onchange = () => this.#grants.delete(name) || this.#grants.add(name);
      return h(
        "label",
        h("input", { type: "checkbox", checked: this.#grants.has(name), onchange }),
        label,
      );
    });
    const disabled = !this.#file;
    return h(
      "form.upload",
      { onsubmit: submitting(() => this.#send("PUT")) },
      card(
        "Upload a bundle",
        iconButton("close", "Close the upload", this.#close),
        labelled("File", h("input", { type: "file", onchange: choose, oncancel: choose })),
        note("Make one with ", h("code", "isotherm bundle pack"), "."),
        h("fieldset.actions", h("legend", "If it is a driver, let it use"), grants),
        this.#problem && problemNotice(this.#problem),
        h(
          "div.actions",
          h("button.primary", { disabled }, "Update"),
          h(
            "button",
            { type: "button", disabled, onclick: () => this.#send("POST") },
            "Install only",
          ),
          this.#busy && h("span.spinner"),
          note(
            "An update swaps it in wherever its name is used. An install leaves those as they are.",
          ),
        ),
      ),
    );
  }
}

/**
 * A browser will not read a file that has changed since it was chosen.
 * @param {File} file
 */
async function contentOf(file) {
  const bytes = await file.arrayBuffer().catch(() => {
    const message = `\`${file.name}\` has changed or gone since it was chosen`;
    throw new Refusal({ kind: "invalid", message: `the file ${message}`, help: "choose it again" });
  });
  return new Blob([bytes]);
}
