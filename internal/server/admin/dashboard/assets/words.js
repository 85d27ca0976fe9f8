import { byId, html } from "../../../../httpreply/page/dom.js";

/** @param {number} n */
export const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });

/**
 * @param {number} n
 * @param {string} noun
 */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/** @param {number} bytes */
export const size = (bytes) => (bytes < 2 ** 20 ? `${count(bytes / 2 ** 10)} KiB` : `${count(bytes / 2 ** 20)} MiB`);

/** @param {number} seconds */
export function duration(seconds) {
  const parts = { d: seconds / 86400, h: (seconds / 3600) % 24, min: (seconds / 60) % 60, s: seconds % 60 };
  const units = Object.entries(parts).map(([unit, n]) => (n >= 1 ? `${Math.floor(n)} ${unit}` : ""));
  const largest = units.findIndex(Boolean);
  return largest < 0 ? "0 s" : units.slice(largest, largest + 2).join(" ").trim();
}

/**
 * Writes a time of day in the reader's zone, with the date unless it is today's.
 * @param {string | number} time
 */
export function moment(time) {
  const date = new Date(time);
  return date.toDateString() === new Date().toDateString() ? date.toLocaleTimeString() : date.toLocaleString();
}

/**
 * Shows a name that a client chose. Invisible characters are spelled out, and its
 * direction cannot affect the text around it.
 * @param {string} name
 */
export function foreign(name) {
  return html("bdi", {}, name.replace(/[\p{C}\p{Zl}\p{Zp}]/gu, (c) => `\\u{${c.codePointAt(0)?.toString(16)}}`));
}

/**
 * @param {string} text
 * @param {"" | "good" | "warn" | "bad"} tone
 */
export const badge = (text, tone = "") => html("span", { class: `badge ${tone}` }, text);

/** @param {(string | Node)[]} parts */
export const detail = (...parts) => html("span", { class: "detail" }, ...parts);

/** @param {{until?: string}} term */
export const until = (term) => (term.until ? `until ${moment(term.until)}` : "with no end");

/** @type {(content: string | (string | Node)[], tone?: string) => HTMLElement} */
export const note = (content, tone = "") => html("p", { class: `note ${tone}` }, ...[content].flat());

/**
 * Sets a message, which is hidden when empty. Screen readers hear only its changes.
 * @param {string} id
 * @param {string} text
 * @param {string} [tone] makes it a note of that tone
 */
export function tell(id, text, tone) {
  const element = byId(id, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
  if (tone) element.className = `note ${tone}`;
  element.hidden = text === "";
  return element;
}

/** @type {(text: string, act: () => void, role: string) => HTMLElement} */
export function button(text, act, role) {
  const element = html("button", { type: "button", class: `quiet ${role}`, "data-key": role }, text);
  element.onclick = act;
  return element;
}

/**
 * @param {(string | Node)[]} title
 * @param {(HTMLElement | false | "")[]} actions
 * @param {(string | Node)[]} parts
 */
export function finding(title, actions, ...parts) {
  const heading = html("div", { class: "row spread" }, html("h3", {}, ...title), html("div", { class: "row" }, ...actions.map((action) => action || "")));
  return html("div", { class: "finding" }, heading, ...parts);
}
