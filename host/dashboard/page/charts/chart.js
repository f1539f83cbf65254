// One chart: series on common axes, with a readout, and marks for the times that queries were active.

import { showPeriod } from "../shell/period.js";
import { h } from "../ui/dom.js";
import { measure, moment, unitOf } from "../ui/format.js";
import { card, note } from "../ui/parts.js";
import { timeMarks, valueMarks } from "./axes.js";
import { BOX } from "./series.js";

/** @import { Period } from "../shell/period.js" */
/** @import { Series } from "./series.js" */

const COLOURS = 8;
/** As shares of the width: a drag that zooms, and a step of the keyboard. */
const LEAST_DRAG = 0.02;
const KEY_STEP = 0.01;

/** @typedef {{ name: string, spells: (Period & { state: Api.State })[] }} Lane */

/** Where the reader points. The charts of a view share it. */
export class Cursor {
  /** @type {number | null} As a share of the width. */
  at = null;
  /** @type {number | null} Where a drag began. */
  from = null;

  /** @param {Period} period */
  handlers({ from, to }) {
    const timeAt = (/** @type {number} */ share) => Math.round(from + share * (to - from));
    const point = (/** @type {PointerEvent} */ { clientX, currentTarget }) => {
      const { left, width } = /** @type {Element} */ (currentTarget).getBoundingClientRect();
      return (this.at = Math.min(Math.max((clientX - left) / width, 0), 1));
    };
    return {
      onpointermove: point,
      onpointerdown: (/** @type {PointerEvent} */ event) => {
        // A finger reads values, and zooms with the buttons.
        this.from = event.pointerType === "touch" ? null : point(event);
        /** @type {Element} */ (event.currentTarget).setPointerCapture(event.pointerId);
      },
      onpointerup: (/** @type {PointerEvent} */ event) => {
        const end = point(event);
        const [first, last] = [this.from ?? end, end].sort((a, b) => a - b);
        this.from = null;
        if (last - first > LEAST_DRAG) showPeriod({ from: timeAt(first), to: timeAt(last) });
      },
      onmouseleave: () => (this.at = null),
      onkeydown: (/** @type {KeyboardEvent} */ { key }) => {
        const way = { ArrowLeft: -1, ArrowRight: 1 }[key];
        if (way) this.at = Math.min(Math.max((this.at ?? 1) + way * KEY_STEP, 0), 1);
      },
    };
  }
}

export class Chart {
  #title;
  #series;
  #period;
  #marks;
  #paths;

  /**
   * @param {string} title A quantity, or a summary's column.
   * @param {Series[]} series
   * @param {Period} period
   */
  constructor(title, series, period) {
    this.#title = title;
    this.#series = series;
    this.#period = period;
    const [lows, highs] = [series.map(({ low }) => low), series.map(({ high }) => high)];
    this.#marks = valueMarks(Math.min(...lows), Math.max(...highs));
    const range = { low: this.#marks[0], high: this.#marks[this.#marks.length - 1] };
    this.#paths = series.map((it) => it.paths(period, range));
  }

  /** @param {number} time */
  #left(time) {
    const { from, to } = this.#period;
    return (100 * Math.min(Math.max(time - from, 0), to - from)) / (to - from);
  }

  /**
   * @param {Cursor} cursor
   * @param {Lane[]} lanes
   */
  render(cursor, lanes) {
    const { from, to } = this.#period;
    const time = cursor.at === null ? null : from + cursor.at * (to - from);
    const values = this.#marks.map((value, index) => {
      const bottom = `${(100 * index) / (this.#marks.length - 1)}%`;
      return h("div.level", { style: { bottom } }, h("span", measure(value)));
    });
    const times = timeMarks(this.#period, innerWidth < 720 ? 4 : 10).map((mark) => {
      return h(
        "div.instant",
        { style: { left: `${this.#left(mark.time)}%` } },
        h("span", mark.label),
      );
    });
    const unit = unitOf(this.#title);
    return card(
      unit ? `${this.#title}, ${unit}` : this.#title,
      time === null ? "Lowest to highest" : `At ${moment(time)}`,
      h(
        "div.plot",
        {
          tabindex: 0,
          "aria-label": "Chart. Arrow keys move the readout.",
          ...cursor.handlers(this.#period),
        },
        h("div", values),
        h("div", times),
        this.#renderLines(),
        renderCursor(cursor),
      ),
      h(
        "div.lanes",
        lanes.map((lane) => this.#renderLane(lane)),
      ),
      h(
        "ul.readout",
        this.#series.map((it, index) => this.#renderReadout(it, index, time)),
      ),
    );
  }

  #renderLines() {
    const lines = this.#paths.map(({ line, band }, index) =>
      h(
        "g",
        { class: `series-${index % COLOURS}` },
        h("path.band", { d: band }),
        h("path.line", { d: line }),
      ),
    );
    const frame = { viewBox: `0 0 ${BOX} ${BOX}`, preserveAspectRatio: "none" };
    return h("svg", { ...frame, "aria-hidden": "true" }, lines);
  }

  /** @param {Lane} lane */
  #renderLane({ name, spells }) {
    const bars = spells.map(({ from, to, state }) => {
      const style = { left: `${this.#left(from)}%`, right: `${100 - this.#left(to)}%` };
      return h("i", { class: state, style, title: `${state}, ${moment(from)} to ${moment(to)}` });
    });
    return h("div.lane", { "data-query": name }, h("div", bars), note(name));
  }

  /**
   * @param {Series} series
   * @param {number} index
   * @param {number | null} time
   */
  #renderReadout(series, index, time) {
    const reach = KEY_STEP * (this.#period.to - this.#period.from);
    const shown = time === null ? series : series.at(time, reach);
    const [low, high] = [shown?.low ?? null, shown?.high ?? null];
    const text = (low === high ? "" : `${measure(low)} to `) + measure(high, this.#title);
    return h(
      "li",
      { class: `series-${index % COLOURS}` },
      h("i"),
      series.name,
      " ",
      h("strong", text),
    );
  }
}

/** @param {Cursor} cursor */
function renderCursor({ at, from }) {
  if (at === null) return null;
  const [left, right] = [Math.min(at, from ?? at), 1 - Math.max(at, from ?? at)];
  return h("div.cursor", { style: { left: `${100 * left}%`, right: `${100 * right}%` } });
}
