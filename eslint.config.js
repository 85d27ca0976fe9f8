import js from "@eslint/js";
import globals from "globals";

const node = ["examples/**", "eslint.config.js"];
const workers = ["**/*worker.js"];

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
  { ignores: [...node, ...workers], languageOptions: { globals: globals.browser } },
  { files: workers, languageOptions: { globals: globals.worker } },
  { files: node, languageOptions: { globals: globals.node } },
];
