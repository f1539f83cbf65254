// Keeps a view of the gateway fresh, without ever keeping the gateway busy.

import { redraw } from "../ui/dom.js";
import { get } from "./client.js";

/** A poll rests this many times as long as its answer took, so a slow gateway is asked less. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 20_000;
const RETRY_MS = 1000;

const nudges = new EventTarget();
document.addEventListener("visibilitychange", () => refresh());

/** Makes every poll ask now, as after a change. */
export function refresh() {
  nudges.dispatchEvent(new Event("nudge"));
}

/**
 * Waits for `ms`, a `refresh` or `signal`, whichever is first.
 * @param {number} ms
 * @param {AbortSignal} signal
 * @returns {Promise<void>}
 */
export function rest(ms, signal) {
  return new Promise((resolve) => {
    const wake = () => {
      clearTimeout(timer);
      nudges.removeEventListener("nudge", wake);
      signal.removeEventListener("abort", wake);
      resolve();
    };
    const timer = setTimeout(wake, ms);
    nudges.addEventListener("nudge", wake);
    signal.addEventListener("abort", wake);
  });
}

/**
 * @typedef {object} Options
 * @property {number} every
 * @property {AbortSignal} signal
 * @property {(error: unknown) => void} [failed]
 * @property {{ after: number, call: () => void }} [slow] For an answer that is long in coming.
 */

/**
 * Asks for `route` until `signal` aborts: one request at a time, and none from a hidden tab.
 * @template T
 * @param {string} route
 * @param {Options} options
 * @param {(answer: T) => void} take
 */
export async function poll(route, { every, signal, failed, slow }, take) {
  while (!signal.aborted) {
    if (document.hidden) {
      await rest(LONGEST_REST_MS, signal);
      continue;
    }
    const began = performance.now();
    const alarm = slow && setTimeout(slow.call, slow.after);
    /** @type {T | undefined} */
    const answer = await get(route, signal).catch((error) => {
      if (!signal.aborted) failed?.(error);
    });
    clearTimeout(alarm);
    if (signal.aborted) return;
    const polite = Math.min(REST_FACTOR * (performance.now() - began), LONGEST_REST_MS);
    if (answer !== undefined) take(answer);
    redraw();
    await rest(answer === undefined ? RETRY_MS : Math.max(every, polite), signal);
  }
}
