// Turns the gateway's messages, which are written for a terminal, into ones for the page.

import { bytes, moment } from "./format.js";

const TIME = /\d{4}-\d\d-\d\dT[\d:.]+Z/g;
const BYTES = /\b(\d{4,}) bytes/g;
/** @type {[RegExp, string][]} Commands whose job the page does, and what to call that instead. */
const ADVICE = [
  [/`isotherm sensor list`/g, "the Field view"],
  [/`isotherm query list`/g, "the Queries view"],
  [/`isotherm bundle list`/g, "the Bundles view"],
  [/`isotherm (status|node list)`/g, "the Site view"],
  [/`isotherm alarm silence[^`]*`/g, "Silence"],
  [/`isotherm alarm (list|unsilence[^`]*)`/g, "the Alarms view"],
  [/`isotherm bundle start[^`]*`/g, "Start, in the Bundles view"],
  [/`--grant[^`]*`/g, "the boxes under the file"],
];

/**
 * A message as a sentence. Names stay in backquotes, for `coded` to set.
 * @param {string} message
 */
export function sentence(message) {
  const text = ADVICE.reduce((said, [command, words]) => said.replace(command, words), message)
    .replace(TIME, (time) => moment(time))
    .replace(BYTES, (_, count) => bytes(Number(count)));
  const stop = /[.?!]$/.test(text) || text.includes("\n") ? "" : ".";
  return text.charAt(0).toUpperCase() + text.slice(1) + stop;
}
