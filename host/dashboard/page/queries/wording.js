// Puts a query's figures and text into words and markup.

import { h } from "../ui/dom.js";
import { counted } from "../ui/format.js";

const CLAUSES = /\s+(?=(?:WHERE|WINDOW|SIMILARITY|HAVING|ALARM) )/g;
const TOKENS =
  /(--.*|'[^']*'|"[^"]*"|\b(?:SELECT|FROM|AS|WHERE|AND|NOT|IN|BETWEEN|DETECT|PHENOMENA|WINDOW|STRENGTH|MIN(?= SENSORS)|SENSORS|RADIUS|SIMILARITY|STRATEGY|SAMPLING|ADAPTIVE|WITH|GROUP|BY|SINCE|EVERY|TIMEZONE|HAVING|ALARM|WHEN|FOR|UNTIL|FILTER|OVER|PARTITION|OR|IS|NULL|CASE|THEN|ELSE|END)\b)/gi;

/** @param {Api.QueryView} query */
export function liveCount({ form, count, results, state }) {
  if (state === null) return counted(results, "result");
  if (form === "alarm") return counted(count, "raised row");
  if (form === "phenomena") return counted(count, "phenomenon", "phenomena");
  return counted(count, form === "pairs" ? "live pair" : "live reading");
}

/**
 * A query with its keywords picked out. One long line is broken before its main clauses.
 * @param {string} sql
 */
export function highlighted(sql) {
  const isOneLongLine = sql.length > 80 && !sql.trim().includes("\n");
  const parts = (isOneLongLine ? sql.replace(CLAUSES, "\n") : sql.trim()).split(TOKENS);
  return parts.map((part, index) => {
    if (index % 2 === 0 || /^['"]/.test(part)) return part;
    return h(part.startsWith("--") ? "i" : "b", part);
  });
}
