import { byId } from "../../../httpreply/page/dom.js";

/**
 * Puts the settings that a link carries into a form's fields.
 * @param {HTMLFormElement} form
 * @param {URLSearchParams} settings
 */
export function restore(form, settings) {
  for (const [name, value] of settings) {
    const field = form.elements.namedItem(name);
    if (field instanceof HTMLInputElement && field.type === "checkbox") {
      field.checked = true;
    } else if (field instanceof HTMLInputElement || field instanceof RadioNodeList) {
      field.value = value;
    }
  }
}

/**
 * Returns the fields that are not empty, as a query that stays readable in a link.
 * @param {HTMLFormElement} form
 */
export function queryOf(form) {
  const filled = [...new FormData(form)].filter(([, value]) => value !== "");
  const query = new URLSearchParams(filled.map(([name, value]) => [name, String(value)]));
  return query.toString().replaceAll("%2C", ",").replaceAll("%2F", "/");
}

/**
 * Returns a function that has the server simulate a form's settings. One call is in
 * flight at a time, and the last is always for the newest settings.
 * @template T
 * @param {HTMLFormElement} form
 * @param {string} path
 * @param {(result: T) => void} show
 */
export function simulator(form, path, show) {
  const mistake = byId("mistake", HTMLElement);
  const results = byId("results", HTMLElement);
  let busy = false;

  /** @param {string} query */
  async function ask(query) {
    try {
      const answer = await fetch(`${path}?${query}`);
      const body = await answer.json();
      return answer.ok ? { result: body } : { error: String(body.detail) };
    } catch {
      return { error: "the lab does not answer: check that it is still running" };
    }
  }

  async function simulate() {
    if (busy) return;
    busy = true;
    results.ariaBusy = "true";
    for (let asked; asked !== queryOf(form); ) {
      asked = queryOf(form);
      const { result, error = "" } = await ask(asked);
      mistake.textContent = error && `${error[0].toUpperCase()}${error.slice(1)}.`;
      mistake.hidden = !error;
      results.classList.toggle("stale", Boolean(error));
      if (result) show(result);
    }
    results.ariaBusy = "false";
    busy = false;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", simulate);
  return simulate;
}

let pendingLink = 0;

/**
 * Keeps a query in the address bar. It waits a moment, since browsers ration such changes.
 * @param {string} query
 */
export function remember(query) {
  clearTimeout(pendingLink);
  pendingLink = setTimeout(() => history.replaceState(null, "", `?${query}`), 200);
}

/**
 * Calls draw whenever an element's width changes.
 * @param {Element} element
 * @param {() => void} draw
 */
export function onResize(element, draw) {
  let width = element.clientWidth;
  addEventListener("resize", () => {
    if (width !== (width = element.clientWidth)) draw();
  });
}
