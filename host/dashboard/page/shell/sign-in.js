// Asks for the gateway's token.

import { h, submitting, withValue } from "../ui/dom.js";
import { coded, labelled, note, notice } from "../ui/parts.js";

let typed = "";
let attempts = 0;

/**
 * @param {boolean} refused Whether the last token was wrong.
 * @param {(token: string) => void} signIn
 */
export function renderSignIn(refused, signIn) {
  const onsubmit = submitting(() => {
    signIn(typed.trim());
    [typed, attempts] = ["", attempts + 1];
  });
  return h(
    "main.sign-in",
    h(
      "form.card",
      { onsubmit },
      h("img", { src: "assets/icon.svg", alt: "", width: 44, height: 44 }),
      h("h1", "Sign in to Isotherm"),
      refused && notice("bad", "The gateway did not accept that token."),
      labelled(
        "Token",
        h("input", {
          key: attempts,
          type: "password",
          name: "token",
          required: true,
          autofocus: true,
          autocomplete: "off",
          pattern: "[ -~]+",
          value: typed,
          oninput: withValue((value) => (typed = value)),
        }),
      ),
      h("button.primary", "Sign in"),
      note(
        coded(
          "The link that `isotherm run` prints signs you in. The token is also in " +
            "`access.json`, in the gateway's state folder.",
        ),
      ),
    ),
  );
}
