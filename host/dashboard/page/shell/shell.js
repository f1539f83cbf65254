// The frame around the views: signing in, the top bar, and which view the address names.

import { setToken, takeTokenFromLink, token } from "../api/token.js";
import { BundlesView } from "../bundles/view.js";
import { FieldView } from "../field/view.js";
import { QueriesView } from "../queries/view.js";
import { SiteView } from "../site/view.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { iconButton, loading } from "../ui/parts.js";
import { renderToasts } from "../ui/toasts.js";
import { Connection } from "./connection.js";
import { renderPlayback } from "./playback.js";
import { renderSignIn } from "./sign-in.js";
import { switchTheme } from "./theme.js";

/**
 * @typedef {object} View
 * @property {(signal: AbortSignal, subject: string) => void} open Keeps it fresh until `signal`.
 * @property {(status: Api.ShownStatus) => import("../ui/dom.js").Tag} render
 */

/** @typedef {{ name: import("../ui/icons.js").Icon, title: string, view: View }} Tab */

export class Shell {
  #connection = new Connection();
  /** @type {Tab[]} */
  #tabs = [
    { name: "field", title: "Field", view: new FieldView(this.#connection) },
    { name: "queries", title: "Queries", view: new QueriesView(this.#connection) },
    { name: "site", title: "Site", view: new SiteView(this.#connection) },
    { name: "bundles", title: "Bundles", view: new BundlesView(this.#connection) },
  ];
  #tab = this.#tabs[0];
  #session = new AbortController();
  #visit = new AbortController();
  #refused = false;

  constructor() {
    takeTokenFromLink();
    this.#useToken(token());
    addEventListener("hashchange", () =>
      takeTokenFromLink() ? this.#useToken(token()) : this.#navigate(),
    );
  }

  /** @param {string | null} value */
  #useToken(value, refused = false) {
    setToken(value);
    this.#refused = refused;
    this.#session.abort();
    this.#session = new AbortController();
    if (value !== null)
      this.#connection.watch(this.#session.signal, () => this.#useToken(null, true));
    this.#navigate();
  }

  /** Opens the view that an address such as `#/queries/frost` names. */
  #navigate() {
    const [, name, subject = ""] = location.hash.split("/");
    this.#tab = this.#tabs.find((tab) => tab.name === name) ?? this.#tabs[0];
    this.#visit.abort();
    this.#visit = new AbortController();
    if (token() !== null) this.#tab.view.open(this.#visit.signal, subject);
    redraw();
  }

  render() {
    if (token() === null) return renderSignIn(this.#refused, (value) => this.#useToken(value));
    const { status, lostAt } = this.#connection;
    const { name, title, view } = this.#tab;
    const heading = [title, status?.node, "Isotherm"].filter(Boolean).join(" · ");
    if (document.title !== heading) document.title = heading;
    return h(
      "div.shell",
      this.#renderBar(status),
      this.#connection.renderBanner(),
      h(
        "main",
        { key: name, class: lostAt !== null && "stale" },
        h("h1.unseen", title),
        status ? view.render(status) : loading(),
      ),
      renderToasts(),
    );
  }

  /** @param {Api.ShownStatus | null} status */
  #renderBar(status) {
    const problems = status?.problems.length ?? 0;
    const tabs = this.#tabs.map((tab) =>
      h(
        "a",
        { href: `#/${tab.name}`, "aria-current": tab === this.#tab && "page" },
        icon(tab.name),
        tab.title,
        tab.name === "site" && problems > 0 && h("span.badge", { title: "Problems" }, problems),
      ),
    );
    return h(
      "header.bar",
      h(
        "div.brand",
        h("img", { src: "assets/icon.svg", alt: "", width: 24, height: 24 }),
        h("strong", "Isotherm"),
        h("span", status?.node),
      ),
      h("nav", { "aria-label": "Views" }, tabs),
      status?.playback && renderPlayback(status.playback),
      h(
        "div.tools",
        iconButton("theme", "Switch between light and dark", switchTheme),
        iconButton("leave", "Sign out", () => this.#useToken(null)),
      ),
    );
  }
}
