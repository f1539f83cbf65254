// The Alarms view: what is raised, in doubt or silenced now, and the log.

import { Inquiry } from "../api/history.js";
import { rest } from "../api/poll.js";
import { linkTo } from "../shell/address.js";
import { DAY_MS } from "../shell/period.js";
import { h, withValue } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { Pager } from "../ui/pager.js";
import { card, empty, loading, note, pill, shortcomings, table } from "../ui/parts.js";
import { renderAlarm } from "./card.js";
import { cellsOf, readLog } from "./log.js";
import { renderSilences, SilenceForm } from "./silences.js";

const URGENCY = ["active", "unknown", "clear"];
const LOOK_EVERY_MS = 250;

/** @typedef {{ entries: import("./log.js").Entry[], inquiry: Inquiry }} Log */

export class AlarmsView {
  /** @type {Log | null} */
  #log = null;
  #pager = new Pager(25);
  /** @type {SilenceForm | null} */
  #form = null;
  #note = "";
  #isLive = true;
  #connection;
  #watch;

  /**
   * @param {import("../shell/connection.js").Connection} connection
   * @param {import("./watch.js").AlarmWatch} watch
   */
  constructor(connection, watch) {
    this.#connection = connection;
    this.#watch = watch;
  }

  /** @param {import("../shell/session.js").Visit} visit */
  async open({ signal, period }) {
    [this.#log, this.#form, this.#pager, this.#isLive] = [null, null, new Pager(25), !period];
    // The log has news only when the alarms have.
    for (let known = ""; !signal.aborted; await rest(LOOK_EVERY_MS, signal)) {
      const { all, alarms, queries } = this.#watch;
      const rows = alarms.map((it) => [
        it.name,
        it.state,
        it.raised.map((row) => [row.key, row.acknowledged]),
      ]);
      const present = JSON.stringify([rows, all?.silences]);
      if (!all || !queries || present === known) continue;
      known = present;
      const [{ now }, inquiry] = [this.#connection, new Inquiry(signal)];
      const logged = queries.filter(({ name }) => alarms.some((alarm) => alarm.name === name));
      /** @type {Log} */
      const log = { entries: this.#log?.entries ?? [], inquiry };
      await inquiry.run(async () => {
        log.entries = await readLog(
          logged,
          period ?? { from: now - DAY_MS, to: now + DAY_MS },
          inquiry,
        );
      });
      if (!signal.aborted) this.#log = log;
    }
  }

  render() {
    const { all, alarms, queries } = this.#watch;
    if (!all || !queries) return loading();
    const { isReadOnly } = this.#connection;
    const urgent = alarms.toSorted((a, b) => URGENCY.indexOf(a.state) - URGENCY.indexOf(b.state));
    const canAcknowledge = alarms.some(({ raised }) => raised.some((row) => !row.acknowledged));
    const present = h(
      "div.stack",
      !this.#isLive && h("h2", "Now"),
      alarms.length === 0 && renderNone(isReadOnly),
      h(
        "div.stack",
        urgent.map((alarm) => this.#renderAlarm(alarm, queries)),
      ),
      !isReadOnly && canAcknowledge && this.#renderNote(),
      renderSilences(all.silences, isReadOnly),
      renderOthers(all.alarms.filter((alarm) => !alarms.includes(alarm))),
    );
    return h(
      "div.columns",
      this.#isLive ? [present, this.#renderLog()] : [this.#renderLog(), present],
    );
  }

  /**
   * @param {Api.AlarmView} alarm
   * @param {Api.QueryView[]} queries
   */
  #renderAlarm(alarm, queries) {
    const { isReadOnly, now } = this.#connection;
    const controls = {
      note: () => {
        const taken = this.#note.trim();
        this.#note = "";
        return taken || null;
      },
      silence: () => (this.#form = new SilenceForm(alarm.name, () => (this.#form = null))),
    };
    const doubts = queries.find(({ name }) => name === alarm.name)?.doubts ?? [];
    return h(
      "div.stack",
      renderAlarm(alarm, { now, doubts, controls: isReadOnly ? null : controls }),
      this.#form?.name === alarm.name && this.#form.render(),
    );
  }

  #renderNote() {
    const label = "A note to acknowledge with";
    const oninput = withValue((text) => (this.#note = text));
    return h("input", {
      name: "note",
      placeholder: label,
      "aria-label": label,
      value: this.#note,
      oninput,
    });
  }

  #renderLog() {
    if (!this.#log) return card("Log", null, loading());
    const { entries, inquiry } = this.#log;
    const [shown, controls] = this.#pager.cut(entries);
    return card(
      "Log",
      this.#isLive && "The last 24 h",
      shortcomings(inquiry),
      shown.length > 0
        ? table(["Time", "Alarm", "Event", ""], shown.map(cellsOf))
        : !inquiry.problem && note("Nothing changed in this time."),
      controls,
    );
  }
}

/** @param {boolean} isReadOnly */
function renderNone(isReadOnly) {
  return empty(
    "alarms",
    "No alarms yet",
    h("p", "An alarm is a query that says when a condition begins, and when it is over."),
    !isReadOnly && h("a.button.primary", { href: linkTo("queries/+") }, "Write one"),
  );
}

/** @param {Api.AlarmView[]} others */
function renderOthers(others) {
  const rows = others.map(({ name, state, since }) => [
    h("a", { href: linkTo(`queries/${name}`) }, name),
    pill(state),
    moment(since),
  ]);
  const title = "Other queries with a state";
  return rows.length > 0 && card(title, null, table(["Query", "State", "Since"], rows));
}
