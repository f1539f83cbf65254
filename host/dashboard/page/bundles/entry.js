// One version of a bundle: a line that opens to show the rest, and what can be done with it.

import { path, send } from "../api/client.js";
import { carefulButton } from "../ui/confirm.js";
import { h } from "../ui/dom.js";
import { some, span } from "../ui/format.js";
import { icon } from "../ui/icons.js";
import { coded, facts, note, pill, warning } from "../ui/parts.js";
import { report } from "../ui/toasts.js";

/**
 * @param {Api.BundleView} bundle
 * @param {{ isOpen: boolean, toggle: () => void, isReadOnly: boolean }} options
 */
export function renderEntry(bundle, { isOpen, toggle, isReadOnly }) {
  const { name, version, state, description, users, busy_s } = bundle;
  return h(
    "li.bundle",
    { "data-bundle": `${name}@${version}` },
    h(
      "button.row",
      { "aria-expanded": String(isOpen), onclick: toggle },
      icon("chevron"),
      h("span.name", h("strong", name), " ", h("span.note", version)),
      h("span.description.note", description),
      h("span.use.note", users.length > 0 && `in use${busy_s > 0 ? `, ${span(busy_s)}` : ""}`),
      state === "active" ? pill(state, "good") : pill(state),
    ),
    isOpen && h("div.inside", renderFacts(bundle), !isReadOnly && renderActions(bundle)),
  );
}

/** @param {Api.BundleView} bundle */
function renderFacts(bundle) {
  const { description, reason, digest, standard, signer } = bundle;
  const { capabilities, requires, parameters, users, busy_s, log } = bundle;
  const settings = Object.entries(parameters).map(([name, parameter]) =>
    h(
      "div",
      h("code", parameter.default === null ? name : `${name} = ${parameter.default}`),
      " ",
      h("span.note", parameter.description),
    ),
  );
  return h(
    "div.stack",
    reason && warning(reason),
    facts([
      ["Purpose", description],
      ["Digest", h("code", digest)],
      [
        "Origin",
        standard
          ? "Comes with Isotherm"
          : signer
            ? ["Signed by ", h("code", signer)]
            : "Not signed",
      ],
      ["Capabilities", capabilities.join(", ") || "None"],
      [
        "Requires",
        Object.entries(requires)
          .map((entry) => entry.join(" "))
          .join(", "),
      ],
      ["Parameters", settings.length > 0 && settings],
      ["Used by", coded(some(users, 6) || "Nothing")],
      ["Cost", busy_s > 0 && `${span(busy_s)} so far, spent by all that uses it`],
      [
        "Log",
        log.length > 0 ? h("pre", { tabindex: 0 }, log.join("\n")) : note("It has logged nothing."),
      ],
    ]),
  );
}

/**
 * @param {Api.BundleView} bundle
 */
function renderActions({ name, version, digest, state, standard, rolls_back_to }) {
  const exact = `${name}@${digest}`;
  const action = (/** @type {string} */ label, /** @type {string} */ route) =>
    // The second click of a pair would meet whatever the first has put in its place.
    h(
      "button",
      {
        onclick: (/** @type {MouseEvent} */ { detail }) =>
          detail < 2 && report(() => send("POST", route)),
      },
      label,
    );
  return h(
    "div.actions",
    state === "active" &&
      rolls_back_to &&
      action(`Roll back to ${rolls_back_to}`, path`bundles/${name}/rollback`),
    state === "resolved" && action("Make current", path`bundles/${exact}/start`),
    (state === "stopped" || state === "failed") && action("Start", path`bundles/${exact}/start`),
    (state === "active" || state === "resolved") && action("Stop", path`bundles/${exact}/stop`),
    !standard &&
      carefulButton("Uninstall", `Uninstall ${name}@${version}?`, () =>
        report(() => send("DELETE", path`bundles/${exact}`)),
      ),
  );
}
