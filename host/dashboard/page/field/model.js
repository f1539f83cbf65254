// What the page knows of the field, and how it keeps that fresh.

import { poll } from "../api/poll.js";
import { follow } from "../api/results.js";
import { Chronicle } from "./chronicle.js";
import { frameOf, Frames } from "./frames.js";
import { Layout } from "./layout.js";

export class FieldModel {
  /** @type {Api.SensorView[] | null} */
  sensors = null;
  /** @type {string[]} */
  quantities = [];
  /** @type {Api.QueryView[]} Those that detect phenomena. */
  queries = [];
  /** @type {Api.Truth | null} */
  truth = null;
  layout = new Layout([]);
  frames = new Frames();
  chronicle = new Chronicle();
  /** The quantity on the map. */
  quantity = "";
  /** @type {{ quantity?: string, query?: string }} */
  #chosen = {};
  #signal = AbortSignal.abort();
  #following = { key: "", stop: new AbortController() };
  #isScoring = false;
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {AbortSignal} signal */
  watch(signal) {
    this.#signal = signal;
    this.#following.key = "";
    this.#isScoring = false;
    poll("sensors", { every: 250, signal }, (/** @type {Api.SensorView[]} */ sensors) => {
      this.sensors = sensors;
      this.quantities = [...new Set(sensors.flatMap(({ values }) => Object.keys(values)))].sort();
      if (!this.layout.suits(sensors)) this.layout = new Layout(sensors);
      this.#watchTruth();
      this.#addFrame();
    });
    poll("queries", { every: 1000, signal }, (/** @type {Api.QueryView[]} */ queries) => {
      this.queries = queries.filter(({ form }) => form === "phenomena");
      this.#followQuery();
    });
  }

  /** The query whose phenomena are on the map. */
  get query() {
    const wanted = this.#chosen.query ?? this.truth?.query;
    return this.queries.find(({ name }) => name === wanted) ?? this.queries.at(0);
  }

  /** @param {{ quantity?: string, query?: string }} choice */
  choose(choice) {
    this.#chosen = { query: this.#chosen.query, ...choice };
    this.#followQuery();
    this.#addFrame();
  }

  #watchTruth() {
    if (this.#isScoring || this.#connection.status?.playback?.of !== "demo") return;
    this.#isScoring = true;
    poll("truth", { every: 250, signal: this.#signal }, (/** @type {Api.Truth} */ truth) => {
      this.truth = truth;
    });
  }

  #followQuery() {
    const { query } = this;
    const key = query ? `${query.name} ${query.epoch}` : "none";
    if (key === this.#following.key) return;
    this.#following.stop.abort();
    this.#following = { key, stop: new AbortController() };
    this.chronicle = new Chronicle();
    if (!query) return;
    follow(query.name, AbortSignal.any([this.#signal, this.#following.stop.signal]), {
      begin: (/** @type {Api.Change[]} */ past) => {
        this.chronicle = new Chronicle();
        this.chronicle.add(past);
      },
      add: (changes) => this.chronicle.add(changes),
    });
  }

  #addFrame() {
    const { sensors, quantities, layout } = this;
    if (!sensors) return;
    const wishes = [this.#chosen.quantity, this.query?.quantities[0], "temperature"];
    const quantity =
      wishes.find((wish) => wish && quantities.includes(wish)) ?? quantities.at(0) ?? "";
    if (quantity !== this.quantity) this.frames = new Frames();
    this.quantity = quantity;
    const setting = { time: this.#clock(sensors), layout, spots: this.truth?.spots ?? [] };
    this.frames.add(frameOf(sensors, setting, quantity));
  }

  /**
   * The gateway's time when it described `sensors`: any reading's time, plus its age.
   * @param {Api.SensorView[]} sensors
   */
  #clock(sensors) {
    for (const { values } of sensors) {
      const latest = Object.values(values).find(({ age_s }) => age_s > 0);
      if (latest) return Math.round(Date.parse(latest.time) + 1000 * latest.age_s);
    }
    const { status } = this.#connection;
    return status ? Date.parse(status.now) : Date.now();
  }
}
