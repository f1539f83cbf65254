// All that the page knows under one token: the top bar, and the view that the address names.

import { AlarmsView } from "../alarms/view.js";
import { AlarmWatch } from "../alarms/watch.js";
import { BundlesView } from "../bundles/view.js";
import { ChartsView } from "../charts/view.js";
import { FieldView } from "../field/view.js";
import { QueriesView } from "../queries/view.js";
import { SiteView } from "../site/view.js";
import { h } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { iconButton, loading } from "../ui/parts.js";
import { renderToasts } from "../ui/toasts.js";
import { zoneName } from "../ui/zone.js";
import { address, linkTo } from "./address.js";
import { Connection } from "./connection.js";
import { PeriodControl, periodOf } from "./period.js";
import { renderPlayback } from "./playback.js";
import { switchTheme } from "./theme.js";

/**
 * @typedef {object} Visit
 * @property {AbortSignal} signal Ends it.
 * @property {string} subject
 * @property {import("./period.js").Period | null} period Null for the present.
 */

/**
 * @typedef {object} View
 * @property {(visit: Visit) => void} open Keeps it fresh until the visit ends.
 * @property {(status: Api.ShownStatus) => import("../ui/dom.js").Tag} render
 */

/** @typedef {{ name: import("../ui/icons.js").Icon, title: string, view: View }} Tab */

const phone = matchMedia("(max-width: 720px)");
const WITH_PAST = ["field", "charts", "alarms"];
const WITHOUT_ARCHIVE = ["field", "queries", "site", "bundles"];

export class Session {
  #connection = new Connection();
  #alarms = new AlarmWatch();
  /** @type {Tab[]} */
  #all = [
    { name: "field", title: "Field", view: new FieldView(this.#connection) },
    { name: "charts", title: "Charts", view: new ChartsView(this.#connection) },
    { name: "alarms", title: "Alarms", view: new AlarmsView(this.#connection, this.#alarms) },
    { name: "queries", title: "Queries", view: new QueriesView(this.#connection) },
    { name: "site", title: "Site", view: new SiteView(this.#connection) },
    { name: "bundles", title: "Bundles", view: new BundlesView(this.#connection) },
  ];
  #tab = this.#all[0];
  /** @type {Visit["period"]} */
  #period = null;
  #control = new PeriodControl();
  #ended = new AbortController();
  #visit = new AbortController();
  #leave;

  /** @param {(wasRefused: boolean) => void} leave */
  constructor(leave) {
    this.#leave = leave;
    const met = () => {
      this.#alarms.watch(this.#ended.signal);
      this.navigate();
    };
    this.#connection.watch(this.#ended.signal, { met, denied: () => leave(true) });
  }

  end() {
    this.#ended.abort();
    this.#visit.abort();
  }

  get #tabs() {
    const { isRecording } = this.#connection;
    return this.#all.filter(({ name }) => !isRecording || WITHOUT_ARCHIVE.includes(name));
  }

  /** Opens the view that the address names. */
  navigate() {
    const { status, isRecording, now } = this.#connection;
    if (!status) return;
    const { view, subject } = address();
    const wanted = view || (phone.matches ? "alarms" : "field");
    this.#tab = this.#tabs.find(({ name }) => name === wanted) ?? this.#all[0];
    this.#period = isRecording ? null : periodOf(now);
    this.#visit.abort();
    this.#visit = new AbortController();
    this.#tab.view.open({ signal: this.#visit.signal, subject, period: this.#period });
  }

  render() {
    const { status, lostAt, isRecording, now } = this.#connection;
    const { name, title, view } = this.#tab;
    const heading = [title, status?.node, "Isotherm"].filter(Boolean).join(" · ");
    if (document.title !== heading) document.title = heading;
    const hasPast = !isRecording && WITH_PAST.includes(name);
    return h(
      "div.shell",
      this.#renderBar(status),
      this.#connection.renderBanner(),
      name !== "alarms" && this.#alarms.renderBanner(),
      status &&
        h(
          "div.period",
          hasPast ? this.#control.render(this.#period, now) : [],
          h("span.note.zone", `Times in ${zoneName()}`),
        ),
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
    const [problems, raised] = [status?.problems.length ?? 0, this.#alarms.raisedCount];
    const tabs = this.#tabs.map((tab) =>
      h(
        "a",
        { href: linkTo(tab.name), "aria-current": tab === this.#tab && "page" },
        icon(tab.name),
        tab.title,
        tab.name === "site" && problems > 0 && h("span.badge", { title: "Problems" }, problems),
        tab.name === "alarms" && raised > 0 && h("span.badge.bad", { title: "Raised" }, raised),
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
      h("nav", { "aria-label": "Views" }, status ? tabs : []),
      status?.playback && renderPlayback(status.playback),
      h(
        "div.tools",
        iconButton("theme", "Switch between light and dark", switchTheme),
        iconButton("leave", "Sign out", () => this.#leave(false)),
      ),
    );
  }
}
