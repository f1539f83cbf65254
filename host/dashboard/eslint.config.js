// Lints the page, and bans every way of turning text into markup.

import js from "@eslint/js";
import globals from "globals";

const MARKUP = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  { files: ["prelude.js"], languageOptions: { sourceType: "script" } },
  {
    files: ["page/**/*.js"],
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-lines": ["error", 300],
      "max-lines-per-function": ["error", 50],
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...MARKUP.map((property) => ({
          property,
          message: "Users' text must stay text: use h().",
        })),
      ],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
