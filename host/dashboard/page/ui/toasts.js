// Tells the user what came of an action.

import { problemOf } from "../api/client.js";
import { poll, refresh } from "../api/poll.js";
import { h, redraw } from "./dom.js";
import { sentence } from "./messages.js";
import { coded, iconButton } from "./parts.js";

const SHOWN_MS = 6000;
const MOST = 3;

/** @typedef {"good" | "info" | "warn" | "bad"} Tone */

/** @type {{ tone: Tone, text: string }[]} */
let toasts = [];
let following = new AbortController();
let isChanging = false;

/**
 * Good news leaves by itself; anything else stays until it is dismissed.
 * @param {Tone} tone
 * @param {string} text
 */
export function toast(tone, text) {
  const added = { tone, text: sentence(text) };
  toasts = [...toasts, added].slice(-MOST);
  if (tone === "good") setTimeout(() => dismiss(added), SHOWN_MS);
  redraw();
  return added;
}

/** Leaves nothing of one token's work for the next to see. */
export function clearToasts() {
  toasts = [];
  following.abort();
  following = new AbortController();
}

/** @param {object} gone */
function dismiss(gone) {
  toasts = toasts.filter((other) => other !== gone);
  redraw();
}

/** @param {Api.Problem} problem */
export function toastProblem({ message, help }) {
  toast("bad", help ? `${message}; ${help}` : message);
}

/**
 * Makes a change, unless another is under way, and reports it.
 * @param {() => Promise<Api.Done>} change
 * @param {(problem: Api.Problem) => void} failed
 * @returns {Promise<boolean>} Whether it was made.
 */
export async function report(change, failed = toastProblem) {
  if (isChanging) return false;
  isChanging = true;
  try {
    const { message, warnings, probation } = await change();
    if (probation) followProbation(message, probation);
    else toast("good", message);
    for (const warning of warnings) toast("warn", warning);
    return true;
  } catch (error) {
    failed(problemOf(error));
    return false;
  } finally {
    isChanging = false;
    refresh();
  }
}

/**
 * A change that may yet be undone is no good news until it has passed.
 * @param {string} message
 * @param {Api.Span} length
 */
function followProbation(message, length) {
  const [headline] = message.split("; ");
  const waiting = toast("info", `${headline}; it is on probation for ${length}`);
  const ended = new AbortController();
  const options = { every: 1000, signal: AbortSignal.any([following.signal, ended.signal]) };
  /** @type {number | undefined} */
  let id;
  poll("probations", options, (/** @type {Api.ProbationView[]} */ all) => {
    id ??= Math.max(...all.map((probation) => probation.id));
    const own = all.find((probation) => probation.id === id);
    if (own?.verdict === "running") return;
    ended.abort();
    dismiss(waiting);
    if (own?.verdict === "passed") toast("good", `${own.change} has passed its probation`);
    if (own?.verdict === "undone") toast("bad", `${own.change} was undone: ${own.reason}`);
  });
}

export function renderToasts() {
  return h(
    "div.toasts",
    { role: "status" },
    toasts.map((shown) =>
      h(
        "div.toast",
        { class: shown.tone },
        h("p", coded(shown.text)),
        iconButton("close", "Dismiss", () => dismiss(shown)),
      ),
    ),
  );
}
