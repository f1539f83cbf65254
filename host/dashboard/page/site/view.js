// The Site view: the gateways, the links between them, and the health of it all.

import { poll } from "../api/poll.js";
import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { Meter } from "../ui/meter.js";
import { card, loading, note, warning } from "../ui/parts.js";
import {
  renderAffected,
  renderFigures,
  renderFragments,
  renderHealth,
  renderIncidents,
  renderLinks,
} from "./panels.js";
import { renderTree } from "./tree.js";

const TOTALS = /** @type {const} */ ([
  "readings_sent",
  "readings_received",
  "bytes_sent",
  "bytes_received",
]);

export class SiteView {
  /** @type {Api.Site | null} */
  #site = null;
  /** @type {Api.QueryView[]} */
  #queries = [];
  /** @type {Api.SensorView[] | null} */
  #sensors = null;
  #meter = new Meter();
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("../shell/session.js").Visit} visit */
  open({ signal }) {
    this.#meter = new Meter();
    poll("site", { every: 1000, signal }, (/** @type {Api.Site} */ site) => {
      this.#site = site;
      for (const link of site.links) {
        for (const total of TOTALS) this.#meter.note(`${link.neighbour} ${total}`, link[total]);
      }
    });
    poll("queries", { every: 2000, signal }, (/** @type {Api.QueryView[]} */ queries) => {
      this.#queries = queries;
    });
    poll("site/sensors", { every: 3000, signal }, (/** @type {Api.SensorView[]} */ sensors) => {
      this.#sensors = sensors;
    });
  }

  /** @param {Api.ShownStatus} status */
  render(status) {
    const site = this.#site;
    if (!site || !this.#sensors) return loading();
    const away = site.nodes.filter(({ reachable }) => !reachable).map(({ name }) => name);
    const isAlone = site.nodes.length === 1 && !this.#connection.isReadOnly;
    return h(
      "div.stack",
      h(
        "div.stack",
        status.problems.map((problem) => warning(problem)),
      ),
      renderFigures(status, this.#connection.meter),
      h(
        "div.columns",
        h(
          "div.stack",
          card(
            "Gateways",
            counted(site.nodes.length, "gateway"),
            renderTree(site, this.#meter),
            h(
              "div.stack",
              away.map((name) => renderAffected(name, this.#queries)),
            ),
            site.links.length > 0 && renderLinks(site.links, this.#meter),
            isAlone &&
              note(
                "To join another gateway to this one, put ",
                h("code", `uplink: {node: ${site.node}}`),
                " in its manifest.",
              ),
          ),
          renderFragments(this.#queries, away),
        ),
        h("div.stack", renderHealth(this.#sensors), renderIncidents(status.incidents)),
      ),
    );
  }
}
