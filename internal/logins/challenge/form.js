// Solves the puzzle of form[data-puzzle], then sends the form.
import { solve } from "./solver.js";

const form = document.querySelector("form[data-puzzle]");
if (form instanceof HTMLFormElement) {
  const answer = /** @type {HTMLInputElement} */ (form.querySelector("[name=answer]"));
  const progress = /** @type {HTMLProgressElement} */ (form.querySelector("progress"));
  const status = /** @type {HTMLElement} */ (form.querySelector("[role=status]"));
  answer.value = await solve(JSON.parse(form.dataset.puzzle ?? ""), (done) => (progress.value = done));
  status.textContent = "Done. Taking you back to enter your password again.";
  setTimeout(() => form.submit(), 1200);
}
