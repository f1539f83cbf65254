// What alarms and people did within a period, from the archive.

import { path } from "../api/client.js";
import { h } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { pill } from "../ui/parts.js";
import { figuresOf } from "./card.js";
import { scopeOf } from "./silences.js";
import { rowName } from "./watch.js";

/** @import { Inquiry } from "../api/history.js" */
/** @import { Period } from "../shell/period.js" */

/** @typedef {{ time: number, name: string, what: string, about: import("../ui/dom.js").Child }} Entry */

/** @type {Record<string, string>} */
const WORDS = {
  raise: "raised",
  active: "raised",
  ack: "acknowledged",
  silence: "silenced",
  unsilence: "unsilenced",
};

/**
 * Newest first.
 * @param {Api.QueryView[]} queries
 * @param {Period} period
 * @param {Inquiry} inquiry
 */
export async function readLog(queries, period, inquiry) {
  /** @type {Api.Action[]} */
  const actions = await inquiry.read("actions", period);
  let entries = actions.map(ofAction);
  for (const query of queries) {
    const { name, form } = query;
    /** @type {Api.StateChange[]} */
    const states = await inquiry.read(path`queries/${name}/states`, period);
    /** @type {Api.Line[]} */
    const events =
      form === "alarm" ? await inquiry.read(path`queries/${name}/results`, period) : [];
    // An alarm's events say more than its states, but for doubts and their ends.
    const news = states.filter(({ state }, index) => {
      return form !== "alarm" || [state, states[index - 1]?.state].includes("unknown");
    });
    entries = entries.concat(
      news.map(({ time, state }) => ({ time: Date.parse(time), name, what: state, about: null })),
      events.map((event) => ofEvent(event, query)),
    );
  }
  return entries.sort((a, b) => a.time - b.time).reverse();
}

/**
 * @param {Api.Action} action
 * @returns {Entry}
 */
function ofAction({ time, action, name, rows = [], where = null, until, note }) {
  const about = [
    rows.map((key) => rowName({ key })).join(", "),
    where && scopeOf({ name, where }),
    until && `until ${moment(until)}`,
    note && `“${note}”`,
  ];
  const text = about.filter(Boolean).join(" · ");
  return { time: Date.parse(time), name: name ?? "every alarm", what: action, about: text };
}

/**
 * @param {Api.Line} event
 * @param {Api.QueryView} query
 * @returns {Entry}
 */
function ofEvent(event, { name, rows }) {
  const key = rows?.keys.map((column) => event[column]) ?? [];
  const values = Object.fromEntries(rows?.columns.map((it) => [it, event[it] ?? null]) ?? []);
  const about = h("span.how-bad", h("strong", rowName({ key })), figuresOf(values));
  return { time: Date.parse(event.time), name, what: String(event.event), about };
}

/** @param {Entry} entry */
export function cellsOf({ time, name, what, about }) {
  return [moment(time), name, pill(WORDS[what] ?? what), about];
}
