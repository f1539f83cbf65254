// Signs in and out. Each token has a session of its own, so that none sees another's data.

import { setToken, takeTokenFromLink, token } from "../api/token.js";
import { redraw } from "../ui/dom.js";
import { clearToasts } from "../ui/toasts.js";
import { Session } from "./session.js";
import { renderSignIn } from "./sign-in.js";

export class Shell {
  /** @type {Session | null} */
  #session = null;
  #wasRefused = false;

  constructor() {
    takeTokenFromLink();
    this.#useToken(token());
    addEventListener("hashchange", () => {
      if (takeTokenFromLink()) this.#useToken(token());
      else this.#session?.navigate();
      redraw();
    });
  }

  /** @param {string | null} value */
  #useToken(value, wasRefused = false) {
    setToken(value);
    clearToasts();
    this.#wasRefused = wasRefused;
    this.#session?.end();
    this.#session = value === null ? null : new Session((why) => this.#useToken(null, why));
    redraw();
  }

  render() {
    const signIn = (/** @type {string} */ value) => this.#useToken(value);
    return this.#session?.render() ?? renderSignIn(this.#wasRefused, signIn);
  }
}
