// The site's time zone, in which the page shows and takes every time.

const DAY_MS = 86_400_000;

let name = "UTC";
/** @type {Map<string, Intl.DateTimeFormat>} */
const formats = new Map();

/** @param {string | null} wanted A zone that the browser does not know gives UTC. */
export function setZone(wanted) {
  if ((wanted ?? "UTC") === name) return;
  try {
    new Intl.DateTimeFormat("en", { timeZone: wanted ?? "UTC" });
    name = wanted ?? "UTC";
  } catch {
    name = "UTC";
  }
  formats.clear();
}

export function zoneName() {
  return name;
}

/**
 * @param {number} time
 * @param {Intl.DateTimeFormatOptions} options
 */
export function inZone(time, options, locale = "en-GB") {
  const key = locale + JSON.stringify(options);
  const format =
    formats.get(key) ?? new Intl.DateTimeFormat(locale, { ...options, timeZone: name });
  formats.set(key, format);
  return format.format(time);
}

/**
 * What the site's clocks show at `time`, as `2025-01-31T14:30:00`.
 * @param {number} time
 */
export function wallOf(time) {
  // Sweden writes its dates as ISO 8601 does.
  return inZone(time, { dateStyle: "short", timeStyle: "medium" }, "sv-SE").replace(" ", "T");
}

/**
 * How far the site's clocks are ahead of UTC at `time`.
 * @param {number} time
 */
export function offsetAt(time) {
  return Date.parse(`${wallOf(time)}Z`) - Math.floor(time / 1000) * 1000;
}

/**
 * When the site's clocks show `wall`: the first time, if they show it twice.
 * @param {string} wall
 */
export function instantOf(wall) {
  const bare = Date.parse(`${wall}Z`);
  if (Number.isNaN(bare)) return NaN;
  const guesses = [bare - DAY_MS, bare + DAY_MS].map((near) => bare - offsetAt(near));
  return guesses.find((guess) => guess + offsetAt(guess) === bare) ?? guesses[0];
}

/**
 * The site's date, so many `days` after that of `time`, as `2025-01-31`.
 * @param {number} time
 */
export function dateOf(time, days = 0) {
  return new Date(time + offsetAt(time) + days * DAY_MS).toISOString().slice(0, 10);
}
