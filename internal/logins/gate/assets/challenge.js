// Solves the puzzle of the challenge page, then sends its form.
import { solve } from "../../challenge/solver.js";

const form = /** @type {HTMLFormElement} */ (document.querySelector("form[data-puzzle]"));
const answer = /** @type {HTMLInputElement} */ (form.querySelector("[name=answer]"));
const box = /** @type {HTMLElement} */ (form.querySelector(".countdown"));
const progress = /** @type {HTMLProgressElement} */ (box.querySelector("progress"));
const status = /** @type {HTMLElement} */ (box.querySelector("[role=status]"));
const timeToRead = 1200;

box.hidden = false;
status.textContent = "Your browser is working on the check.";
try {
  answer.value = await solve(JSON.parse(form.dataset.puzzle ?? ""), (done) => (progress.value = done));
  progress.value = 1;
  box.classList.add("over");
  status.textContent = "The check passed. Taking you back to enter your password again.";
  setTimeout(() => form.submit(), timeToRead);
} catch {
  status.textContent = "The check could not be finished. Go back and sign in again.";
}
