// Keeps the gateway's token, for as long as this tab lives.

const KEY = "isotherm.token";

/** @returns {string | null} */
export function token() {
  return sessionStorage.getItem(KEY);
}

/** @param {string | null} value */
export function setToken(value) {
  if (value === null) sessionStorage.removeItem(KEY);
  else sessionStorage.setItem(KEY, value);
}

/**
 * Takes the token from a `#token=...` link, and out of the address bar and the history.
 * @returns {boolean} Whether there was one.
 */
export function takeTokenFromLink() {
  // In a form's encoding `+` is a space, but a token may hold one.
  const given = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (given === null) return false;
  setToken(given);
  history.replaceState(null, "", location.pathname);
  return true;
}
