// The Field view: sensors and phenomena on a map, now or at a time gone by.

import { address, remember } from "../shell/address.js";
import { h, redraw } from "../ui/dom.js";
import { Pager } from "../ui/pager.js";
import { coded, empty, iconButton, loading, shortcomings } from "../ui/parts.js";
import { frameOf, widest } from "./frames.js";
import { renderLegend } from "./legend.js";
import { FieldMap } from "./map.js";
import { FieldModel } from "./model.js";
import {
  renderEvents,
  renderNoPhenomena,
  renderPhenomena,
  renderScore,
  renderSensors,
} from "./panels.js";
import { Past } from "./past.js";
import { SensorPanel } from "./sensor.js";
import { renderTimeline } from "./timeline.js";
import { Toolbar } from "./toolbar.js";

/** @import { Frame } from "./frames.js" */
/** @import { Scene } from "./map.js" */

const FIRST_SENSOR = `sensors:
  - id: bed-1
    at: {x: 0, y: 2}
    driver: tmp102
    i2c: {bus: 1, address: 0x48}
    every: 1s`;

const EVENTS_A_PAGE = 8;
/** Browsers object to an address that changes with every step of a slider. */
const REMEMBER_AFTER_MS = 250;

export class FieldView {
  #connection;
  #model;
  #toolbar;
  #map = new FieldMap((id) => this.#select(id));
  /** @type {import("../shell/session.js").Visit} */
  #visit = { signal: AbortSignal.abort(), subject: "", period: null };
  #past = new Past(this.#visit.signal);
  #pager = new Pager(EVENTS_A_PAGE);
  /** @type {string | null} */
  #selected = null;
  /** @type {SensorPanel | null} */
  #panel = null;
  /** @type {number | null} The time that the timeline has gone back to. */
  #viewed = null;
  /** @type {import("./colours.js").Range | null} Of the moments of the past that have been shown. */
  #pastRange = null;
  #remembering = 0;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
    this.#model = new FieldModel(connection);
    this.#toolbar = new Toolbar(this.#model, (id) => this.#select(id));
  }

  /** @param {import("../shell/session.js").Visit} visit */
  open(visit) {
    const at = Date.parse(address().parameters.get("at") ?? "");
    [this.#visit, this.#viewed] = [visit, Number.isNaN(at) ? null : at];
    [this.#past, this.#pager] = [new Past(visit.signal), new Pager(EVENTS_A_PAGE)];
    [this.#panel, this.#pastRange] = [null, null];
    this.#model.watch(visit);
  }

  /** @param {string | null} id */
  #select(id) {
    this.#panel?.close();
    [this.#selected, this.#panel] = [id, null];
    redraw();
  }

  /** @param {number | null} time */
  #view(time) {
    this.#viewed = time;
    const { signal } = this.#visit;
    clearTimeout(this.#remembering);
    this.#remembering = setTimeout(() => {
      if (!signal.aborted) remember({ at: time === null ? null : new Date(time).toISOString() });
    }, REMEMBER_AFTER_MS);
  }

  /** The time on show; null for the present. */
  get #time() {
    return this.#viewed ?? this.#visit.period?.to ?? null;
  }

  /**
   * The map, and the sensors as they were at the time on show.
   * @param {Frame} latest
   * @param {Api.SensorView[]} present
   * @returns {[Scene, Api.SensorView[]]}
   */
  #scene(latest, present) {
    const { frames, chronicle, layout, truth, quantity } = this.#model;
    const [time, selected] = [this.#time, this.#selected];
    const sightings = chronicle.at(time ?? Infinity);
    if (time === null) {
      const spots = truth?.spots ?? [];
      return [{ frame: latest, range: frames.range, sightings, spots, selected }, present];
    }
    if (!this.#connection.isRecording) this.#past.seek(time, present);
    const seen = this.#connection.isRecording ? frames.at(time) : undefined;
    const sensors = this.#past.moment?.sensors ?? asSeen(present, seen, quantity);
    this.#model.learnQuantities(sensors);
    // How often sensors are sampled now says nothing of then.
    const frame = seen ?? {
      ...frameOf(sensors, { time, layout, spots: [] }, quantity),
      periodRange: null,
    };
    this.#pastRange = widest([this.#pastRange, frame.range]);
    return [{ frame, range: this.#pastRange, sightings, spots: [], selected }, sensors];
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
    const [scene, shown] = this.#scene(latest, sensors);
    return h(
      "div.field",
      this.#renderMap(scene, latest, sensors),
      this.#renderPanels(scene, shown),
    );
  }

  /**
   * @param {Scene} scene
   * @param {Frame} latest
   * @param {Api.SensorView[]} sensors
   */
  #renderMap(scene, latest, sensors) {
    const { layout, frames, chronicle, quantity, query } = this.#model;
    const { period } = this.#visit;
    const stretch = {
      start:
        period?.from ??
        Math.min(chronicle.start, (frames.first ?? latest).time, this.#viewed ?? Infinity),
      end: period?.to ?? Math.max(chronicle.end, latest.time),
      viewed: this.#viewed,
      isLive: !period,
    };
    const isMapped = layout.points.length > 0;
    const isBehind =
      !this.#connection.isRecording &&
      this.#time !== null &&
      this.#past.moment?.time !== this.#time;
    this.#map.show(scene);
    const { left, right, bottom, top } = layout.bounds;
    const shape = Math.min(Math.max((right - left) / (top - bottom) || 1, 0.9), 1.5);
    return h(
      "section.card.stage",
      { "aria-label": "Map" },
      this.#toolbar.render(sensors),
      isMapped
        ? h(
            "div.map",
            { class: isBehind && "behind", style: { aspectRatio: String(shape) } },
            this.#map.canvas,
          )
        : renderUnmapped(this.#connection.isRecording),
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
      renderTimeline(chronicle, stretch, (time) => this.#view(time)),
    );
  }

  /**
   * @param {Scene} scene
   * @param {Api.SensorView[]} sensors As they were at the time on show.
   */
  #renderPanels({ sightings }, sensors) {
    const { layout, chronicle, quantity, query, truth, inquiry } = this.#model;
    const [time, { moment }] = [this.#time, this.#past];
    const list = (/** @type {string} */ title, /** @type {Api.SensorView[]} */ some) =>
      renderSensors(title, some, quantity, (id) => this.#select(id));
    const [placed, unplaced] = [true, false].map((is) =>
      sensors.filter(({ id }) => layout.indices.has(id) === is),
    );
    const events = {
      from: this.#visit.period?.from ?? -Infinity,
      quantity: query?.quantities[0] ?? "",
      pager: this.#pager,
    };
    return h(
      "aside.panels",
      this.#renderSensor(sensors),
      h("div.stack", shortcomings(inquiry)),
      h("div.stack", time !== null && moment ? shortcomings(moment.inquiry) : []),
      list("Found", this.#toolbar.found(sensors)),
      time === null && truth && truth.query === query?.name && renderScore(truth),
      !query && renderNoPhenomena(this.#connection.isReadOnly),
      inquiry.isBusy && loading(),
      query &&
        !inquiry.isBusy &&
        renderPhenomena(this.#asItWas(query, sightings), sightings, sensors),
      query && !inquiry.isBusy && renderEvents(chronicle, events, (at) => this.#view(at)),
      list(
        time === null ? "Silent or unhealthy" : "Without a reading then",
        placed.filter(isUnwell),
      ),
      list(unplaced.some(({ at }) => at) ? "Not on this map" : "Without a position", unplaced),
    );
  }

  /** @param {Api.SensorView[]} sensors */
  #renderSensor(sensors) {
    const sensor = sensors.find(({ id }) => id === this.#selected);
    if (!sensor) return null;
    this.#panel ??= new SensorPanel(sensor, this.#visit, this.#connection);
    return this.#panel.render(sensor, this.#time, () => {
      this.#select(null);
      (this.#map.canvas.isConnected ? this.#map.canvas : this.#toolbar.input)?.focus();
    });
  }

  /**
   * @param {Api.QueryView} query
   * @param {Scene["sightings"]} sightings
   * @returns {Api.QueryView}
   */
  #asItWas(query, sightings) {
    const time = this.#time;
    if (time === null) return query;
    if (sightings.length > 0) return { ...query, doubts: [], state: "active" };
    const spell = this.#model.spells.findLast(({ from }) => from <= time);
    const isKnown = this.#connection.isRecording || (spell && spell.state !== "unknown");
    const doubts = spell ? [] : ["the archive does not show that the query was running then"];
    return { ...query, doubts, state: isKnown ? "clear" : "unknown" };
  }
}

/** @param {Api.SensorView} sensor */
function isUnwell({ health }) {
  return health === "silent" || health === "unhealthy";
}

/**
 * The sensors with only the values in `frame`, which is all that is known without an archive.
 * @param {Api.SensorView[]} present
 * @param {Frame | undefined} frame
 * @param {string} quantity
 * @returns {Api.SensorView[]}
 */
function asSeen(present, frame, quantity) {
  return present.map((sensor) => {
    const value = frame?.values[frame.layout.indices.get(sensor.id) ?? -1] ?? NaN;
    const values = Number.isNaN(value)
      ? {}
      : { [quantity]: { value, time: "", age_s: 0, health: null } };
    return { ...sensor, values, health: Number.isNaN(value) ? "waiting" : "ok", reason: null };
  });
}

/** @param {boolean} isRecording */
function renderUnmapped(isRecording) {
  const advice = isRecording
    ? "Give --sensors a file with their x and y, or lat and lon, to see them on a map."
    : "Give each an “at” in the manifest, in metres or in degrees, to see them on a map.";
  return empty("field", "No sensor has a position", h("p", advice));
}
