// What the page knows of the field, and how it keeps that fresh.

import { path } from "../api/client.js";
import { Inquiry } from "../api/history.js";
import { poll } from "../api/poll.js";
import { follow } from "../api/results.js";
import { readSpells } from "../charts/sources.js";
import { DAY_MS } from "../shell/period.js";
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
  /** @type {import("../shell/period.js").Period | null} Null for the present. */
  period = null;
  /** @type {import("../charts/chart.js").Lane["spells"]} The states that the query has been in. */
  spells = [];
  /** What the archive could not say of the query. */
  inquiry = new Inquiry(AbortSignal.abort());
  /** The quantity on the map. */
  quantity = "";
  /** @type {{ quantity?: string, query?: string }} */
  #chosen = {};
  #signal = AbortSignal.abort();
  #following = { key: "", stop: new AbortController() };
  /** The state after which `spells` were last read. */
  #spellsKey = "";
  #isScoring = false;
  #connection;

  /** @param {import("../shell/connection.js").Connection} connection */
  constructor(connection) {
    this.#connection = connection;
  }

  /** @param {import("../shell/session.js").Visit} visit */
  watch({ signal, period }) {
    [this.#signal, this.period] = [signal, period];
    this.#following.key = "";
    this.#isScoring = false;
    // Far gateways need not be asked about the present while the past is on show.
    const [route, every] = period ? ["sensors", 10_000] : ["site/sensors", 250];
    poll(route, { every, signal }, (/** @type {Api.SensorView[]} */ sensors) => {
      this.sensors = sensors;
      this.learnQuantities(sensors);
      if (!this.layout.suits(sensors)) this.layout = new Layout(sensors);
      this.#watchTruth();
      this.#addFrame();
    });
    poll("queries", { every: 1000, signal }, (/** @type {Api.QueryView[]} */ queries) => {
      this.queries = queries.filter(({ form }) => form === "phenomena");
      this.#followQuery();
      this.#followState();
    });
  }

  /**
   * Adds to the menu what `sensors` measure, now or in the past.
   * @param {Api.SensorView[]} sensors
   */
  learnQuantities(sensors) {
    const all = new Set([
      ...this.quantities,
      ...sensors.flatMap(({ values }) => Object.keys(values)),
    ]);
    if (all.size === this.quantities.length) return;
    this.quantities = [...all].sort();
    this.#addFrame();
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
    const signal = AbortSignal.any([this.#signal, this.#following.stop.signal]);
    [this.chronicle, this.spells, this.inquiry] = [new Chronicle(), [], new Inquiry(signal)];
    this.#spellsKey = "";
    if (!query) return;
    const begin = (/** @type {Api.Change[]} */ past) => {
      this.chronicle = new Chronicle();
      this.chronicle.add(past);
    };
    const { period, inquiry } = this;
    if (period) {
      inquiry.run(async () => {
        const changes = await this.#recall(query.name, period.from, period.to);
        this.spells = await readSpells(query.name, period, inquiry);
        begin(changes);
      });
      return;
    }
    const recall = () => this.#recall(query.name, this.#connection.now);
    follow(query.name, signal, {
      ...(!this.#connection.isRecording && { recall }),
      begin,
      add: (changes) => this.chronicle.add(changes),
    });
  }

  /** Keeps `spells` up to date in the present, for when the timeline is dragged back. */
  async #followState() {
    const { query, period, inquiry } = this;
    const key = `${query?.name} ${query?.since}`;
    if (!query || period || this.#connection.isRecording || key === this.#spellsKey) return;
    this.#spellsKey = key;
    const { now } = this.#connection;
    const around = { from: now - 2 * DAY_MS, to: now + DAY_MS };
    this.spells = await readSpells(query.name, around, inquiry).catch(() => []);
  }

  /**
   * A query's changes, from early enough to know what was live at `from`.
   * @param {string} name
   * @param {number} from
   * @param {number} [to]
   * @returns {Promise<Api.Change[]>}
   */
  #recall(name, from, to) {
    return this.inquiry.read(path`queries/${name}/results`, { from: from - DAY_MS, to });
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
    for (const { values } of sensors.filter(({ source }) => source !== "remote")) {
      const latest = Object.values(values).find(({ age_s }) => age_s > 0);
      if (latest) return Math.round(Date.parse(latest.time) + 1000 * latest.age_s);
    }
    return this.#connection.now;
  }
}
