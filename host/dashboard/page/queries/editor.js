// Writes a new query, and marks the gateway's objections in its text.

import { get, send } from "../api/client.js";
import { h, submitting, withValue } from "../ui/dom.js";
import { card, labelled, note, problemNotice } from "../ui/parts.js";
import { report } from "../ui/toasts.js";

/** @type {[string, (quantity: string) => string][]} */
const EXAMPLES = [
  ["Threshold", (quantity) => `SELECT * FROM ${quantity}\nWHERE value > 30\nWINDOW 1 min`],
  [
    "Similar pairs",
    (quantity) =>
      `SELECT i, j, value, ts FROM ${quantity} SN\nWHERE SN[i].value ~ SN[j].value AND i <> j AND value > 30\n` +
      "WINDOW 5 s RADIUS 5 m\nSIMILARITY distance(epsilon = 0.5)",
  ],
  [
    "Phenomena",
    (quantity) =>
      `DETECT PHENOMENA IN ${quantity}\nWHERE value > 30\nWINDOW 10 s STRENGTH 2 MIN SENSORS 3 RADIUS 8 m\n` +
      "SIMILARITY distance(epsilon = 2)",
  ],
];

export class Editor {
  #name = "";
  #sql = "";
  #quantity = "temperature";
  #busy = false;
  /** @type {Api.Problem | null} */
  #problem = null;

  /**
   * Fits the examples to what the sensors measure.
   * @param {AbortSignal} signal
   */
  async open(signal) {
    /** @type {Api.SensorView[]} */
    const sensors = await get("sensors", signal).catch(() => []);
    const quantities = sensors.flatMap(({ values }) => Object.keys(values));
    const plain = quantities.find((quantity) => /^[a-z]\w*$/i.test(quantity));
    if (plain && !quantities.includes(this.#quantity)) this.#quantity = plain;
  }

  /** @param {string} sql */
  #write(sql) {
    this.#sql = sql;
    this.#problem = null;
  }

  async #add() {
    if (this.#busy) return;
    const name = this.#name.trim();
    this.#busy = true;
    const added = await report(send("POST", "queries", { name, sql: this.#sql }), (problem) => {
      this.#problem = problem;
      const [before] = this.#marked() ?? [];
      const area = document.querySelector("textarea");
      if (before === undefined) return;
      area?.focus();
      area?.setSelectionRange(before.length, before.length);
    });
    this.#busy = false;
    if (!added) return;
    this.#name = "";
    this.#write("");
    location.hash = `#/queries/${name}`;
  }

  /** The text before, in and after the problem's place, which the gateway gives in UTF-8 bytes. */
  #marked() {
    const excerpt = this.#problem?.excerpt;
    if (excerpt?.text !== this.#sql) return null;
    const { start, end } = excerpt.place;
    const bytes = new TextEncoder().encode(excerpt.text);
    const parts = [bytes.slice(0, start), bytes.slice(start, end), bytes.slice(end)];
    return parts.map((part) => new TextDecoder().decode(part));
  }

  render() {
    const examples = EXAMPLES.map(([title, example]) =>
      h(
        "button.small",
        { type: "button", onclick: () => this.#write(example(this.#quantity)) },
        title,
      ),
    );
    return h(
      "form.editor",
      { onsubmit: submitting(() => this.#add()) },
      card(
        "New query",
        null,
        labelled(
          "Name",
          h("input", {
            name: "name",
            required: true,
            placeholder: "hot-spots",
            autocomplete: "off",
            autocapitalize: "off",
            value: this.#name,
            oninput: withValue((name) => (this.#name = name)),
          }),
        ),
        labelled("Query", this.#renderText()),
        h("div", { id: "query-problem" }, this.#problem && problemNotice(this.#problem)),
        h("div.actions", note("Start from"), examples),
        h(
          "div.actions",
          h("button.primary", { "aria-busy": this.#busy && "true" }, "Add query"),
          note("or Ctrl + Enter"),
        ),
      ),
    );
  }

  /** A text area cannot hold a mark, so it lies over an unseen copy of its text that can. */
  #renderText() {
    const [before, inside, after] = this.#marked() ?? [this.#sql];
    const onkeydown = (/** @type {KeyboardEvent} */ event) => {
      if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
      /** @type {HTMLTextAreaElement} */ (event.target).form?.requestSubmit();
    };
    return h(
      "div.marked-text",
      h(
        "pre",
        { "aria-hidden": "true" },
        before,
        inside !== undefined && h("mark", inside),
        after,
        "\n",
      ),
      h("textarea", {
        name: "sql",
        required: true,
        spellcheck: "false",
        autocapitalize: "off",
        placeholder: `SELECT * FROM ${this.#quantity} WHERE value > 30`,
        "aria-invalid": inside !== undefined && "true",
        "aria-describedby": "query-problem",
        value: this.#sql,
        oninput: withValue((sql) => this.#write(sql)),
        onkeydown,
      }),
    );
  }
}
