// The Site view's figures and tables.

import { linkTo } from "../shell/address.js";
import { h } from "../ui/dom.js";
import { amount, bytes, counted, moment, some, span, tally } from "../ui/format.js";
import { sentence } from "../ui/messages.js";
import { card, coded, figure, note, pill, table, warning } from "../ui/parts.js";

/** @import { Meter } from "../ui/meter.js" */

const MOST_UNWELL = 100;
/** @type {Api.Health[]} */
const HEALTHS = ["ok", "waiting", "silent", "unhealthy"];

/**
 * @param {Api.ShownStatus} status
 * @param {Meter} meter
 */
export function renderFigures(
  { uptime_s, version, broker, readings, spool, archive, dropped, playback },
  meter,
) {
  const total = Object.values(dropped).reduce((sum, count) => sum + count, 0);
  const isGateway = playback?.of !== "replay";
  return h(
    "dl.card.figures",
    figure("Readings", `${amount(meter.rate("readings"))} /s`, `${amount(readings)} in all`),
    figure("Dropped", amount(total), tally(dropped) || "nothing lost"),
    isGateway &&
      figure(
        "Broker",
        broker.online ? "Online" : "Offline",
        broker.embedded ? "embedded" : broker.url,
      ),
    isGateway && figure("Spool", amount(spool.messages), "results wait for the broker"),
    archive && figure("Archive", bytes(archive.bytes), `of ${bytes(archive.max_bytes)}`),
    figure("Up for", span(uptime_s), `version ${version}`),
  );
}

/**
 * @param {Api.LinkView[]} links
 * @param {Meter} meter
 */
export function renderLinks(links, meter) {
  const rows = links.map((link) => {
    const traffic = (/** @type {"sent" | "received"} */ way) => [
      `${bytes(meter.rate(`${link.neighbour} bytes_${way}`))}/s`,
      note(counted(link[`readings_${way}`], "reading")),
    ];
    const spool = [amount(link.spool.messages), note(bytes(link.spool.bytes))];
    return [
      link.neighbour,
      pill(link.online ? "online" : "offline"),
      traffic("received"),
      traffic("sent"),
      spool,
    ];
  });
  return table(["Link", "State", "#In", "#Out", "#Spool"], rows);
}

/**
 * @param {string} gateway One that is out of reach.
 * @param {Api.QueryView[]} queries
 */
export function renderAffected(gateway, queries) {
  const isAffected = (/** @type {Api.QueryView} */ { fragments, doubts, places }) =>
    fragments.some(({ sources, runs_at }) => runs_at === gateway || sources.includes(gateway)) ||
    [...doubts, ...places].some((text) => text.includes(`\`${gateway}\``));
  const names = queries.filter(isAffected).map(({ name }) => `\`${name}\``);
  const effect =
    names.length > 0 ? `which affects ${some(names, 12)}` : "and no query here draws on it";
  return warning(`gateway \`${gateway}\` is out of reach, ${effect}`);
}

/**
 * @param {Api.QueryView[]} queries
 * @param {string[]} away The gateways that are out of reach.
 */
export function renderFragments(queries, away) {
  const rows = queries.flatMap(({ name, fragments }) =>
    fragments.map(({ terms, towards, runs_at, sources, covered_by }) => [
      h("a", { href: linkTo(`queries/${name}`) }, name),
      terms.join(", "),
      towards === null
        ? pill("waiting", "warn")
        : [
            away.includes(runs_at ?? towards)
              ? pill(`${runs_at ?? towards} is away`, "warn")
              : (runs_at ?? towards),
            sources.some((source) => source !== runs_at) && note(`from ${some(sources)}`),
          ],
      towards === null
        ? "no sensor suits it"
        : sources.some((source) => away.includes(source))
          ? `nothing comes from ${some(sources.filter((source) => away.includes(source)))}`
          : covered_by.length > 0
            ? `covered by ${some(covered_by)}`
            : "forwarded",
    ]),
  );
  return card(
    "Fragments",
    null,
    rows.length > 0
      ? table(["Query", "Terms", "Runs on", "How"], rows)
      : note(
          "When a query needs another gateway's sensors, part of it runs there, and is listed here.",
        ),
  );
}

/** @param {Api.SensorView[]} sensors */
export function renderHealth(sensors) {
  /** @type {Map<string, Map<Api.Health, number>>} */
  const gateways = new Map();
  for (const { node, health } of sensors) {
    const counts = gateways.get(node) ?? new Map();
    gateways.set(node, counts.set(health, (counts.get(health) ?? 0) + 1));
  }
  const tallies = [...gateways].map(([node, counts]) => [
    node,
    ...HEALTHS.map((health) => amount(counts.get(health))),
  ]);
  const unwell = sensors.filter(({ health }) => health === "silent" || health === "unhealthy");
  const rows = unwell
    .slice(0, MOST_UNWELL)
    .map(({ id, node, health, reason, hint }) =>
      h(
        "li",
        h("div", h("strong", id), ` on ${node} `, pill(health)),
        note(coded([reason, hint].flatMap((text) => (text ? sentence(text) : [])).join(" "))),
      ),
    );
  return card(
    "Sensor health",
    unwell.length > rows.length && `The first ${rows.length} of ${amount(unwell.length)}`,
    sensors.length > 0
      ? table(["Gateway", "#OK", "#Waiting", "#Silent", "#Unhealthy"], tallies)
      : note("There are no sensors yet."),
    rows.length > 0 && h("ul.entries", { tabindex: 0 }, rows),
  );
}

/** @param {Api.Incident[]} incidents */
export function renderIncidents(incidents) {
  const rows = incidents
    .toReversed()
    .map(({ time, bundle, user, reason, log, rolled_back }) =>
      h(
        "li",
        h(
          "div",
          h("strong", bundle),
          coded(` in ${user} `),
          rolled_back && pill("rolled back", "warn"),
        ),
        note(coded(`${moment(time)} · ${sentence(reason)}`)),
        log.length > 0 && h("pre", log.join("\n")),
      ),
    );
  return card(
    "Incidents",
    null,
    rows.length > 0
      ? h("ul.entries", { tabindex: 0 }, rows)
      : note("No bundle has misbehaved since the gateway started."),
  );
}
