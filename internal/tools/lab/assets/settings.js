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

let pendingLink = 0;

/**
 * Keeps a view's query for the browser's tab, and in the address bar. The address bar
 * gets it a moment later, since browsers ration such changes.
 * @param {string} query
 */
export function remember(query) {
  const updateAddress = () => history.replaceState(null, "", `?${query}`);
  clearTimeout(pendingLink);
  pendingLink = setTimeout(updateAddress, 200);
  byId("views", HTMLElement).onclick = updateAddress; // so that the browser's Back finds the last edit
  tabStorage()?.setItem(location.pathname, query);
}

/** Returns the settings in the address, or else those that this view last had in this tab. */
export function recall() {
  return new URLSearchParams(location.search || (tabStorage()?.getItem(location.pathname) ?? ""));
}

function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    return undefined; // a browser that blocks cookies blocks this too
  }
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
