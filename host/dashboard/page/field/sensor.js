// The panel of one sensor, with its recent values.

import { path } from "../api/client.js";
import { Inquiry } from "../api/history.js";
import { poll, rest } from "../api/poll.js";
import { BOX, seriesOfStretches, seriesOfValues } from "../charts/series.js";
import { linkTo } from "../shell/address.js";
import { HOUR_MS } from "../shell/period.js";
import { h } from "../ui/dom.js";
import { measure, moment, place, span, tally } from "../ui/format.js";
import { card, facts, iconButton, note, pill, shortcomings, warning } from "../ui/parts.js";
import { isFresh, latestOf } from "./frames.js";

/** @import { Series } from "../charts/series.js" */
/** @import { Period } from "../shell/period.js" */

const POINTS = 280;
const FAR_EVERY_MS = 10_000;

export class SensorPanel {
  /** @type {Map<string, Series>} By quantity. */
  #series = new Map();
  #closed = new AbortController();
  #inquiry;
  #period;

  /**
   * @param {Api.SensorView} sensor
   * @param {{ signal: AbortSignal, period: Period | null }} visit
   * @param {import("../shell/connection.js").Connection} connection
   */
  constructor({ id, source }, visit, connection) {
    const signal = AbortSignal.any([visit.signal, this.#closed.signal]);
    this.id = id;
    this.#period = visit.period;
    this.#inquiry = new Inquiry(signal);
    this.hasArchive = !connection.isRecording;
    if (visit.period) this.#recall(visit.period, signal);
    else if (source === "remote") this.#watchFar(connection, signal);
    else {
      poll(
        path`sensors/${id}/readings`,
        { every: 1000, signal },
        (/** @type {Api.Sample[]} */ all) => {
          this.#take(all, (own) => {
            return seriesOfValues(
              id,
              own.map((it) => ({ ...it, time: Date.parse(it.time) })),
              1,
            );
          });
        },
      );
    }
  }

  /**
   * @template {{ quantity: string }} T
   * @param {T[]} all
   * @param {(own: T[]) => Series} seriesOf
   */
  #take(all, seriesOf) {
    const groups = [...Map.groupBy(all, ({ quantity }) => quantity)];
    this.#series = new Map(groups.map(([quantity, own]) => [quantity, seriesOf(own)]));
  }

  /**
   * @param {Period} period
   * @param {AbortSignal} signal
   */
  async #recall(period, signal) {
    const inquiry = new Inquiry(signal);
    this.#inquiry = await inquiry.run(async () => {
      /** @type {Api.Stretch[]} */
      const all = await inquiry.read("series", { sensor: this.id, ...period, points: `${POINTS}` });
      this.#take(all, (own) => seriesOfStretches(own)[0]);
    });
  }

  /**
   * @param {import("../shell/connection.js").Connection} connection
   * @param {AbortSignal} signal
   */
  async #watchFar(connection, signal) {
    for (; !signal.aborted; await rest(FAR_EVERY_MS, signal)) {
      const { now } = connection;
      if (!document.hidden) await this.#recall({ from: now - HOUR_MS, to: now }, signal);
    }
  }

  close() {
    this.#closed.abort();
  }

  /**
   * @param {Api.SensorView} sensor As it was at `viewed`.
   * @param {number | null} viewed
   * @param {() => void} close
   */
  render(sensor, viewed, close) {
    const { id, node, source, at, tags, values, health, reason, hint, faults, period_s } = sensor;
    const charts = [...new Set([...Object.keys(values), ...this.#series.keys()])].map(
      (quantity) => {
        const latest = latestOf(sensor, quantity);
        const age = latest && !isFresh(sensor, latest) ? `, ${span(latest.age_s)} old` : "";
        return h(
          "div.series",
          h("div", h("strong", measure(latest?.value ?? null, quantity)), note(quantity + age)),
          renderChart(this.#series.get(quantity), this.#period, viewed),
        );
      },
    );
    const unheard =
      viewed === null ? "It has given no reading yet." : "It has no reading for this time.";
    return card(
      "Sensor",
      [viewed !== null && moment(viewed), iconButton("close", "Close the sensor", close)],
      h("h3.sensor-name", { "aria-live": "polite" }, h("span", id), pill(health)),
      reason && warning(reason, hint),
      h("div", charts.length > 0 ? charts : note(unheard)),
      h("div.stack", shortcomings(this.#inquiry)),
      this.hasArchive && h("a.more", { href: linkTo("charts", { sensor: id }) }, "Open in Charts"),
      facts([
        ["Sampled", viewed === null && period_s !== null && `every ${span(period_s)}`],
        ["Position", at && place(at)],
        ["Gateway", source !== "file" && node],
        ["Source", source],
        ["Faults", tally(faults)],
        ...Object.entries(tags),
      ]),
    );
  }
}

/**
 * @param {Series | undefined} series
 * @param {Period | null} period Without one, the series fills the width.
 * @param {number | null} viewed
 */
function renderChart(series, period, viewed) {
  if (!series || series.points.length === 0) return null;
  const { points, low, high } = series;
  const { from, to } = period ?? { from: points[0].time, to: points[points.length - 1].time };
  const { line, band } = series.paths({ from, to }, series);
  const x =
    viewed !== null && viewed >= from && viewed <= to && (BOX * (viewed - from)) / (to - from || 1);
  const summary = `${measure(low)} to ${measure(high)}`;
  const frame = { viewBox: `0 0 ${BOX} ${BOX}`, preserveAspectRatio: "none" };
  return h(
    "figure.chart.series-0",
    h(
      "svg",
      { ...frame, role: "img", "aria-label": `Its values, from ${summary}` },
      h("path.band", { d: band }),
      h("path.line", { d: line }),
      x !== false && h("path.line.viewed", { d: `M${x} 0V${BOX}` }),
    ),
    h("figcaption.note", h("span", `since ${moment(from)}`), h("span", summary)),
  );
}
