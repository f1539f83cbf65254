// Runs in the sandbox before a script, and gives the host a function for each thing that it asks.
// Text goes in and out, and `entry` says which manifest entry the call is for.

/* exported prelude */

/** @typedef {Record<string, any>} Bag */

/**
 * A script, run anew for one entry.
 * @typedef {(state: Bag, parameters: Bag, console: Bag) => [unknown, () => Bag]} Script
 */

/** What JSON would lose of `state`, each with the way there and back. */
const KEPT =
  /** @type {Record<string, [(it: any) => boolean, (it: any) => any, (it: any) => any]>} */ ({
    number: [(it) => typeof it === "number" && !Number.isFinite(it), String, Number],
    bigint: [(it) => typeof it === "bigint", String, BigInt],
    date: [(it) => it instanceof Date, Number, (it) => new Date(it)],
    map: [(it) => it instanceof Map, (it) => [...it], (it) => new Map(it)],
    set: [(it) => it instanceof Set, (it) => [...it], (it) => new Set(it)],
  });

/**
 * @this {Bag}
 * @param {string} key
 * @param {unknown} value
 */
function keep(key, value) {
  const found = Object.entries(KEPT).find(([, [is]]) => is(this[key]));
  return found ? { $kept: found[0], value: found[1][1](this[key]) } : value;
}

/** @type {(key: string, value: any) => unknown} */
const revive = (_, value) => (value?.$kept ? KEPT[value.$kept][2](value.value) : value);

/** @type {(value: unknown) => string} */
function shown(value) {
  try {
    const isPlain = typeof value === "object" && !(value instanceof Error);
    return isPlain ? JSON.stringify(value) : String(value);
  } catch {
    return String(value);
  }
}

/**
 * What a function returned, as a list of objects.
 * @type {(answer: unknown, what: string) => Bag[]}
 */
function listOf(answer, what) {
  const items = (Array.isArray(answer) ? answer : [answer]).filter((it) => (it ?? false) !== false);
  for (const item of items) {
    if (item instanceof Promise) throw new TypeError("it returned a promise; remove `async`");
    if (typeof item !== "object") throw new TypeError(`it returned ${shown(item)} for ${what}`);
  }
  return items;
}

/** @type {(value: unknown, name: string) => number} */
function finite(value, name) {
  const number = typeof value === "boolean" || value instanceof Date ? Number(value) : value;
  if (typeof number === "number" && Number.isFinite(number)) return number;
  const given = typeof value === "string" ? `the text ${JSON.stringify(value)}` : shown(value);
  throw new TypeError(`it returned ${given} as \`${name}\`, which must be a finite number`);
}

/** @type {(run: Function, text: string) => string} */
function operate(run, text) {
  const [sensor, quantity, time, value] = JSON.parse(text);
  const readings = listOf(run({ sensor, quantity, time, value }), "a reading");
  const row = (/** @type {Bag} */ it) => [
    String(it.sensor ?? sensor),
    String(it.quantity ?? quantity),
    finite(it.time ?? time, "time"),
    finite(it.value, "value"),
  ];
  return JSON.stringify(readings.map(row));
}

/**
 * JSON's own text is a rejection, with its reason.
 * @type {(run: Function, text: string, bytes: Uint8Array) => string}
 */
function decodeWith(run, text, bytes) {
  const [topic, payload] = JSON.parse(text);
  const answer = run({ topic, bytes, text: payload });
  if (typeof answer === "string") return JSON.stringify(answer);
  const records = listOf(answer, "a record");
  return JSON.stringify(records.length === 1 && !Array.isArray(answer) ? answer : records);
}

/** @type {(run: Function, text: string) => string} */
function measureWith(run, text) {
  const row = (/** @type {[number, number, number, boolean]} */ [sensor, time, value, replay]) => {
    const [it] = listOf(run({ sensor, time, value, replay }), "`{key, low, high}`");
    if (!it) return [0, 1, -1];
    return ["key", "low", "high"].map((name) => finite(it[name] ?? it.key, name));
  };
  return JSON.stringify(JSON.parse(text).map(row));
}

/**
 * @param {(level: number, message: string) => void} write
 * @param {Script} script
 */
function prelude(write, script) {
  /** @type {Map<number, [Function, () => Bag]>} */
  const entries = new Map();
  const at =
    (/** @type {number} */ level) =>
    (/** @type {unknown[]} */ ...values) =>
      write(level, values.map(shown).join(" "));
  const log = { debug: at(0), log: at(1), info: at(1), warn: at(2), error: at(3) };
  /** @type {(entry: number) => [Function, () => Bag]} */
  const of = (entry) => /** @type {[Function, () => Bag]} */ (entries.get(entry));
  /** @type {Record<string, (entry: number, text: string, bytes: Uint8Array) => string>} */
  const functions = {
    open(entry, text) {
      const [parameters, snapshot] = JSON.parse(text);
      const given = JSON.parse(snapshot, revive);
      if (given?.constructor !== Object) throw new TypeError("this is no script's state");
      const [run, state] = script(given, parameters, log);
      if (typeof run !== "function") return "missing";
      // The script may have begun with a `state` of its own.
      if (state() !== given) Object.assign(state(), given);
      entries.set(entry, [run, state]);
      return "";
    },
    close: (entry) => String(entries.delete(entry)),
    snapshot: (entry) => JSON.stringify(of(entry)[1](), keep),
    process: (entry, text) => operate(of(entry)[0], text),
    decode: (entry, text, bytes) => decodeWith(of(entry)[0], text, bytes),
    measure: (entry, text) => measureWith(of(entry)[0], text),
  };
  return functions;
}
