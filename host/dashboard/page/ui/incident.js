// Says that a bundle has misbehaved, and what came of that.

import { moment } from "./format.js";
import { warning } from "./parts.js";

/** @param {Api.Incident} incident */
export function incidentNotice({ time, bundle, user, reason, rolled_back }) {
  const outcome = user.startsWith("the shadow")
    ? "the shadow was ended"
    : rolled_back && "the change was undone";
  return warning(`at ${moment(time)}, \`${bundle}\` failed in ${user}: ${reason}`, outcome || null);
}
