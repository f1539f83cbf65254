// Watches the gateway's status, and so knows whether it can be reached.

import { hasViewersToken, problemOf } from "../api/client.js";
import { poll, refresh } from "../api/poll.js";
import { h, redraw } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { Meter } from "../ui/meter.js";
import { toast } from "../ui/toasts.js";
import { setZone } from "../ui/zone.js";

/** A gateway that takes longer than this over its status is not to be taken for live. */
const PATIENCE_MS = 3000;

export class Connection {
  /** @type {Api.ShownStatus | null} */
  status = null;
  /** @type {number | null} When the gateway stopped answering. */
  lostAt = null;
  meter = new Meter();
  #heardAt = 0;

  /**
   * @param {AbortSignal} signal
   * @param {{ met: () => void, denied: () => void }} told Of its first answer, or its refusal.
   */
  watch(signal, { met, denied }) {
    const failed = (/** @type {unknown} */ error) => {
      if (problemOf(error).kind === "denied") denied();
      else this.lostAt ??= Date.now();
    };
    const slow = () => {
      this.lostAt ??= Date.now() - PATIENCE_MS;
      redraw();
    };
    const options = { every: 1000, signal, failed, slow: { after: PATIENCE_MS, call: slow } };
    poll("status", options, (/** @type {Api.ShownStatus} */ status) => {
      if (this.lostAt !== null) {
        const restarted = status.uptime_s * 1000 <= Date.now() - this.lostAt + 1000;
        toast("good", restarted ? "reconnected: the gateway has restarted" : "reconnected");
        refresh();
      }
      const isFirst = this.status === null;
      [this.lostAt, this.status, this.#heardAt] = [null, status, performance.now()];
      setZone(status.timezone);
      this.meter.note("readings", status.readings);
      if (isFirst) met();
    });
  }

  /** The gateway's clock. */
  get now() {
    const passed = this.isRecording ? 0 : performance.now() - this.#heardAt;
    return this.status ? Math.ceil(Date.parse(this.status.now) + passed) : Date.now();
  }

  /** A recording has no archive. */
  get isRecording() {
    return this.status?.playback?.of === "replay";
  }

  get isReadOnly() {
    return this.isRecording || hasViewersToken();
  }

  renderBanner() {
    if (this.lostAt === null) return null;
    return h(
      "div.banner",
      { role: "alert" },
      h("span.spinner"),
      h("strong", "Reconnecting…"),
      h("span", `The gateway has not answered since ${moment(this.lostAt)}.`),
    );
  }
}
