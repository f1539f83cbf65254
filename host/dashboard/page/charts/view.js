// The Charts view: sensors' readings or a summary's columns, over any period.

import { get, problemOf } from "../api/client.js";
import { Inquiry } from "../api/history.js";
import { rest } from "../api/poll.js";
import { HOUR_MS, showPeriod } from "../shell/period.js";
import { h, redraw } from "../ui/dom.js";
import { icon } from "../ui/icons.js";
import { empty, iconButton, loading, note, shortcomings } from "../ui/parts.js";
import { toastProblem } from "../ui/toasts.js";
import { Cursor } from "./chart.js";
import { choiceOf, Picker } from "./picker.js";
import { drawSensors, drawSummary, readLanes } from "./sources.js";

/** @import { Period } from "../shell/period.js" */

/** Each time, far gateways send the points of the whole hour. */
const LIVE_EVERY_MS = { alone: 5000, linked: 60_000 };

/**
 * @typedef {object} Shown
 * @property {Period} period
 * @property {Inquiry} inquiry
 * @property {import("./sources.js").Drawing | null} drawing
 * @property {import("./chart.js").Lane[]} lanes
 */

export class ChartsView {
  /** @type {Api.SensorView[]} */
  #sensors = [];
  /** @type {Api.QueryView[]} */
  #queries = [];
  /** @type {Shown | null} */
  #shown = null;
  #picker = new Picker();
  #cursor = new Cursor();
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("../shell/session.js").Visit} visit */
  async open({ signal, period }) {
    [this.#shown, this.#cursor] = [null, new Cursor()];
    do {
      const { now, status } = this.#connection;
      if (!document.hidden || !this.#shown)
        await this.#load(period ?? { from: now - HOUR_MS, to: now }, signal);
      await rest(status?.links.length ? LIVE_EVERY_MS.linked : LIVE_EVERY_MS.alone, signal);
    } while (!signal.aborted && (!period || this.#hasFailed));
  }

  get #hasFailed() {
    return this.#shown?.inquiry.problem?.kind === "unavailable";
  }

  /**
   * @param {Period} period
   * @param {AbortSignal} signal
   */
  async #load(period, signal) {
    const inquiry = new Inquiry(signal);
    /** @type {Shown} */
    const shown = { period, inquiry, drawing: null, lanes: this.#shown?.lanes ?? [] };
    await inquiry.run(async () => {
      [this.#sensors, this.#queries] = await Promise.all([
        get("sensors", signal),
        get("queries", signal),
      ]);
      this.#sensors.sort((a, b) => a.id.localeCompare(b.id, "en", { numeric: true }));
      const { summary, ...wanted } = choiceOf(this.#sensors, this.#queries);
      if (summary) shown.drawing = await drawSummary(summary, period, inquiry);
      else if (wanted.sensor.length > 0) shown.drawing = await drawSensors(wanted, period, inquiry);
      signal.throwIfAborted();
      this.#shown = shown;
      redraw();
      shown.lanes = await readLanes(this.#queries, period, inquiry);
    });
    if (!signal.aborted) this.#shown = shown;
  }

  render() {
    return h(
      "div.charts",
      this.#shown ? this.#renderShown(this.#shown) : loading(),
      h("aside", this.#picker.render(this.#sensors, this.#queries)),
    );
  }

  /** @param {Shown} shown */
  #renderShown({ period, inquiry, drawing, lanes }) {
    const charts = drawing?.charts ?? [];
    const zoom = (/** @type {number} */ factor) => {
      const centre = period.from + (this.#cursor.at ?? 0.5) * (period.to - period.from);
      const scaled = (/** @type {number} */ end) => Math.round(centre + factor * (end - centre));
      const [from, to] = [scaled(period.from), Math.min(scaled(period.to), this.#connection.now)];
      if (to - from >= 1000) showPeriod({ from, to });
    };
    const save = () => drawing?.download().catch((error) => toastProblem(problemOf(error)));
    const advice = drawing
      ? "The archive has none of these for this time."
      : "Choose some sensors.";
    return h(
      "div.stack",
      h(
        "div.toolbar",
        iconButton("minus", "Zoom out", () => zoom(3)),
        iconButton("plus", "Zoom in", () => zoom(1 / 3)),
        note("Drag across a chart to zoom."),
        charts.length > 0 &&
          h(
            "button.end",
            { onclick: save },
            icon("download"),
            drawing?.isThinned ? "CSV, thinned" : "CSV",
          ),
      ),
      h("div.stack", shortcomings(inquiry)),
      charts.length === 0 && !inquiry.problem && empty("charts", "Nothing to draw", h("p", advice)),
      charts.map((chart) => chart.render(this.#cursor, lanes)),
    );
  }
}
