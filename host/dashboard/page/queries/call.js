// Chooses a bundle and its parameters for one clause of a query.

import { h, withValue } from "../ui/dom.js";
import { labelled, menu } from "../ui/parts.js";

const ARGUMENT = /(\w+) = ('(?:[^']|'')*'|[^,)]+)/g;

export class CallPicker {
  #inForce = "";
  #pin = "";
  #name = "";
  /** Empty to follow the current version. */
  #version = "";
  /** @type {Map<string, string>} As the user writes them: text has no quotes. */
  #values = new Map();
  #untouched = "";
  #kind;
  #label;

  /**
   * @param {"similarity" | "join"} kind
   * @param {string} label The clause's keyword.
   */
  constructor(kind, label) {
    this.#kind = kind;
    this.#label = label;
  }

  /**
   * Starts again from the call in force, if that has changed.
   * @param {string} call Such as `distance@1.0.0(epsilon = 0.5)`.
   * @param {string} sql The query, whose clause may pin a version.
   */
  follow(call, sql) {
    const clause = new RegExp(`\\b${this.#label}\\s+"?[\\w-]+"?\\s*@\\s*([\\w.+-]+)`, "i");
    const pin = clause.exec(sql)?.[1] ?? "";
    if (call === this.#inForce && pin === this.#pin) return;
    [this.#inForce, this.#pin] = [call, pin];
    this.#pick(call.split("@")[0]);
    this.#untouched = this.#choice();
  }

  /** @param {string} name */
  #pick(name) {
    const given = this.#inForce.startsWith(`${name}@`) ? [...this.#inForce.matchAll(ARGUMENT)] : [];
    [this.#name, this.#version] = [name, this.#inForce.startsWith(`${name}@`) ? this.#pin : ""];
    this.#values = new Map(
      given.map(([, key, value]) => [key, value.replace(/^'|'$/g, "").replaceAll("''", "'")]),
    );
  }

  #choice() {
    return JSON.stringify([this.#name, this.#version, ...this.#values]);
  }

  /** @param {Api.BundleView[]} bundles */
  #offered(bundles) {
    return bundles.filter(({ kind, state }) => kind === this.#kind && state === "active");
  }

  /** @param {Api.BundleView[]} bundles */
  #bundle(bundles) {
    const versions = this.#versions(bundles);
    const pinned = versions.find(({ version }) => version === this.#version);
    return pinned ?? versions.find(({ state }) => state === "active");
  }

  /** @param {Api.BundleView[]} bundles */
  #versions(bundles) {
    return bundles.filter(
      ({ name, state }) => name === this.#name && ["active", "resolved"].includes(state),
    );
  }

  /** @param {Api.BundleView[]} bundles */
  #renderVersions(bundles) {
    const versions = new Set(
      [...this.#versions(bundles).map(({ version }) => version), this.#version || []].flat(),
    );
    if (versions.size < 2 && !this.#pin) return null;
    const options = ["", ...versions].map(
      (it) => /** @type {[string, string]} */ ([it, it || "The current one"]),
    );
    return labelled(
      "version",
      menu(`${this.#label} version`, options, this.#version, (it) => (this.#version = it)),
    );
  }

  /**
   * The clause that the choice amounts to; empty if it is what is in force.
   * @param {Api.BundleView[]} bundles
   */
  clause(bundles) {
    if (this.#choice() === this.#untouched) return "";
    const given = Object.entries(this.#bundle(bundles)?.parameters ?? {}).flatMap(
      ([name, { type }]) => {
        const value = this.#values.get(name)?.trim();
        if (!value) return [];
        return `"${name}" = ${type === "text" ? `'${value.replaceAll("'", "''")}'` : value}`;
      },
    );
    return `${this.#label.toUpperCase()} "${this.#name}"${this.#version && `@${this.#version}`}${given.length > 0 ? `(${given.join(", ")})` : ""}`;
  }

  /** @param {Api.BundleView[]} bundles */
  render(bundles) {
    const names = new Set([...this.#offered(bundles).map(({ name }) => name), this.#name]);
    const bundle = this.#bundle(bundles);
    const fields = Object.entries(bundle?.parameters ?? {}).map((entry) =>
      this.#renderParameter(...entry),
    );
    return h(
      "div.call",
      labelled(
        this.#label,
        menu(
          this.#label,
          [...names].map((name) => [name, name]),
          this.#name,
          (name) => this.#pick(name),
        ),
      ),
      this.#renderVersions(bundles),
      fields,
      h("p.note", bundle?.description),
    );
  }

  /**
   * @param {string} name
   * @param {Api.Parameter} parameter
   */
  #renderParameter(name, { type, description, required, default: preset, choices }) {
    const value = this.#values.get(name);
    const set = (/** @type {string} */ text) => this.#values.set(name, text);
    const options = type === "flag" ? ["true", "false"] : choices;
    if (options.length > 0) {
      return labelled(
        name,
        menu(
          name,
          options.map((option) => [option, option]),
          value ?? String(preset),
          set,
        ),
      );
    }
    return labelled(
      name,
      h("input", {
        name,
        value,
        required,
        title: description,
        placeholder: preset,
        oninput: withValue(set),
      }),
    );
  }
}
