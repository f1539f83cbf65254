// Follows a query's results: those that the gateway remembers, and then each as it comes.

import { redraw } from "../ui/dom.js";
import { get, path, request } from "./client.js";
import { lines } from "./lines.js";
import { rest } from "./poll.js";

/** The gateway writes a blank line every 5 s, so this much silence means that it has gone. */
const SILENCE_MS = 15_000;
const RETRY_MS = 1000;

/**
 * @template R
 * @typedef {object} Follower
 * @property {(signal: AbortSignal) => Promise<R[]>} [recall] In place of what the gateway remembers.
 * @property {(past: R[]) => void} begin Starts afresh, on each connection.
 * @property {(results: R[]) => void} add
 */

/**
 * Follows the query `name`, with its live phenomena restated, until `signal` aborts.
 * @template {Api.Stamped} R
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {Follower<R>} follower
 */
export async function follow(name, signal, follower) {
  while (!signal.aborted) {
    const attempt = new AbortController();
    const either = AbortSignal.any([signal, attempt.signal]);
    // A browser gives all its tabs just six connections to one gateway, so a hidden one lets go.
    document.addEventListener("visibilitychange", () => attempt.abort(), { signal: either });
    // The connection's banner tells of an outage, so there is nothing to do here but try again.
    if (!document.hidden) await followOnce(name, either, follower).catch(() => {});
    attempt.abort();
    await rest(RETRY_MS, signal);
  }
}

/**
 * @template {Api.Stamped} R
 * @param {string} name
 * @param {AbortSignal} signal
 * @param {Follower<R>} follower
 */
async function followOnce(name, signal, follower) {
  // The stream opens first, so that nothing falls between the past and it.
  const response = await request(path`queries/${name}/stream?restate=true`, { signal });
  /** @type {R[]} */
  const past = await (follower.recall?.(signal) ?? get(path`queries/${name}/results`, signal));
  const { seq: seen = -1, epoch } = past.at(-1) ?? {};
  const isNew = (/** @type {R} */ it) =>
    it.seq === undefined || it.seq > seen || it.epoch !== epoch;
  follower.begin(past);
  redraw();
  for await (const results of /** @type {AsyncGenerator<R[]>} */ (lines(response, SILENCE_MS))) {
    follower.add(results.filter(isNew));
    redraw();
  }
}
