// The Queries view: a list of them, beside one query or the editor of a new one.

import { poll } from "../api/poll.js";
import { address, linkTo } from "../shell/address.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { empty, loading, pill } from "../ui/parts.js";
import { QueryDetail } from "./detail.js";
import { Editor } from "./editor.js";
import { liveCount } from "./wording.js";

/** Stands for the editor in the address, since no query can have this name. */
const NEW = "+";

export class QueriesView {
  /** @type {Api.QueryView[] | null} */
  #queries = null;
  #editor = new Editor();
  /** @type {QueryDetail | null} */
  #detail = null;
  #subject = "";
  #isEditing = false;
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("../shell/session.js").Visit} visit Of a query's name, `+`, or nothing. */
  open({ signal, subject }) {
    [this.#subject, this.#detail] = [subject, null];
    this.#isEditing = address().parameters.has("edit");
    if (subject === NEW) this.#editor.open(signal, null);
    let watching = new AbortController();
    poll("queries", { every: 1000, signal }, (/** @type {Api.QueryView[]} */ queries) => {
      this.#queries = queries;
      // It stays the one on show, whatever is added before it.
      this.#subject ||= queries.at(0)?.name ?? "";
      const name = this.#chosen?.name;
      if (name === this.#detail?.name) return;
      if (this.#isEditing && this.#chosen) this.#editor.open(signal, this.#chosen);
      watching.abort();
      watching = new AbortController();
      this.#detail = name
        ? new QueryDetail(name, AbortSignal.any([signal, watching.signal]))
        : null;
    });
  }

  get #chosen() {
    return this.#queries?.find(({ name }) => name === this.#subject);
  }

  render() {
    if (!this.#queries) return loading();
    const { isReadOnly } = this.#connection;
    const isWriting = !isReadOnly && (this.#subject === NEW || (this.#isEditing && this.#detail));
    if (this.#queries.length === 0 && !isWriting) {
      return empty(
        "queries",
        "No queries yet",
        h(
          "p",
          "A query runs without end: it picks out readings, pairs sensors that read alike, or follows phenomena.",
        ),
        !isReadOnly &&
          h("a.button.primary", { href: linkTo(`queries/${NEW}`) }, icon("plus"), "New query"),
      );
    }
    const links = this.#queries.map((query) =>
      h(
        "li",
        h(
          "a",
          {
            href: linkTo(`queries/${query.name}`),
            "aria-current": query === this.#chosen && "true",
          },
          h("strong", query.name),
          query.state && pill(query.state),
          h("span.note", liveCount(query)),
        ),
      ),
    );
    return h(
      "div.queries",
      h(
        "nav",
        { "aria-label": "Queries" },
        !isReadOnly && h("a.button", { href: linkTo(`queries/${NEW}`) }, icon("plus"), "New query"),
        h("ul", links),
      ),
      isWriting ? this.#editor.render() : this.#renderChosen(isReadOnly),
    );
  }

  /** @param {boolean} isReadOnly */
  #renderChosen(isReadOnly) {
    if (!this.#detail) return this.#chosen ? loading() : this.#renderMissing();
    return this.#detail.render(isReadOnly, this.#connection.status?.incidents ?? []);
  }

  #renderMissing() {
    return empty(
      "queries",
      `No query is called “${this.#subject}”`,
      h("p", "It may have been removed."),
    );
  }
}
