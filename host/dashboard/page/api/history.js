// Reads the archive. A gateway runs few such requests at a time, so the page's take turns.

import { redraw } from "../ui/dom.js";
import { amount } from "../ui/format.js";
import { problemOf, request } from "./client.js";
import { lines } from "./lines.js";

const MOST_LINES = 300_000;

/** @typedef {Record<string, string | string[] | number | undefined>} Asked Times are numbers. */

/** @type {Promise<unknown>} */
let turn = Promise.resolve();

/**
 * @param {string} route
 * @param {Asked} asked
 */
function addressOf(route, asked) {
  const pairs = Object.entries(asked).flatMap(([name, values]) =>
    [values ?? []].flat().map((value) => {
      return [name, typeof value === "number" ? new Date(value).toISOString() : value];
    }),
  );
  return `history/${route}?${new URLSearchParams(pairs)}`;
}

/** One visit to the past, which keeps what was missing from it or went wrong. */
export class Inquiry {
  /** @type {Set<string>} */
  gaps = new Set();
  /** @type {Api.Problem | null} */
  problem = null;
  isBusy = false;
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
  }

  /**
   * Does `work`, whose failure becomes the `problem`.
   * @param {() => Promise<unknown>} work
   */
  async run(work) {
    this.isBusy = true;
    await work().catch((error) => (this.problem = this.#signal.aborted ? null : problemOf(error)));
    this.isBusy = false;
    redraw();
    return this;
  }

  /**
   * @template T
   * @param {string} route Under `history/`.
   * @param {Asked} asked
   * @returns {Promise<T[]>}
   */
  read(route, asked, most = MOST_LINES) {
    const answer = turn.then(() => this.#read(addressOf(route, asked), most));
    turn = answer.catch(() => {});
    return /** @type {Promise<T[]>} */ (answer);
  }

  /**
   * @param {string} address
   * @param {number} most
   */
  async #read(address, most) {
    const all = [];
    for await (const run of lines(await request(address, { signal: this.#signal }))) {
      for (const line of /** @type {{ gap?: string, time?: string }[]} */ (run)) {
        if (line.gap !== undefined && line.time === undefined) this.gaps.add(line.gap);
        else all.push(line);
      }
      if (all.length > most) {
        this.gaps.add(`only the first ${amount(most)} lines were read, so the end is missing`);
        return all.slice(0, most);
      }
    }
    return all;
  }

  /**
   * Has the browser save an answer as CSV.
   * @param {string} route
   * @param {Asked} asked
   * @param {string} name
   */
  async download(route, asked, name) {
    const address = addressOf(route, { ...asked, format: "csv" });
    const href = URL.createObjectURL(await (await request(address, {})).blob());
    Object.assign(document.createElement("a"), { href, download: `${name}.csv` }).click();
    URL.revokeObjectURL(href);
  }
}
