// Tells the user what came of an action.

import { problemOf } from "../api/client.js";
import { refresh } from "../api/poll.js";
import { h, redraw } from "./dom.js";
import { sentence } from "./format.js";
import { coded, iconButton } from "./parts.js";

const SHOWN_MS = 6000;
const MOST = 3;

/** @type {{ tone: "good" | "warn" | "bad", text: string }[]} */
let toasts = [];

/**
 * Good news leaves by itself; anything else stays until it is dismissed.
 * @param {"good" | "warn" | "bad"} tone
 * @param {string} text
 */
export function toast(tone, text) {
  const added = { tone, text: sentence(text) };
  toasts = [...toasts, added].slice(-MOST);
  if (tone === "good") setTimeout(() => dismiss(added), SHOWN_MS);
  redraw();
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
 * Waits for a change, and reports it.
 * @param {Promise<Api.Done>} change
 * @param {(problem: Api.Problem) => void} failed
 * @returns {Promise<boolean>} Whether it was made.
 */
export async function report(change, failed = toastProblem) {
  try {
    const { message, warnings } = await change;
    toast("good", message);
    for (const warning of warnings) toast("warn", warning);
    return true;
  } catch (error) {
    failed(problemOf(error));
    return false;
  } finally {
    refresh();
  }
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
