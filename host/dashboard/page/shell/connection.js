// Watches the gateway's status, and so knows whether it can be reached.

import { problemOf } from "../api/client.js";
import { poll, refresh } from "../api/poll.js";
import { h } from "../ui/dom.js";
import { moment } from "../ui/format.js";
import { Meter } from "../ui/meter.js";
import { toast } from "../ui/toasts.js";

export class Connection {
  /** @type {Api.ShownStatus | null} */
  status = null;
  /** @type {number | null} When the gateway stopped answering. */
  lostAt = null;
  meter = new Meter();

  /**
   * @param {AbortSignal} signal
   * @param {() => void} denied Called if the gateway refuses the token.
   */
  watch(signal, denied) {
    const failed = (/** @type {unknown} */ error) => {
      if (problemOf(error).kind === "denied") denied();
      else this.lostAt ??= Date.now();
    };
    poll("status", { every: 1000, signal, failed }, (/** @type {Api.ShownStatus} */ status) => {
      if (this.lostAt !== null) {
        const restarted = status.uptime_s * 1000 <= Date.now() - this.lostAt + 1000;
        toast("good", restarted ? "reconnected: the gateway has restarted" : "reconnected");
        refresh();
      }
      this.lostAt = null;
      this.status = status;
      this.meter.note("readings", status.readings);
    });
  }

  /** A recording can be watched, but not changed. */
  get isReadOnly() {
    return this.status?.playback?.of === "replay";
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
