// The Bundles view: every installed version, by kind.

import { poll } from "../api/poll.js";
import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { incidentNotice } from "../ui/incident.js";
import { card, loading, note } from "../ui/parts.js";
import { renderEntry } from "./entry.js";
import { Upload } from "./upload.js";

const MOST_UNDONE = 3;
const KINDS = [
  ["join", "Joins", "Find the pairs that readings form"],
  ["similarity", "Similarities", "Decide which readings are alike"],
  ["decoder", "Decoders", "Turn messages into records"],
  ["operator", "Operators", "Treat readings before queries see them"],
  ["driver", "Drivers", "Talk to chips"],
];

export class BundlesView {
  /** @type {Api.BundleView[] | null} */
  #bundles = null;
  /** @type {Set<string>} Digests. */
  #opened = new Set();
  /** @type {Upload | null} */
  #upload = null;
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("../shell/session.js").Visit} visit */
  open({ signal }) {
    this.#upload = null;
    poll("bundles", { every: 2000, signal }, (/** @type {Api.BundleView[]} */ bundles) => {
      this.#bundles = bundles;
    });
  }

  render() {
    const bundles = this.#bundles;
    if (!bundles) return loading();
    const inUse = bundles.filter(({ users }) => users.length > 0).length;
    const undone =
      this.#connection.status?.incidents.filter(({ rolled_back }) => rolled_back) ?? [];
    const upload = () => (this.#upload ??= new Upload(() => (this.#upload = null)));
    const groups = KINDS.map(([kind, title, job]) => {
      const entries = bundles
        .filter((bundle) => bundle.kind === kind)
        .map((bundle) => this.#renderEntry(bundle));
      return entries.length > 0 && card(title, job, h("ul.rows", entries));
    });
    return h(
      "div.stack.bundles",
      h(
        "div.toolbar",
        note(`${counted(bundles.length, "bundle")} installed, ${inUse} in use`),
        !this.#connection.isReadOnly &&
          h("button", { onclick: upload }, icon("upload"), "Upload a bundle"),
      ),
      this.#upload?.render(),
      h("div.stack", undone.slice(-MOST_UNDONE).map(incidentNotice)),
      groups,
    );
  }

  /** @param {Api.BundleView} bundle */
  #renderEntry(bundle) {
    const { digest } = bundle;
    return renderEntry(bundle, {
      isOpen: this.#opened.has(digest),
      toggle: () => this.#opened.delete(digest) || this.#opened.add(digest),
      isReadOnly: this.#connection.isReadOnly,
    });
  }
}
