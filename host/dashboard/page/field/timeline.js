// The timeline: a bar for each phenomenon's life, and a slider that goes back through them.

import { h, withValue } from "../ui/dom.js";
import { moment } from "../ui/format.js";

/** @import { Chronicle, Life } from "./chronicle.js" */

const LANES = 5;
const LANE_PX = 13;
const MOST_LIVES = 150;
const STOPS = 500;
const MARKS = {
  appear: "M-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
  merge: "M0-5 5 0 0 5-5 0z",
  split: "M-4.5 0 4-4.5v9z",
  disappear: "M-1.25-5h2.5v10h-2.5z",
};

/** @typedef {{ start: number, end: number, viewed: number | null, isLive: boolean }} Stretch `viewed` is null at the end. */

/**
 * @param {Chronicle} chronicle
 * @param {Stretch} stretch
 * @param {(time: number | null) => void} view
 */
export function renderTimeline(chronicle, { start, end, viewed, isLive }, view) {
  const length = Math.max(end - start, 1);
  const shareOf = (/** @type {number} */ time) => Math.min(Math.max((time - start) / length, 0), 1);
  const slide = withValue((stop) =>
    view(Number(stop) === STOPS ? null : Math.round(start + (length * Number(stop)) / STOPS)),
  );
  const keys = Object.keys(MARKS).map((event) =>
    h("li", h("svg.mark", { viewBox: "-6 -6 12 12" }, mark(event)), event),
  );
  return h(
    "section.timeline",
    { "aria-label": "Timeline" },
    h(
      "header",
      h("h2", "Timeline"),
      h("ul.legend", { "aria-hidden": "true" }, keys),
      viewed === null || !isLive
        ? h("span.now", moment(viewed ?? end))
        : h(
            "button.primary.small",
            { onclick: () => view(null) },
            `${moment(viewed)} · Back to now`,
          ),
    ),
    h(
      "div.track",
      renderLives(chronicle, start, (time) => `${100 * shareOf(time)}%`),
      h("input", {
        type: "range",
        max: STOPS,
        value: viewed === null ? STOPS : Math.round(STOPS * shareOf(viewed)),
        "aria-label": "Time shown",
        "aria-valuetext": viewed === null && isLive ? "now" : moment(viewed ?? end),
        oninput: slide,
      }),
    ),
    h("footer.note", h("span", moment(start)), h("span", "Drag to look back")),
  );
}

/** @param {string} event */
function mark(event) {
  return h("path", { class: event, d: MARKS[/** @type {keyof typeof MARKS} */ (event)] });
}

/**
 * @param {Chronicle} chronicle
 * @param {number} start
 * @param {(time: number) => string} xOf
 */
function renderLives(chronicle, start, xOf) {
  const lives = [...chronicle.lives.values()].filter((it) => endOf(it) >= start).slice(-MOST_LIVES);
  const heights = laneHeights(lives);
  const bars = lives.map((life) => {
    const y = heights.get(life.id);
    return h("line.life", { x1: xOf(life.changes[0].at), x2: xOf(endOf(life)), y1: y, y2: y });
  });
  const milestones = chronicle.milestones
    .slice(-2 * MOST_LIVES)
    .filter(({ id, at }) => at >= start && heights.has(id));
  const ties = milestones.flatMap(({ id, at, related }) =>
    related
      .filter((other) => heights.has(other))
      .slice(0, LANES)
      .map((other) =>
        h("line.tie", { x1: xOf(at), x2: xOf(at), y1: heights.get(id), y2: heights.get(other) }),
      ),
  );
  const marks = milestones.map(({ id, at, event }) =>
    h("svg", { x: xOf(at), y: heights.get(id) }, mark(event)),
  );
  return h(
    "svg.lives",
    { height: (LANES + 1) * LANE_PX, "aria-hidden": "true" },
    h("g", bars),
    h("g", ties),
    h("g.mark", marks),
  );
}

/** @param {Life} life */
function endOf({ changes }) {
  const last = changes[changes.length - 1];
  return last.members.length > 0 ? Infinity : last.at;
}

/**
 * Gives each life the lane that has been free the longest.
 * @param {Life[]} lives
 */
function laneHeights(lives) {
  const freeFrom = Array.from({ length: LANES }, () => -Infinity);
  return new Map(
    lives.map((life) => {
      const earliest = Math.min(...freeFrom);
      const lane = earliest === Infinity ? life.id % LANES : freeFrom.indexOf(earliest);
      freeFrom[lane] = Math.max(freeFrom[lane], endOf(life));
      return [life.id, (lane + 1) * LANE_PX];
    }),
  );
}
