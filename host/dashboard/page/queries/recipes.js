// Queries to start from: a few plain ones, and the manual's recipes.

/** @typedef {{ title: string, sql: string }} Recipe */

/**
 * @param {string} quantity
 * @returns {Recipe[]}
 */
export function plainRecipes(quantity) {
  return Object.entries({
    "An alarm": `ALARM WHEN ${quantity} < 2 FOR 5 min\nWINDOW 10 min`,
    "An hourly summary": `SELECT sensor, min(${quantity}) AS low, max(${quantity}) AS high\nFROM sensors EVERY 1 h`,
    "Readings over a threshold": `SELECT * FROM ${quantity}\nWHERE value > 30\nWINDOW 1 min`,
    "Similar pairs":
      `SELECT i, j, value, ts FROM ${quantity} SN\nWHERE SN[i].value ~ SN[j].value AND i <> j AND value > 30\n` +
      "WINDOW 5 s RADIUS 5 m\nSIMILARITY distance(epsilon = 0.5)",
    Phenomena:
      `DETECT PHENOMENA IN ${quantity}\nWHERE value > 30\nWINDOW 10 s STRENGTH 2 MIN SENSORS 3 RADIUS 8 m\n` +
      "SIMILARITY distance(epsilon = 2)",
  }).map(([title, sql]) => ({ title, sql }));
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Recipe[]>}
 */
export async function manualRecipes(signal) {
  const manual = await (await fetch("assets/recipes.md", { signal })).text();
  const sections = manual.matchAll(/^## (.+)$[^]*?```sql\n([^]*?)\n```/gm);
  return [...sections].map(([, title, sql]) => ({ title, sql }));
}
