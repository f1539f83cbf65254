// Follows a query's results: those that the gateway remembers, and then each as it comes.

import { redraw } from "../ui/dom.js";
import { get, path, request } from "./client.js";
import { rest } from "./poll.js";

/** The gateway writes a blank line every 5 s, so this much silence means that it has gone. */
const SILENCE_MS = 15_000;
const RETRY_MS = 1000;

/**
 * @template R
 * @typedef {object} Follower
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
  const past = await get(path`queries/${name}/results`, signal);
  const { seq: seen = -1, epoch } = past.at(-1) ?? {};
  follower.begin(past.filter((result) => result.epoch === epoch));
  redraw();
  for await (const results of /** @type {AsyncGenerator<R[]>} */ (lines(response))) {
    follower.add(results.filter(({ seq }) => seq === undefined || seq > seen));
    redraw();
  }
}

/**
 * Runs of parsed JSON lines, until the stream ends or falls silent.
 * @param {Response} response
 * @returns {AsyncGenerator<unknown[]>}
 */
async function* lines({ body }) {
  if (!body) return;
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = "";
  for (;;) {
    const watchdog = setTimeout(() => reader.cancel(), SILENCE_MS);
    const { done, value } = await reader.read().finally(() => clearTimeout(watchdog));
    if (done) return;
    const texts = (unfinished + value).split("\n");
    unfinished = texts.pop() ?? "";
    yield texts.filter(Boolean).map((text) => JSON.parse(text));
  }
}
