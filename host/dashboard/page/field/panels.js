// The lists beside the map.

import { h } from "../ui/dom.js";
import { amount, counted, measure, moment, percent, span } from "../ui/format.js";
import { card, figure, note, pill, warning } from "../ui/parts.js";
import { describe } from "./chronicle.js";
import { latestOf } from "./frames.js";

/** @import { Change, Sighting } from "./chronicle.js" */

const MOST_PHENOMENA = 8;
const MOST_EVENTS = 8;
const MOST_UNPLACED = 200;

/** @param {Api.Truth} truth */
export function renderScore({
  true_phenomena = 0,
  captured = null,
  delay_s = null,
  overlap = null,
}) {
  return card(
    "Against the truth",
    null,
    h(
      "dl.figures.score",
      figure("Captured", percent(captured), `of ${counted(true_phenomena, "spot")}`),
      figure("Delay", span(delay_s), "median"),
      figure("Overlap", percent(overlap), "of members"),
    ),
  );
}

/**
 * @param {Api.QueryView} query
 * @param {Sighting[]} sightings
 */
export function renderPhenomena({ name, state, doubts, quantities }, sightings) {
  const largest = sightings
    .map((sighting) => sighting.state)
    .sort((a, b) => b.members.length - a.members.length);
  const rows = largest
    .slice(0, MOST_PHENOMENA)
    .sort((a, b) => a.id - b.id)
    .map(({ id, members, mean }) =>
      h(
        "li",
        h("span.id", `#${id}`),
        h("span", counted(members.length, "sensor")),
        h("span.end", { title: "Mean at its last change" }, measure(mean, quantities[0])),
      ),
    );
  return card(
    "Phenomena",
    state && pill(state),
    state === "unknown" && warning(doubts[0] ?? "a sensor or gateway is silent"),
    h("ul.rows.phenomena", rows),
    rows.length === 0 && note("None at this time."),
    largest.length > rows.length &&
      note(`And ${amount(largest.length - rows.length)} smaller ones.`),
    h("a.more", { href: `#/queries/${name}` }, `Open the query ${name}`),
  );
}

/** @param {boolean} isReadOnly */
export function renderNoPhenomena(isReadOnly) {
  return card(
    "Phenomena",
    null,
    note(
      "A ",
      h("code", "DETECT PHENOMENA"),
      " query outlines groups of nearby sensors that read alike, and follows them as they move.",
    ),
    !isReadOnly && h("a.more", { href: "#/queries/+" }, "Write one"),
  );
}

/**
 * @param {Change[]} milestones
 * @param {number} now
 * @param {(time: number) => void} view
 */
export function renderEvents(milestones, now, view) {
  const rows = milestones
    .slice(-MOST_EVENTS)
    .reverse()
    .map((change) =>
      h(
        "li",
        h(
          "button.row",
          { title: "Show this moment", onclick: () => view(change.at) },
          h("span.id", `#${change.id}`),
          h("span", describe(change)),
          h("span.end.note", moment(change.at, now)),
        ),
      ),
    );
  return card(
    "Events",
    null,
    rows.length > 0
      ? h("ul.rows.events", rows)
      : note("Phenomena that appear, merge, split or disappear are listed here."),
  );
}

/**
 * @param {Api.SensorView[]} sensors
 * @param {string} quantity
 * @param {(id: string) => void} select
 */
export function renderUnplaced(sensors, quantity, select) {
  const rows = sensors.slice(0, MOST_UNPLACED).map((sensor) => {
    const shown = latestOf(sensor, quantity) ? quantity : Object.keys(sensor.values)[0];
    const value = measure(latestOf(sensor, shown)?.value ?? null, shown);
    return h(
      "li",
      h(
        "button.row",
        { onclick: () => select(sensor.id) },
        h("span", sensor.id),
        h("span.end", sensor.health === "ok" ? value : pill(sensor.health)),
      ),
    );
  });
  const mixed = sensors.some(({ at }) => at);
  return card(
    mixed ? "Not on this map" : "Without a position",
    amount(sensors.length),
    mixed && note("Positions in metres and in degrees cannot share a map."),
    h("ul.rows.unplaced", rows),
    sensors.length > rows.length && note("Find any other by its id."),
  );
}
