// Draws the tree of gateways, with the state and traffic of each link.

import { h } from "../ui/dom.js";
import { amount, counted } from "../ui/format.js";
import { pill } from "../ui/parts.js";

/** @import { Tag } from "../ui/dom.js" */
/** @import { Meter } from "../ui/meter.js" */

/**
 * @param {Api.Site} site
 * @param {Meter} meter Of each link's readings, as `NEIGHBOUR readings_sent` and so on.
 */
export function renderTree(site, meter) {
  const names = new Set(site.nodes.map(({ name }) => name));
  /** @type {(gateway: Api.NodeView) => Tag} */
  const branch = (gateway) => {
    const children = site.nodes.filter(({ uplink }) => uplink === gateway.name);
    return h(
      "li",
      names.has(gateway.uplink ?? "") && renderEdge(gateway, site, meter),
      renderGateway(gateway, site),
      children.length > 0 && h("ul", children.map(branch)),
    );
  };
  const roots = site.nodes.filter(({ uplink }) => !names.has(uplink ?? ""));
  return h("div.scroll", { tabindex: 0 }, h("ul.tree", roots.map(branch)));
}

/**
 * @param {Api.NodeView} gateway
 * @param {Api.Site} site
 */
function renderGateway({ name, reachable, sensors }, site) {
  const isSelf = name === site.node;
  return h(
    "div.gateway",
    { class: isSelf && "self" },
    h("strong", name),
    pill(reachable ? "online" : "unreachable"),
    h("span.note", counted(sensors, "sensor"), isSelf && " · this gateway"),
  );
}

/**
 * The link above `gateway`. Only those of the gateway that answers have figures.
 * @param {Api.NodeView} gateway
 * @param {Api.Site} site
 * @param {Meter} meter
 */
function renderEdge({ name, uplink, reachable }, site, meter) {
  const isOwnUplink = name === site.node;
  const far = isOwnUplink ? uplink : uplink === site.node && name;
  const link = site.links.find(({ neighbour }) => neighbour === far);
  const isUp = link?.online ?? reachable;
  const [received, sent] = ["received", "sent"].map((way) => meter.rate(`${far} readings_${way}`));
  const [up, down] = isOwnUplink ? [sent, received] : [received, sent];
  const traffic = `↑ ${amount(up)}${down ? `  ↓ ${amount(down)}` : ""} readings/s`;
  return h("div.edge", { class: !isUp && "down" }, link && h("span", isUp ? traffic : "link down"));
}
