import { byId, html } from "../../../../httpreply/page/dom.js";
import { call } from "./api.js";
import { badge, count, duration, foreign, masked, moment, plural } from "./words.js";

/**
 * @typedef {object} KeyState
 * @property {string} limit
 * @property {string} stored
 * @property {boolean} shadow
 * @property {string} [tier]
 * @property {string} [rate]
 * @property {number} capacity
 * @property {number} remaining
 * @property {boolean} refused
 * @property {number} retry_after
 * @property {string} [until]
 * @property {number} reset_after
 * @property {number} in_flight
 * @property {number} [in_flight_cap]
 */
/** @typedef {{login: string, account: string, address?: string}} AccountQuery */
/**
 * @typedef {object} AccountState
 * @property {"allow" | "wait" | "challenge"} verdict
 * @property {string} [reason]
 * @property {number} retry_after
 * @property {number} failures
 * @property {number} failure_window
 * @property {boolean} shadow
 * @property {boolean} degraded
 * @property {{name: string, left: number, size: number, full_after: number}[]} budgets
 */

const findings = byId("findings", HTMLElement);
let latestFinding = 0;

/**
 * Shows what find returns, or its error, unless a later look-up has begun.
 * @param {() => Promise<{degraded: boolean, parts: HTMLElement[]}>} find
 */
async function present(find) {
  const mine = ++latestFinding;
  const { degraded, parts } = await find().catch((error) => ({ degraded: false, parts: [note(error.message, "bad")] }));
  if (mine !== latestFinding) return;
  findings.replaceChildren(degraded ? note("The shared store is out: these are the counts of this instance alone.", "warn") : "", ...parts);
  const section = byId("look-up", HTMLElement);
  if (!byId("search", HTMLElement).contains(document.activeElement)) section.focus({ preventScroll: true });
  section.scrollIntoView({ block: "nearest" });
}

/** @type {(text: string, tone?: string) => HTMLElement} */
const note = (text, tone = "") => html("p", { class: `note ${tone}` }, text);

/**
 * @param {(string | Node)[]} title
 * @param {(() => void) | undefined} reset absent where there is nothing to forget
 * @param {HTMLElement[]} parts
 * @returns {HTMLElement}
 */
function finding(title, reset, ...parts) {
  const button = html("button", { type: "button", class: "quiet reset" }, "Reset");
  button.onclick = reset ?? null;
  const heading = html("div", { class: "row spread" }, html("h3", {}, ...title), reset ? button : "");
  return html("div", { class: "finding" }, heading, ...parts);
}

/**
 * @param {{limit?: string, key?: string, stored?: string}} query
 * @param {boolean} reset whether to reset the caller first
 */
export function lookUpCaller(query, reset = false) {
  present(async () => {
    if (reset) await call("keys/reset", query);
    /** @type {{limits: KeyState[], unchecked?: string[], degraded: boolean}} */
    const { limits, unchecked, degraded } = await call("keys/show", query);
    const parts = limits.map(callerFinding);
    if (reset) parts.unshift(note("The caller was reset.", "good"));
    if (parts.length === 0) parts.push(note("No limit has any use on record for this caller."));
    if (unchecked?.length) parts.push(note(`Not checked, as their keys have several parts: ${unchecked.join(", ")}. Type every part, with commas between.`, "warn"));
    return { degraded, parts };
  });
}

/** @param {KeyState} state */
function callerFinding(state) {
  const { limit, stored, refused, shadow } = state;
  const verdict = !refused ? badge("Passes", "good") : shadow ? badge("Would be refused", "warn") : badge("Refused", "bad");
  const sentences = [
    state.rate && `The limit ${limit} allows ${state.rate}${state.tier ? ` in the tier ${state.tier}` : ""}, with ${count(state.remaining)} of ${count(state.capacity)} left.`,
    state.in_flight_cap && `The limit ${limit} allows ${state.in_flight_cap} at once, with ${state.in_flight} in flight.`,
    !state.rate && !state.in_flight_cap && `The limit ${limit} does not hold this caller back.`,
    state.until && `The next request fits at ${moment(state.until)}, in ${duration(state.retry_after)}.`,
    state.reset_after > 0 && `The allowance is whole again in ${duration(state.reset_after)}.`,
  ];
  const reset = state.reset_after > 0 ? () => lookUpCaller({ limit, stored }, true) : undefined;
  return finding([foreign(masked(stored)), " ", verdict], reset, html("p", {}, sentences.filter(Boolean).join(" ")));
}

/** @type {Record<string, string>} */
const REASONS = {
  delay: "failures from there at this account have earned a delay",
  source: "that address has failed too often, across all accounts",
  account: "failed attempts have used up the account's budget for strangers",
  pace: "strangers are trying this account too quickly",
  full: "the guard has no room to count a new name",
};

/** @type {Record<string, string>} */
const BUDGETS = {
  "device-budget": "Known devices",
  "network-budget": "Known networks",
  "stranger-budget": "Strangers",
  "stranger-pace": "Strangers' pace",
  "source-budget": "This address, at all accounts",
  "source-ceiling": "This address, even with challenges",
  "device-codes": "Codes from known devices",
  "stranger-codes": "Codes from strangers",
};

/**
 * @param {AccountQuery} query
 * @param {boolean} reset whether to reset the account first
 */
export function lookUpAccount(query, reset = false) {
  present(async () => {
    if (reset) await call("logins/reset", query);
    /** @type {AccountState} */
    const state = await call("logins/explain", query);
    return { degraded: state.degraded, parts: [...(reset ? [note("The account was reset.", "good")] : []), accountFinding(query, state)] };
  });
}

/**
 * @param {AccountQuery} query
 * @param {AccountState} state
 */
function accountFinding(query, { verdict, reason = "", retry_after, failures, failure_window, shadow, budgets }) {
  const until = `until ${moment(Date.now() + 1000 * retry_after)}, in ${duration(retry_after)}: ${REASONS[reason] ?? reason}`;
  const { mark, outlook } = {
    allow: { mark: badge("Open", "good"), outlook: "may try now" },
    challenge: { mark: badge("Challenged", "warn"), outlook: `must solve a challenge ${until}` },
    wait: { mark: badge("Must wait", "bad"), outlook: `must wait ${until}` },
  }[verdict];
  const used = budgets.filter(({ left, size }) => left < size);
  /** @type {(tag: "th" | "td", name: string, ...figures: string[]) => HTMLElement} */
  const row = (tag, name, ...figures) => html("tr", {}, html(tag, {}, name), ...figures.map((text) => html(tag, { class: "number" }, text)));
  const table = html(
    "table",
    {},
    html("thead", {}, row("th", "Budget in use", "Left", "Whole in")),
    html("tbody", {}, ...used.map(({ name, left, size, full_after }) => row("td", BUDGETS[name] ?? name, `${left} of ${size}`, duration(full_after)))),
  );
  const summary = html(
    "p",
    {},
    `${plural(failures, "failure")} at the login ${query.login} within ${duration(failure_window)}. `,
    `Someone on a new device ${query.address ? `at ${query.address}` : "and network"} ${outlook}.`,
    shadow ? " The login is in shadow mode, so none of this is enforced." : "",
  );
  const advice = html("p", { class: "muted small" }, "A reset gives a guesser a fresh start too. To let in only the owner, use ", html("code", {}, "weir login pass"), ".");
  const title = [foreign(query.account), " ", mark];
  return failures + used.length === 0 ? finding(title, undefined, summary) : finding(title, () => lookUpAccount(query, true), summary, table, advice);
}
