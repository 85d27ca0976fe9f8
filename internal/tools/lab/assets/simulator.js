import { byId } from "../../../httpreply/page/dom.js";
import { queryOf } from "./settings.js";

const TIMEOUT_MS = 10_000;

/**
 * Has the server simulate a form's settings whenever they change. One call is in flight
 * at a time, and the last is always for the newest settings.
 * @template T
 */
export class Simulator {
  /**
   * Resolves once the newest settings have their answer, to whether it was a result.
   * @type {Promise<boolean>}
   */
  settled = Promise.resolve(false);
  busy = false;

  /**
   * @param {HTMLFormElement} form
   * @param {string} path
   * @param {(result: T, asked: URLSearchParams) => void} show
   */
  constructor(form, path, show) {
    this.form = form;
    this.path = path;
    this.show = show;
    form.addEventListener("submit", (event) => event.preventDefault());
    form.addEventListener("input", () => this.run());
  }

  run() {
    if (!this.busy) this.settled = this.catchUp();
  }

  async catchUp() {
    const mistake = byId("mistake", HTMLElement);
    const results = byId("results", HTMLElement);
    this.busy = true;
    results.ariaBusy = "true";
    for (let asked; asked !== queryOf(this.form); ) {
      asked = queryOf(this.form);
      const { result, error = "" } = await this.ask(asked);
      mistake.textContent = error && `${error[0].toUpperCase()}${error.slice(1)}.`;
      mistake.hidden = !error;
      results.inert = Boolean(error); // they are those of earlier settings
      if (result) this.show(result, new URLSearchParams(asked));
    }
    results.ariaBusy = "false";
    this.busy = false;
    return !results.inert;
  }

  /**
   * @param {string} query
   * @returns {Promise<{result?: T, error?: string}>}
   */
  async ask(query) {
    try {
      const answer = await fetch(`${this.path}?${query}`, { signal: AbortSignal.timeout(TIMEOUT_MS) });
      const body = await answer.json();
      return answer.ok ? { result: body } : { error: String(body.detail) };
    } catch {
      return { error: "the lab does not answer: check that it is still running" };
    }
  }
}
