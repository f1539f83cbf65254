// The lists beside the map.

import { linkTo } from "../shell/address.js";
import { h } from "../ui/dom.js";
import { amount, counted, measure, moment, percent, span } from "../ui/format.js";
import { card, figure, note, pill, warning } from "../ui/parts.js";
import { describe, extremesOf } from "./chronicle.js";
import { isFresh, latestOf } from "./frames.js";

/** @import { Chronicle, Sighting } from "./chronicle.js" */

const MOST_PHENOMENA = 8;
const MOST_LISTED = 200;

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
 * @param {Pick<Api.QueryView, "name" | "state" | "doubts" | "quantities">} query As it was then.
 * @param {Sighting[]} sightings
 * @param {Api.SensorView[]} sensors As they were then.
 */
export function renderPhenomena(
  { name, state, doubts, quantities: [quantity] },
  sightings,
  sensors,
) {
  const largest = sightings
    .map((sighting) => sighting.state)
    .sort((a, b) => b.members.length - a.members.length);
  const values = new Map(sensors.map((sensor) => [sensor.id, latestOf(sensor, quantity)?.value]));
  const rows = largest
    .slice(0, MOST_PHENOMENA)
    .sort((a, b) => a.id - b.id)
    .map((change) => {
      // A phenomenon is told of only when its members change, and their values move on meanwhile.
      const known = change.members.flatMap((id) => values.get(id) ?? []);
      const mean = known.length > 0 ? known.reduce((a, b) => a + b) / known.length : change.mean;
      const all = [...known, change.lowest?.value, change.highest?.value].flatMap((it) => it ?? []);
      const [low, high] = [Math.min, Math.max].map((pick) =>
        all.reduce((a, b) => pick(a, b), all[0]),
      );
      return h(
        "li",
        h("span.id", `#${change.id}`),
        h("span", counted(change.members.length, "sensor")),
        h("span.end", { title: "The mean of its members" }, measure(mean, quantity)),
        low < high &&
          h("span.note.extremes", `${measure(low)} to ${measure(high, quantity)} so far`),
      );
    });
  return card(
    "Phenomena",
    state && pill(state),
    state === "unknown" &&
      warning(doubts[0] ?? "a sensor or gateway was silent, or this one was stopped"),
    h("ul.rows.phenomena", rows),
    rows.length === 0 && state !== "unknown" && note("None at this time."),
    largest.length > rows.length &&
      note(`And ${amount(largest.length - rows.length)} smaller ones.`),
    h("a.more", { href: linkTo(`queries/${name}`) }, `Open the query ${name}`),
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
 * @param {Chronicle} chronicle
 * @param {{ from: number, quantity: string, pager: import("../ui/pager.js").Pager }} setting
 * @param {(time: number) => void} view
 */
export function renderEvents({ milestones, lives, isCut }, { from, quantity, pager }, view) {
  const [shown, controls] = pager.cut(milestones.filter(({ at }) => at >= from).reverse());
  const rows = shown.map((change) => {
    const life = lives.get(change.id);
    const extremes = life && change.members.length === 0 ? Object.entries(extremesOf(life)) : [];
    const links = extremes.map(([name, extreme]) => {
      if (!extreme) return null;
      const title = `${extreme.sensor}, ${moment(extreme.time)}`;
      const onclick = () => view(Date.parse(extreme.time));
      return h("button.small", { title, onclick }, `${name} ${measure(extreme.value, quantity)}`);
    });
    return h(
      "li",
      h(
        "button.row",
        { title: "Show this moment", onclick: () => view(change.at) },
        h("span.id", `#${change.id}`),
        h("span", describe(change)),
        h("span.end.note", moment(change.at)),
      ),
      links.length > 0 && h("div.actions.extremes", links),
    );
  });
  return card(
    "Events",
    null,
    rows.length > 0
      ? h("ul.rows.events", rows)
      : note("No phenomenon appeared, merged, split or disappeared in this time."),
    controls,
    isCut && note("There are too many to show. Choose a shorter range for the earlier ones."),
  );
}

/**
 * @param {string} title
 * @param {Api.SensorView[]} sensors
 * @param {string} quantity
 * @param {(id: string) => void} select
 */
export function renderSensors(title, sensors, quantity, select) {
  const rows = sensors.slice(0, MOST_LISTED).map((sensor) => {
    const latest = latestOf(sensor, quantity);
    const age = latest && !isFresh(sensor, latest) ? `, ${span(latest.age_s)} old` : "";
    const value = measure(latest?.value ?? null, quantity) + age;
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
  return (
    rows.length > 0 &&
    card(
      title,
      amount(sensors.length),
      h("ul.rows.unplaced", rows),
      sensors.length > rows.length && note("Find any other by its id."),
    )
  );
}
