// The small pieces that every view is made of.

import { h, withValue } from "./dom.js";
import { icon } from "./icons.js";
import { sentence } from "./messages.js";

/** @import { Child } from "./dom.js" */
/** @import { Icon } from "./icons.js" */

const TONES = new Map(
  Object.entries({
    good: ["ok", "online", "clear"],
    warn: ["unknown", "silent", "installed", "unreachable"],
    bad: ["unhealthy", "failed", "offline", "raised"],
    hot: ["active"],
  }).flatMap(([tone, states]) => states.map((state) => [state, tone])),
);

/**
 * A state, in words as well as in colour.
 * @param {string} state
 */
export function pill(state, tone = TONES.get(state)) {
  return h("span.pill", { class: tone }, state);
}

/**
 * @param {string} title
 * @param {Child} aside What stands opposite the title.
 * @param {...Child} content
 */
export function card(title, aside, ...content) {
  return h(
    "section.card",
    { "aria-label": title },
    h("header", h("h2", title), h("div.aside", aside)),
    ...content,
  );
}

/**
 * @param {string} label
 * @param {Child} value
 * @param {Child} [remark]
 */
export function figure(label, value, remark) {
  return h("div.figure", h("dt", label), h("dd", value), remark && h("dd.note", remark));
}

/**
 * Labelled facts, without those that are empty.
 * @param {[string, Child][]} rows
 */
export function facts(rows) {
  const shown = rows.filter(([, value]) => value);
  return h(
    "dl.facts",
    shown.flatMap(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

/**
 * @param {string[]} headings One that begins with `#` is of numbers.
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  const align = headings.map((heading) => ({ class: heading.startsWith("#") && "number" }));
  const head = headings.map((heading, column) => h("th", align[column], heading.replace(/^#/, "")));
  const body = rows.map((row) =>
    h(
      "tr",
      row.map((cell, column) => h("td", align[column], cell)),
    ),
  );
  return h("div.scroll", { tabindex: 0 }, h("table", h("thead", h("tr", head)), h("tbody", body)));
}

/**
 * Says why a view has nothing in it, and what to do about that.
 * @param {Icon} picture
 * @param {string} title
 * @param {...Child} advice
 */
export function empty(picture, title, ...advice) {
  return h("div.empty", icon(picture), h("h2", title), ...advice);
}

export function loading() {
  return h("div.empty", { role: "status" }, h("span.spinner"), h("p", "Loading…"));
}

/** @param {...Child} text */
export function note(...text) {
  return h("p.note", ...text);
}

/**
 * One of the gateway's messages, which set names and commands in backquotes.
 * @param {string} message
 */
export function coded(message) {
  return message
    .split(/`([^`]+)`/)
    .map((part, index) => (index % 2 === 1 ? h("code", part) : part));
}

/**
 * @param {string} message
 * @param {string | null} [help]
 */
export function warning(message, help) {
  return notice("warn", h("p", coded(sentence(message))), help && h("p", coded(sentence(help))));
}

/**
 * @param {"warn" | "bad" | "info"} tone
 * @param {...Child} content
 */
export function notice(tone, ...content) {
  return h("div.notice", { class: tone, role: tone === "bad" && "alert" }, ...content);
}

/** @param {Api.Problem} problem */
export function problemNotice({ message, help }) {
  return notice(
    "bad",
    h("strong", coded(sentence(message))),
    help && h("p", coded(sentence(help))),
  );
}

/**
 * @param {Icon} picture
 * @param {string} label
 * @param {() => void} onclick
 */
export function iconButton(picture, label, onclick) {
  return h(
    "button.plain.square",
    { type: "button", title: label, "aria-label": label, onclick },
    icon(picture),
  );
}

/**
 * @param {string} label
 * @param {[string, string][]} options Each one's value and text.
 * @param {string} value
 * @param {(value: string) => void} choose
 */
export function menu(label, options, value, choose) {
  const key = JSON.stringify(options);
  return h(
    "select",
    { key, value, "aria-label": label, onchange: withValue(choose) },
    options.map(([option, text]) => h("option", { value: option }, text)),
  );
}

/**
 * @param {string} label
 * @param {...Child} control
 */
export function labelled(label, ...control) {
  return h("label.labelled", h("span", label), ...control);
}

/**
 * What a look at the past lacks, so that nobody takes it for the whole.
 * @param {import("../api/history.js").Inquiry} inquiry
 */
export function shortcomings({ problem, gaps }) {
  return [problem && problemNotice(problem), ...[...gaps].map((gap) => warning(gap))];
}
