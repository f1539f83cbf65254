// What the address says: `#/VIEW/SUBJECT?PARAMETERS`.

/** These go along from view to view. */
const OF_TIME = ["when", "from", "to", "at"];

/** @typedef {Record<string, string | string[] | null>} Changes Null takes a parameter out. */

export function address() {
  const [place, query = ""] = location.hash.split("?");
  const [, view = "", subject = ""] = place.split("/");
  return { view, subject, parameters: new URLSearchParams(query) };
}

/**
 * @param {string} place
 * @param {URLSearchParams} parameters
 * @param {Changes} changes
 */
function hashOf(place, parameters, changes) {
  for (const [name, values] of Object.entries(changes)) {
    parameters.delete(name);
    for (const value of [values ?? []].flat()) parameters.append(name, value);
  }
  const query = String(parameters).replaceAll("%3A", ":");
  return query ? `${place}?${query}` : place;
}

/**
 * A link to `place`, such as `queries/frost`, at the time that is on show.
 * @param {string} place
 * @param {Changes} changes
 */
export function linkTo(place, changes = {}) {
  const kept = [...address().parameters].filter(([name]) => OF_TIME.includes(name));
  return hashOf(`#/${place}`, new URLSearchParams(kept), changes);
}

/** @param {Changes} changes */
function changed(changes) {
  return hashOf(location.hash.split("?")[0] || "#/", address().parameters, changes);
}

/**
 * Opens the view anew with other parameters. The browser's Back undoes that.
 * @param {Changes} changes
 */
export function go(changes) {
  location.hash = changed(changes);
}

/**
 * Notes in the address what the view already shows.
 * @param {Changes} changes
 */
export function remember(changes) {
  history.replaceState(null, "", changed(changes));
}
