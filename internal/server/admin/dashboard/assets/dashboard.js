import { byId, html } from "../../../../httpreply/page/dom.js";
import { outlookBadge } from "./account.js";
import { Refusal, UNAUTHORIZED, call, token } from "./api.js";
import { refreshControls } from "./controls.js";
import { Traffic } from "./limits.js";
import { lookUpAccount, lookUpCaller, refreshLookUp } from "./lookup.js";
import { count, detail, duration, foreign, moment, plural, size, tell } from "./words.js";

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
 * @property {string} [save_error]
 * @property {string} [save_failing_since]
 * @property {number} outages
 * @property {number} degraded
 * @property {number} keys
 * @property {number} bytes
 * @property {number} evictions
 * @property {number} full
 */
/**
 * @typedef {object} Figures
 * @property {{limit: string, key: string, label: string, partial?: boolean, refused: number, would_refuse: number}[]} callers
 * @property {{login: string, account: string, partial?: boolean, failed: number, refused: number}[]} accounts
 */

const POLL_MILLISECONDS = 1000;
const GLOBAL_KEY = "global:";
const board = byId("board", HTMLElement);
const signIn = byId("sign-in", HTMLFormElement);
const tokenField = byId("token", HTMLInputElement);
const scope = byId("scope", HTMLSelectElement);
const traffic = new Traffic();
let paused = false;
let nextPoll = 0;
/** When the server last stopped answering, or 0 while it answers. */
let silentSince = 0;
/** @type {string[]} */
let logins = [];

function showLiveness() {
  const [text, tone] = silentSince ? ["No answer", "bad"] : paused ? ["Paused", ""] : ["Live", "good"];
  tell("liveness", text).className = `badge ${tone}`;
  board.classList.toggle("stale", silentSince > 0);
  const advice = "The page goes on asking. If Weir has started again at another address, open the link that it printed.";
  tell("silence-alert", silentSince ? `The server has not answered since ${moment(silentSince)}, so these figures are old. ${advice}` : "");
}

/** @type {Record<string, string>} */
const IN_OUTAGE = { local: "Each instance counts alone", allow: "Every request is admitted", deny: "Limited requests get 503" };

/** @param {Status} status */
function showHealth({ store, policy, started, version }) {
  /** @type {(name: string, value: string, more: string, tone?: string) => HTMLElement} */
  const figure = (name, value, more, tone = "") => html("div", { class: tone }, html("dt", {}, name), html("dd", {}, value, detail(more)));
  const health = !store.healthy ? "Down" : store.save_error ? "Not saving" : "Healthy";
  const atCap = [
    figure("Evictions", count(store.evictions), "keys forgotten at a cap", store.evictions > 0 ? "warn" : ""),
    figure("Table full", count(store.full), "new keys without room", store.full > 0 ? "bad" : ""),
  ];
  byId("health", HTMLElement).replaceChildren(
    figure("Store", health, store.address ? `${store.kind} at ${store.address}` : store.kind, health === "Healthy" ? "good" : "bad"),
    store.address
      ? figure("Outages", count(store.outages), `${plural(store.degraded, "decision")} in them`)
      : figure("Keys held", count(store.keys), `in ${size(store.bytes)}`),
    // Beside Redis, this instance's own tables matter only once they overflow.
    ...(store.address && store.evictions + store.full === 0 ? [] : atCap),
    figure("Policy", policy.error ? "Stale" : "Current", `loaded ${moment(policy.loaded)}`, policy.error ? "warn" : ""),
    figure("Up for", duration((Date.now() - Date.parse(started)) / 1000), `weir ${version}`),
  );
  tell("store-alert", store.healthy ? "" : `The store has been down since ${moment(store.since ?? "")}. ${IN_OUTAGE[store.outage ?? "local"]} until it is back.\n${store.error ?? ""}`);
  tell("save-alert", store.save_error ? `The counts have not been saved since ${moment(store.save_failing_since ?? "")}, so a restart would lose them.\n${store.save_error}` : "");
  tell("policy-alert", policy.error ? `The last reload was rejected, so the earlier policy is still in force.\n${policy.error}` : "");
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
    callers.map(({ limit, key, label, partial, refused, would_refuse }) => ({
      group: limit,
      name: key,
      label: key === GLOBAL_KEY ? "Everyone" : label,
      partial,
      lookUp: () => lookUpCaller(key === GLOBAL_KEY ? { limit, stored: key } : { stored: key }, logins),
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

/** Lists the addresses that a login holds back for their failures across accounts. */
async function refreshAddresses() {
  /** @type {{login: string, addresses: (import("./account.js").Outlook & {address: string})[]}[]} */
  const held = await Promise.all(logins.map((login) => call("logins/addresses", { login })));
  const entries = held.flatMap(({ login, addresses }) =>
    addresses.map(({ address, ...outlook }) => ({
      group: login,
      name: address,
      label: address,
      lookUp: () => lookUpCaller({ key: address }, logins),
      figures: [[outlookBadge(outlook)]],
    })),
  );
  showRanking("addresses", entries.slice(0, 10));
  byId("addresses-table", HTMLElement).hidden = entries.length === 0;
}

/** @param {Status["limits"]} limits */
function showLimits(limits) {
  const rows = traffic.rows(limits);
  byId("limits", HTMLElement).replaceChildren(...rows);
  tell("limits-left-out", rows.length < limits.length ? `These are the ${rows.length} busiest of ${count(limits.length)} limits; weir status lists them all.` : "");
}

/**
 * Gives a list its choices, unless it has them.
 * @param {HTMLSelectElement} list
 * @param {string[]} values
 * @param {(value: string) => string} label
 */
function offer(list, values, label) {
  if (values.length === list.length && values.every((value, i) => value === list.options[i].value)) return;
  list.replaceChildren(...values.map((value) => new Option(label(value), value)));
}

/** @param {Status} status */
function showChoices(status) {
  logins = status.logins;
  offer(scope, ["", ...logins], (login) => (login ? `Accounts of ${login}` : "Callers of any limit"));
  offer(byId("override-limit", HTMLSelectElement), status.limits.map(({ name }) => name), String);
  showSearchFields();
}

function showSearchFields() {
  tell("name-label", scope.value ? "Account" : "Address or key");
  byId("source", HTMLElement).hidden = !scope.value;
}

/** @param {string} why */
function showSignIn(why) {
  token.clear();
  board.hidden = true;
  signIn.hidden = false;
  tell("sign-in-error", why);
  tokenField.focus();
}

/** A paused page still asks, so that it can say when the server stops answering. */
async function refresh() {
  const sent = token.get();
  try {
    /** @type {[Status, Figures]} */
    const [status, figures] = await Promise.all([call("status"), call("dashboard")]);
    if (sent !== token.get()) return;
    silentSince = 0;
    signIn.hidden = true;
    board.hidden = false;
    if (!paused) {
      showHealth(status);
      showLimits(status.limits);
      showFigures(figures);
      showChoices(status);
      await Promise.allSettled([refreshLookUp(), refreshControls(), refreshAddresses()]);
    }
  } catch (error) {
    if (sent !== token.get()) return;
    if (error instanceof Refusal && error.status === UNAUTHORIZED) return showSignIn(error.message);
    if (board.hidden) return showSignIn("The server did not answer, so the token could not be checked.");
    silentSince ||= Date.now();
  }
  showLiveness();
}

async function poll() {
  clearTimeout(nextPoll);
  if (token.get()) await refresh();
  clearTimeout(nextPoll);
  nextPoll = setTimeout(poll, POLL_MILLISECONDS);
}

signIn.addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(tokenField.value);
  signIn.reset();
  poll();
});
byId("sign-out", HTMLElement).addEventListener("click", () => {
  token.clear();
  if (silentSince) showSignIn("");
  else location.reload();
});
byId("pause", HTMLElement).addEventListener("click", () => {
  paused = !paused;
  tell("pause", paused ? "Resume" : "Pause");
  showLiveness();
});
scope.addEventListener("change", showSearchFields);
byId("search", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  const name = byId("name", HTMLInputElement).value.trim();
  if (scope.value) lookUpAccount({ login: scope.value, account: name, address: byId("address", HTMLInputElement).value.trim() });
  else lookUpCaller({ key: name }, logins);
});

/** A link may carry the token in its fragment, which browsers never send. */
function takeLinkedToken() {
  const linked = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B")).get("token");
  if (linked) {
    token.set(linked);
    history.replaceState(null, "", location.pathname);
  }
  if (!token.get()) showSignIn("");
  poll();
}

addEventListener("hashchange", takeLinkedToken);
takeLinkedToken();
