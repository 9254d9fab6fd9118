// Run from the repository's root, so that it also covers the scripts and styles that we ship.

import css from "@eslint/css";
import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import globals from "globals";

export default defineConfig([
  {
    files: ["**/*.js"],
    extends: [js.configs.recommended],
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  { files: ["tests/**/*.js"], languageOptions: { globals: globals.node } },
  {
    files: ["**/*.css"],
    language: "css/css",
    extends: [css.configs.recommended],
    // A browser without one of our newer properties only loses a nicety.
    rules: { "css/use-baseline": "off" },
  },
]);
