import js from "@eslint/js";
import globals from "globals";

const node = ["examples/**", "eslint.config.js"];

export default [
  { ignores: [".ci/tools/", "dist/"] },
  js.configs.recommended,
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Build elements, so that text stays text.",
        })),
      ],
    },
  },
  { ignores: node, languageOptions: { globals: globals.browser } },
  { files: node, languageOptions: { globals: globals.node } },
];
