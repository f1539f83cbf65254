// The silences in force, and the form that sets one.

import { send } from "../api/client.js";
import { h, submitting, withValue } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { card, iconButton, labelled, menu, note, problemNotice } from "../ui/parts.js";
import { report } from "../ui/toasts.js";

/** @type {[string, string][]} */
const LENGTHS = ["30 min", "2 h", "8 h", "1 d", "7 d"].map((length) => [length, length]);

export class SilenceForm {
  #length = "2 h";
  #condition = "";
  #note = "";
  /** @type {Api.Problem | null} */
  #problem = null;
  #close;

  /**
   * @param {string} name The alarm's.
   * @param {() => void} close
   */
  constructor(name, close) {
    this.name = name;
    this.#close = close;
  }

  async #set() {
    const [where, why] = [this.#condition, this.#note].map((text) => text.trim() || null);
    const silence = { name: this.name, for: this.#length, where, note: why };
    const failed = (/** @type {Api.Problem} */ problem) => (this.#problem = problem);
    if (await report(() => send("POST", "silences", silence), failed)) this.#close();
  }

  render() {
    const where = h("input", {
      name: "where",
      placeholder: "tag.block = 'north'",
      value: this.#condition,
      oninput: withValue((text) => (this.#condition = text)),
    });
    const why = h("input", {
      name: "why",
      value: this.#note,
      oninput: withValue((text) => (this.#note = text)),
    });
    return h(
      "form",
      { onsubmit: submitting(() => this.#set()) },
      card(
        `Silence ${this.name}`,
        iconButton("close", "Set no silence", this.#close),
        h(
          "div.actions.fields",
          labelled(
            "For",
            menu("For", LENGTHS, this.#length, (it) => (this.#length = it)),
          ),
          labelled("Only where (optional)", where),
          labelled("Why (optional)", why),
          h("button.primary", "Set the silence"),
        ),
        note("It mutes webhooks. Pins and MQTT outputs go on."),
        this.#problem && problemNotice(this.#problem),
      ),
    );
  }
}

/** @param {{ name: string | null, where: string | null }} silence */
export function scopeOf({ name, where }) {
  return (name ?? "every alarm") + (where ? ` where ${where}` : "");
}

/**
 * @param {Api.Silence[]} silences
 * @param {boolean} isReadOnly
 */
export function renderSilences(silences, isReadOnly) {
  const rows = silences.map((silence) => {
    const { name, where, until } = silence;
    const scope = new URLSearchParams({ ...(name && { name }), ...(where && { where }) });
    const onclick = () => report(() => send("DELETE", `silences?${scope}`));
    const remark = [`Until ${moment(until)}`, silence.note].filter(Boolean).join(" · ");
    return h(
      "li",
      h("div", h("strong", scopeOf(silence)), note(remark)),
      !isReadOnly && h("button", { onclick }, "End"),
    );
  });
  return rows.length > 0 && card("Silences", null, h("ul.raised-rows", rows));
}
