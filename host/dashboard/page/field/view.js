// The Field view: sensors and phenomena on a map, now or at a time gone by.

import { h, redraw, submitting, withValue } from "../ui/dom.js";
import { counted } from "../ui/format.js";
import { coded, empty, iconButton, loading, menu } from "../ui/parts.js";
import { toast } from "../ui/toasts.js";
import { frameOf } from "./frames.js";
import { renderLegend } from "./legend.js";
import { FieldMap } from "./map.js";
import { FieldModel } from "./model.js";
import {
  renderEvents,
  renderNoPhenomena,
  renderPhenomena,
  renderScore,
  renderUnplaced,
} from "./panels.js";
import { SensorPanel } from "./sensor.js";
import { renderTimeline } from "./timeline.js";

/** @import { Frame } from "./frames.js" */
/** @import { Scene } from "./map.js" */

const FIRST_SENSOR = `sensors:
  - id: bed-1
    at: {x: 0, y: 2}
    driver: tmp102
    i2c: {bus: 1, address: 0x48}
    every: 1s`;

export class FieldView {
  #connection;
  #model;
  #map = new FieldMap((id) => this.#select(id));
  #signal = AbortSignal.abort();
  /** @type {SensorPanel | null} */
  #panel = null;
  /** @type {number | null} The time that the timeline has gone back to. */
  #viewed = null;
  #sought = "";

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#model = new FieldModel(connection);
  }

  /** @param {AbortSignal} signal */
  open(signal) {
    this.#signal = signal;
    this.#viewed = null;
    this.#model.watch(signal);
    this.#select(this.#panel?.id ?? null);
  }

  /** @param {string | null} id */
  #select(id) {
    this.#panel?.close();
    this.#panel = id === null ? null : new SensorPanel(id, this.#signal);
    redraw();
  }

  #find() {
    const ids = this.#model.sensors?.map(({ id }) => id) ?? [];
    const part = this.#sought.trim().toLowerCase();
    const found =
      ids.find((id) => id === this.#sought) ?? ids.find((id) => id.toLowerCase().includes(part));
    if (found === undefined) toast("warn", `no sensor's id has “${this.#sought}” in it`);
    else this.#select(found);
  }

  /**
   * @param {Frame} latest
   * @returns {Scene}
   */
  #scene(latest) {
    const { frames, chronicle, layout, truth } = this.#model;
    const time = this.#viewed;
    const frame =
      time === null || time >= latest.time
        ? latest
        : (frames.at(time) ?? unseenFrame(layout, time));
    const sightings = chronicle.at(time ?? Infinity);
    const spots = time === null && truth ? truth.spots : frame.spots;
    return {
      frame,
      range: frames.range(frame),
      sightings,
      spots,
      selected: this.#panel?.id ?? null,
    };
  }

  render() {
    const {
      sensors,
      frames: { latest },
    } = this.#model;
    if (!sensors || !latest) return loading();
    if (sensors.length === 0) {
      return empty(
        "field",
        "No sensors yet",
        h(
          "p",
          coded(
            "Run `isotherm sensor scan` to see which chips are plugged in. Add one to the " +
              "gateway's manifest, and load that with `isotherm apply`.",
          ),
        ),
        h("pre", FIRST_SENSOR),
      );
    }
    const scene = this.#scene(latest);
    return h(
      "div.field",
      this.#renderMap(scene, latest, sensors),
      this.#renderPanels(scene, sensors),
    );
  }

  /**
   * @param {Scene} scene
   * @param {Frame} latest
   * @param {Api.SensorView[]} sensors
   */
  #renderMap(scene, latest, sensors) {
    const { layout, frames, chronicle, quantity, query } = this.#model;
    const period = {
      start: Math.min(chronicle.start, (frames.first ?? latest).time),
      end: Math.max(chronicle.end, latest.time),
      viewed: this.#viewed,
    };
    const isMapped = layout.points.length > 0;
    this.#map.show(scene);
    const { left, right, bottom, top } = layout.bounds;
    const shape = Math.min(Math.max((right - left) / (top - bottom) || 1, 0.9), 1.5);
    return h(
      "section.card.stage",
      { "aria-label": "Map" },
      this.#renderToolbar(sensors),
      isMapped
        ? h("div.map", { style: { aspectRatio: String(shape) } }, this.#map.canvas)
        : empty(
            "field",
            "No sensor has a position",
            h(
              "p",
              this.#connection.isReadOnly
                ? "Give --sensors a file with their x and y, or lat and lon, to see them on a map."
                : "Give each an “at” in the manifest, in metres or in degrees, to see them on a map.",
            ),
          ),
      isMapped &&
        h(
          "div.under-map",
          renderLegend(scene, quantity, query !== undefined),
          h(
            "div.zoom",
            iconButton("minus", "Zoom out", () => this.#map.zoom(-1)),
            iconButton("plus", "Zoom in", () => this.#map.zoom(1)),
            iconButton("fit", "Show the whole field", () => this.#map.zoom(-Infinity)),
          ),
        ),
      renderTimeline(chronicle, period, (time) => (this.#viewed = time)),
    );
  }

  /** @param {Api.SensorView[]} sensors */
  #renderToolbar(sensors) {
    const model = this.#model;
    const options = (/** @type {string[]} */ names) =>
      names.map((name) => /** @type {[string, string]} */ ([name, name]));
    const queries = model.queries.map(({ name }) => name);
    return h(
      "div.toolbar",
      model.quantities.length > 0 &&
        menu("Quantity", options(model.quantities), model.quantity, (quantity) =>
          model.choose({ quantity }),
        ),
      model.query &&
        queries.length > 1 &&
        menu("Query", options(queries), model.query.name, (query) => model.choose({ query })),
      h("span.note", counted(sensors.length, "sensor")),
      h(
        "form",
        { role: "search", onsubmit: submitting(() => this.#find()) },
        h("input", {
          type: "search",
          required: true,
          placeholder: "Find a sensor",
          "aria-label": "Find a sensor",
          value: this.#sought,
          oninput: withValue((text) => (this.#sought = text)),
        }),
      ),
    );
  }

  /**
   * @param {Scene} scene
   * @param {Api.SensorView[]} sensors
   */
  #renderPanels({ frame, sightings, selected }, sensors) {
    const { layout, chronicle, quantity, query, truth } = this.#model;
    const sensor = sensors.find(({ id }) => id === selected);
    const unplaced =
      layout.unplaced.length > 0 ? sensors.filter(({ id }) => !layout.indices.has(id)) : [];
    return h(
      "aside.panels",
      sensor && this.#panel?.render(sensor, () => this.#select(null)),
      truth && truth.query === query?.name && renderScore(truth),
      query ? renderPhenomena(query, sightings) : renderNoPhenomena(this.#connection.isReadOnly),
      query && renderEvents(chronicle.milestones, frame.time, (time) => (this.#viewed = time)),
      unplaced.length > 0 && renderUnplaced(unplaced, quantity, (id) => this.#select(id)),
    );
  }
}

/**
 * A time whose phenomena the gateway remembers, but whose values the page did not see.
 * @param {import("./layout.js").Layout} layout
 * @param {number} time
 */
function unseenFrame(layout, time) {
  const frame = frameOf([], { time, layout, spots: [] }, "");
  return { ...frame, values: frame.values.fill(NaN), range: null, periodRange: null };
}
