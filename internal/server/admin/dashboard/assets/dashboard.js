import { byId, html } from "../../../../httpreply/page/dom.js";
import { Unauthorized, call, token } from "./api.js";
import { Traffic } from "./limits.js";
import { lookUpAccount, lookUpCaller } from "./lookup.js";
import { count, detail, duration, foreign, masked, moment, plural, size } from "./words.js";

/**
 * @typedef {object} Status
 * @property {string} version
 * @property {string} started
 * @property {{loaded: string, error?: string}} policy
 * @property {Store} store
 * @property {import("./limits.js").Limit[]} limits
 * @property {string[]} logins
 */
/**
 * @typedef {object} Store
 * @property {string} kind
 * @property {boolean} healthy
 * @property {string} [address]
 * @property {string} [outage]
 * @property {string} [since]
 * @property {string} [error]
 * @property {number} outages
 * @property {number} degraded
 * @property {number} keys
 * @property {number} bytes
 * @property {number} evictions
 * @property {number} full
 */
/**
 * @typedef {object} Figures
 * @property {{limit: string, key: string, partial?: boolean, refused: number, would_refuse: number}[]} callers
 * @property {{login: string, account: string, partial?: boolean, failed: number, refused: number}[]} accounts
 */

const POLL_MILLISECONDS = 1000;
const board = byId("board", HTMLElement);
const signIn = byId("sign-in", HTMLFormElement);
const tokenField = byId("token", HTMLInputElement);
const scope = byId("scope", HTMLSelectElement);
const traffic = new Traffic();
let paused = false;
let nextPoll = 0;

/**
 * Sets a message, which is hidden when empty. Screen readers hear only its changes.
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  const element = byId(id, HTMLElement);
  if (element.textContent !== text) element.textContent = text;
  element.hidden = text === "";
  return element;
}

/** @type {(text: string, tone: string) => void} */
function showLiveness(text, tone) {
  say("liveness", text).className = `badge ${tone}`;
  board.classList.toggle("stale", tone === "bad");
}

/** @type {Record<string, string>} */
const IN_OUTAGE = { local: "Each instance counts alone", allow: "Every request is admitted", deny: "Limited requests get 503" };

/** @param {Status} status */
function showHealth({ store, policy, started, version }) {
  /** @type {(name: string, value: string, more: string, tone?: string) => HTMLElement} */
  const figure = (name, value, more, tone = "") => html("div", { class: tone }, html("dt", {}, name), html("dd", {}, value, detail(more)));
  const atCap = [
    figure("Evictions", count(store.evictions), "keys forgotten at a cap", store.evictions > 0 ? "warn" : ""),
    figure("Table full", count(store.full), "new keys without room", store.full > 0 ? "bad" : ""),
  ];
  byId("health", HTMLElement).replaceChildren(
    figure("Store", store.healthy ? "Healthy" : "Down", store.address ? `${store.kind} at ${store.address}` : store.kind, store.healthy ? "good" : "bad"),
    store.address
      ? figure("Outages", count(store.outages), `${plural(store.degraded, "decision")} in them`)
      : figure("Keys held", count(store.keys), `in ${size(store.bytes)}`),
    // Beside Redis, this instance's own tables matter only once they overflow.
    ...(store.address && store.evictions + store.full === 0 ? [] : atCap),
    figure("Policy", policy.error ? "Stale" : "Current", `loaded ${moment(policy.loaded)}`, policy.error ? "warn" : ""),
    figure("Up for", duration((Date.now() - Date.parse(started)) / 1000), `weir ${version}`),
  );
  say("store-alert", store.healthy ? "" : `The store has been down since ${moment(store.since ?? "")}. ${IN_OUTAGE[store.outage ?? "local"]} until it is back.\n${store.error ?? ""}`);
  say("policy-alert", policy.error ? `The last reload was rejected, so the earlier policy is still in force.\n${policy.error}` : "");
}

/**
 * Shows ranked names. A row outlives its figures, so that its button keeps the focus
 * and a click is not lost to a refresh.
 * @param {string} id
 * @param {{group: string, name: string, label: string, partial?: boolean, lookUp: () => void, figures: (string | Node)[][]}[]} entries
 */
function showRanking(id, entries) {
  const body = byId(id, HTMLTableSectionElement);
  const focused = document.activeElement;
  const before = new Map([...body.rows].map((row) => [row.dataset.key, row]));
  const rows = entries.map(({ group, name, label, partial, lookUp, figures }, rank) => {
    const key = JSON.stringify([group, name, partial && rank]);
    const row = before.get(key) ?? html("tr", { "data-key": key }, html("th", { scope: "row" }, nameButton(label, partial ? undefined : lookUp), detail(group)));
    for (const cell of row.querySelectorAll("td")) cell.remove();
    row.append(...figures.map((figure) => html("td", { class: "number" }, ...figure)));
    return row;
  });
  if (rows.length === body.rows.length && rows.every((row, i) => row === body.rows[i])) return;
  body.replaceChildren(...rows);
  if (focused instanceof HTMLElement && body.contains(focused)) focused.focus({ preventScroll: true });
}

/**
 * @param {string} name
 * @param {(() => void) | undefined} lookUp absent where the name is not whole
 */
function nameButton(name, lookUp) {
  const letters = [...name];
  const shown = foreign(lookUp && letters.length <= 80 ? name : `${letters.slice(0, 80).join("")}…`);
  if (!lookUp) return shown;
  const button = html("button", { type: "button", class: "link", title: "Look up" }, shown);
  button.onclick = lookUp;
  return button;
}

/** @param {Figures} figures */
function showFigures({ callers, accounts }) {
  showRanking(
    "callers",
    callers.map(({ limit, key, partial, refused, would_refuse }) => ({
      group: limit,
      name: key,
      label: masked(key),
      partial,
      lookUp: () => lookUpCaller({ limit, stored: key }),
      figures: [[count(refused + would_refuse), would_refuse === 0 ? "" : detail(refused === 0 ? "in shadow" : `${count(would_refuse)} in shadow`)]],
    })),
  );
  showRanking(
    "accounts",
    accounts.map(({ login, account, partial, failed, refused }) => ({
      group: login,
      name: account,
      label: account,
      partial,
      lookUp: () => lookUpAccount({ login, account }),
      figures: [[count(failed)], [count(refused)]],
    })),
  );
}

/** @param {Status["limits"]} limits */
function showLimits(limits) {
  const rows = traffic.rows(limits);
  byId("limits", HTMLElement).replaceChildren(...rows);
  say("limits-left-out", rows.length < limits.length ? `These are the ${rows.length} busiest of ${count(limits.length)} limits; weir status lists them all.` : "");
}

/** @param {string[]} logins */
function showScopes(logins) {
  const values = ["", ...logins];
  if (values.length === scope.length && values.every((value, i) => value === scope.options[i].value)) return;
  scope.replaceChildren(...values.map((login) => new Option(login ? `Accounts of ${login}` : "Callers of any limit", login)));
  showSearchFields();
}

function showSearchFields() {
  say("name-label", scope.value ? "Account" : "Address or key");
  byId("source", HTMLElement).hidden = !scope.value;
}

/** @param {string} why */
function showSignIn(why) {
  token.clear();
  board.hidden = true;
  signIn.hidden = false;
  say("sign-in-error", why);
  tokenField.focus();
}

async function refresh() {
  const sent = token.get();
  try {
    /** @type {[Status, Figures]} */
    const [status, figures] = await Promise.all([call("status"), call("dashboard")]);
    if (paused || sent !== token.get()) return;
    showHealth(status);
    showLimits(status.limits);
    showFigures(figures);
    showScopes(status.logins);
    showLiveness("Live", "good");
  } catch (error) {
    if (sent !== token.get()) return;
    if (error instanceof Unauthorized) return showSignIn(error.message);
    showLiveness("No answer: trying again", "bad");
  }
  signIn.hidden = true;
  board.hidden = false;
}

async function poll() {
  if (token.get() && !paused) await refresh();
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, POLL_MILLISECONDS);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(tokenField.value);
  signIn.reset();
  clearTimeout(nextPoll);
  poll();
});
byId("sign-out", HTMLElement).addEventListener("click", () => {
  token.clear();
  location.reload();
});
byId("pause", HTMLElement).addEventListener("click", () => {
  paused = !paused;
  say("pause", paused ? "Resume" : "Pause");
  showLiveness(paused ? "Paused" : "Live", paused ? "" : "good");
});
scope.addEventListener("change", showSearchFields);
byId("search", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  const name = byId("name", HTMLInputElement).value.trim();
  if (scope.value) lookUpAccount({ login: scope.value, account: name, address: byId("address", HTMLInputElement).value.trim() });
  else lookUpCaller({ key: name });
});

// A link may carry the token in its fragment, which browsers never send.
const linkedToken = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
if (linkedToken) {
  token.set(linkedToken);
  history.replaceState(null, "", location.pathname);
}
if (!token.get()) showSignIn("");
poll();
