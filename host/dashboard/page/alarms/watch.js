// Knows what is raised, for the banner that every view has.

import { poll } from "../api/poll.js";
import { linkTo } from "../shell/address.js";
import { h } from "../ui/dom.js";
import { some } from "../ui/format.js";
import { icon } from "../ui/icons.js";

export class AlarmWatch {
  /** @type {Api.Alarms | null} */
  all = null;
  /** @type {Api.QueryView[] | null} */
  queries = null;

  /** @param {AbortSignal} signal */
  watch(signal) {
    poll("alarms", { every: 1000, signal }, (/** @type {Api.Alarms} */ all) => (this.all = all));
    poll("queries", { every: 3000, signal }, (/** @type {Api.QueryView[]} */ queries) => {
      this.queries = queries;
    });
  }

  /** Those that are meant to tell someone. Any query with a window has a state, but not that aim. */
  get alarms() {
    const isAlarm = (/** @type {Api.AlarmView} */ { name }) =>
      this.queries?.some(
        (it) => it.name === name && (it.form === "alarm" || it.outputs.length > 0),
      );
    return this.all?.alarms.filter(isAlarm) ?? [];
  }

  get raisedCount() {
    return this.alarms.reduce((sum, { raised }) => sum + raised.length, 0);
  }

  renderBanner() {
    const raised = this.alarms.filter((alarm) => alarm.raised.length > 0);
    const blind = this.alarms.filter(({ state }) => state === "unknown");
    if (raised.length + blind.length === 0) return null;
    const isNew = raised.some((it) => it.raised.some((row) => !row.acknowledged && !row.silenced));
    const named = raised.map(({ name, raised: all }) => {
      const rows = some(all.map(rowName).filter(Boolean), 2);
      return rows ? `${name} (${rows})` : name;
    });
    return h(
      "a.alarm-banner",
      { href: linkTo("alarms"), class: isNew ? "bad" : "warn", role: "status" },
      icon("alarms"),
      raised.length > 0 && h("span", h("strong", "Raised now: "), some(named)),
      blind.length > 0 && h("span", h("strong", "In doubt: "), some(blind.map(({ name }) => name))),
    );
  }
}

/** @param {{ key: unknown[] }} row */
export function rowName({ key }) {
  return key.map((part) => part ?? "-").join(" ");
}
