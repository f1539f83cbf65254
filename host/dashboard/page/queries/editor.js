// Writes a query, new or old, and marks the gateway's objections in its text.

import { get, path, send } from "../api/client.js";
import { linkTo } from "../shell/address.js";
import { h, submitting, withValue } from "../ui/dom.js";
import { card, labelled, menu, note, problemNotice } from "../ui/parts.js";
import { report } from "../ui/toasts.js";
import { manualRecipes, plainRecipes } from "./recipes.js";
import { Trial } from "./trial.js";

export class Editor {
  /** @type {Api.QueryView | null} The query that is being edited. */
  #old = null;
  #name = "";
  #sql = "";
  #quantity = "temperature";
  /** @type {import("./recipes.js").Recipe[]} */
  #recipes = [];
  #busy = false;
  /** @type {Api.Problem | null} */
  #problem = null;
  /** @type {Trial | null} */
  #trial = null;
  #signal = AbortSignal.abort();

  /**
   * A new query's draft is kept from one visit to the next.
   * @param {AbortSignal} signal
   * @param {Api.QueryView | null} old
   */
  async open(signal, old) {
    if (old || this.#old) [this.#name, this.#sql] = [old?.name ?? "", old?.sql ?? ""];
    [this.#old, this.#signal] = [old, signal];
    this.#write(this.#sql);
    /** @type {Api.SensorView[]} */
    const sensors = await get("sensors", signal).catch(() => []);
    const quantities = sensors.flatMap(({ values }) => Object.keys(values));
    const plain = quantities.find((quantity) => /^[a-z]\w*$/i.test(quantity));
    if (plain && !quantities.includes(this.#quantity)) this.#quantity = plain;
    this.#recipes = [
      ...plainRecipes(this.#quantity),
      ...(await manualRecipes(signal).catch(() => [])),
    ];
  }

  /** @param {string} sql */
  #write(sql) {
    this.#trial?.stop();
    [this.#sql, this.#problem, this.#trial] = [sql, null, null];
  }

  /** @param {Api.Problem} problem */
  #object(problem) {
    this.#problem = problem;
    const [before] = this.#marked() ?? [];
    const area = document.querySelector("textarea");
    if (before === undefined) return;
    area?.focus();
    area?.setSelectionRange(before.length, before.length);
  }

  async #try() {
    this.#write(this.#sql);
    this.#trial = new Trial(this.#sql, this.#signal);
    const { problem } = await this.#trial.ended;
    if (problem) this.#object(problem);
  }

  async #save() {
    const [name, sql] = [this.#name.trim(), this.#sql];
    const change = () =>
      this.#old
        ? send("PUT", path`queries/${name}`, { sql })
        : send("POST", "queries", { name, sql });
    this.#busy = true;
    const isSaved = await report(change, (problem) => this.#object(problem));
    this.#busy = false;
    if (!isSaved) return;
    this.#name = "";
    this.#write("");
    location.hash = linkTo(`queries/${name}`);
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
    const old = this.#old;
    const titles = ["", ...this.#recipes.map(({ title }) => title)];
    const chosen = this.#recipes.find(({ sql }) => sql === this.#sql)?.title ?? "";
    const recipes = menu(
      "Start from",
      titles.map((it) => [it, it || "A recipe…"]),
      chosen,
      (title) => this.#write(this.#recipes.find((it) => it.title === title)?.sql ?? this.#sql),
    );
    const name = h("input", {
      name: "name",
      required: true,
      placeholder: "hot-spots",
      autocomplete: "off",
      autocapitalize: "off",
      value: this.#name,
      oninput: withValue((text) => (this.#name = text)),
    });
    return h(
      "form.editor.stack",
      { onsubmit: submitting(() => this.#save()) },
      card(
        old ? `Edit ${old.name}` : "New query",
        null,
        !old && labelled("Name", name),
        !old && labelled("Start from", recipes),
        labelled("Query", this.#renderText()),
        h("div", { id: "query-problem" }, this.#problem && problemNotice(this.#problem)),
        old?.in_manifest &&
          note("It is from the manifest, which the gateway will then differ from."),
        h(
          "div.actions",
          h("button.primary", { "aria-busy": this.#busy && "true" }, old ? "Save" : "Add query"),
          h(
            "button",
            { type: "button", disabled: !this.#sql.trim(), onclick: () => this.#try() },
            "Try on the last 24 h",
          ),
          old && h("a.button", { href: linkTo(`queries/${old.name}`) }, "Cancel"),
          note("Ctrl + Enter saves"),
        ),
      ),
      this.#trial?.render(),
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
