// The panel of one sensor, with its recent values.

import { path } from "../api/client.js";
import { poll } from "../api/poll.js";
import { h } from "../ui/dom.js";
import { measure, moment, place, span, tally } from "../ui/format.js";
import { card, facts, iconButton, note, pill, warning } from "../ui/parts.js";

const CHART = { width: 280, height: 64 };

export class SensorPanel {
  /** @type {Api.Sample[]} */
  #samples = [];
  #closed = new AbortController();

  /**
   * @param {string} id
   * @param {AbortSignal} signal
   */
  constructor(id, signal) {
    this.id = id;
    const options = { every: 1000, signal: AbortSignal.any([signal, this.#closed.signal]) };
    poll(path`sensors/${id}/readings`, options, (/** @type {Api.Sample[]} */ samples) => {
      this.#samples = samples;
    });
  }

  close() {
    this.#closed.abort();
  }

  /**
   * @param {Api.SensorView} sensor
   * @param {() => void} close
   */
  render(sensor, close) {
    const { id, node, source, at, tags, values, health, reason, hint, faults, period_s } = sensor;
    const charts = Object.entries(values).map(([quantity, latest]) =>
      h(
        "div.series",
        h(
          "div",
          h("strong", measure(latest.value, quantity)),
          note(`${quantity}, ${age(latest.age_s)}`),
        ),
        renderChart(this.#samples.filter((sample) => sample.quantity === quantity)),
      ),
    );
    const unheard =
      source === "remote"
        ? "No query has asked its gateway for a reading."
        : "It has given no reading yet.";
    return card(
      "Sensor",
      iconButton("close", "Close the sensor", close),
      h("h3.sensor-name", { "aria-live": "polite" }, h("span", id), pill(health)),
      reason && warning(reason, hint),
      h("div", charts.length > 0 ? charts : note(unheard)),
      facts([
        ["Sampled", period_s !== null && `every ${span(period_s)}`],
        ["Position", at && place(at)],
        ["Gateway", source !== "file" && node],
        ["Source", source],
        ["Faults", tally(faults)],
        ...Object.entries(tags),
      ]),
    );
  }
}

/** @param {number} seconds */
function age(seconds) {
  return seconds < 2 ? "just now" : `${span(seconds)} ago`;
}

/** @param {Api.Sample[]} samples Oldest first. */
function renderChart(samples) {
  if (samples.length < 2) return null;
  const times = samples.map(({ time }) => Date.parse(time));
  const values = samples.map(({ value }) => value);
  const [start, end, low, high] = [
    times[0],
    times[times.length - 1],
    Math.min(...values),
    Math.max(...values),
  ];
  const { width, height } = CHART;
  const points = values.map((value, index) => {
    const share = high > low ? (value - low) / (high - low) : 0.5;
    return `${(width * (times[index] - start)) / (end - start || 1)},${height - 4 - (height - 8) * share}`;
  });
  const summary = `${measure(low)} to ${measure(high)}`;
  const frame = { viewBox: `0 0 ${width} ${height}`, preserveAspectRatio: "none" };
  return h(
    "figure.chart",
    h(
      "svg",
      { ...frame, role: "img", "aria-label": `Recent values, from ${summary}` },
      h("polygon", { points: `0,${height} ${points.join(" ")} ${width},${height}` }),
      h("polyline", { points: points.join(" ") }),
    ),
    h("figcaption.note", h("span", `since ${moment(start)}`), h("span", summary)),
  );
}
