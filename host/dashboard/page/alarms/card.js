// One alarm as it stands: what is raised or in doubt, and what can be done about that.

import { path, send } from "../api/client.js";
import { linkTo } from "../shell/address.js";
import { h } from "../ui/dom.js";
import { amount, measure, moment, some, span } from "../ui/format.js";
import { sentence } from "../ui/messages.js";
import { coded, note, pill, warning } from "../ui/parts.js";
import { report } from "../ui/toasts.js";
import { rowName } from "./watch.js";

const MOST_ROWS = 50;

/**
 * @typedef {object} Setting
 * @property {number} now
 * @property {string[]} doubts
 * @property {{ note: () => string | null, silence: () => void } | null} controls
 */

/**
 * @param {Api.AlarmView} alarm
 * @param {Setting} setting
 */
export function renderAlarm(alarm, { now, doubts, controls }) {
  const { name, state, since, count, raised } = alarm;
  const acknowledge = (/** @type {string} */ label, /** @type {(string | null)[]} */ key) => {
    const content = () => ({ keys: key.map((part) => part ?? "-"), note: controls?.note() });
    const onclick = () => report(() => send("POST", path`alarms/${name}/ack`, content()));
    return controls && h("button.primary", { onclick }, label);
  };
  const rows = raised.slice(0, MOST_ROWS).map((row) => {
    return renderRow(row, now, !row.acknowledged && acknowledge("Acknowledge", row.key));
  });
  const reasons = doubtsOf(alarm, doubts);
  const isSilent = alarm.silent_sensors.length + alarm.silent_gateways.length > 0;
  const hasSeveral = raised.filter((row) => !row.acknowledged).length > 1;
  return h(
    "section.card.alarm",
    { key: name, "aria-label": name, class: raised.length > 0 && "raised" },
    h(
      "header",
      h("h2", h("a", { href: linkTo(`queries/${name}`) }, name)),
      pill(state === "active" ? "raised" : state),
      note(`since ${moment(since)}`),
      h(
        "div.aside",
        (hasSeveral || isSilent) && acknowledge("Acknowledge all", []),
        controls && h("button", { onclick: controls.silence }, "Silence"),
      ),
    ),
    h("ul.raised-rows", rows),
    raised.length > rows.length && note(`And ${amount(count - rows.length)} more.`),
    reasons.map((reason) => warning(reason)),
  );
}

/**
 * @param {Api.AlarmView} alarm
 * @param {string[]} doubts Its query's.
 */
function doubtsOf({ state, silent_sensors, silent_gateways }, doubts) {
  const silent = [
    silent_gateways.length > 0 && `gateways out of reach: ${some(silent_gateways, 8)}`,
    silent_sensors.length > 0 && `silent sensors: ${some(silent_sensors, 8)}`,
  ].flatMap((text) => text || []);
  return silent.length > 0 || state !== "unknown" ? silent : doubts.slice(0, 3);
}

/**
 * @param {Api.RaisedView} row
 * @param {number} now
 * @param {import("../ui/dom.js").Child} action
 */
function renderRow(row, now, action) {
  const { since, values, acknowledged, silenced, doubt } = row;
  const lasted = span(Math.max(Math.round((now - Date.parse(since)) / 1000), 0));
  return h(
    "li",
    h(
      "div",
      h("div.how-bad", h("strong", rowName(row)), figuresOf(values)),
      note(`For ${lasted}, since ${moment(since)}`),
      doubt && note(coded(sentence(`in doubt: ${doubt}`))),
    ),
    acknowledged && pill("acknowledged"),
    silenced && pill("silenced"),
    action,
  );
}

/** @param {Record<string, unknown>} values */
export function figuresOf(values) {
  return Object.entries(values).map(([name, value]) => {
    const isFigure = typeof value === "number" || value === null;
    return h("span.value", h("span.note", name), " ", isFigure ? measure(value, name) : `${value}`);
  });
}
