import { html } from "../../../../httpreply/page/dom.js";
import { reset } from "./lookup.js";
import { badge, button, duration, finding, foreign, moment, plural } from "./words.js";

/** @typedef {{login: string, account?: string, address?: string}} LoginQuery */
/**
 * @typedef {object} Outlook
 * @property {"allow" | "wait" | "challenge"} verdict
 * @property {"wait" | "challenge"} [shadowed]
 * @property {string} [reason]
 * @property {number} retry_after
 */
/**
 * @typedef {object} Counts
 * @property {Outlook} new_client
 * @property {(Outlook & {account: string, address: string, device: boolean})[]} clients
 * @property {number} failures
 * @property {number} failure_window
 * @property {boolean} shadow
 * @property {boolean} degraded
 * @property {boolean} resettable
 * @property {{name: string, left: number, size: number, full_after: number}[] | null} budgets
 */
/** @typedef {LoginQuery & Outlook & Counts} Standing */

/** @type {Record<string, string>} */
const REASONS = {
  delay: "failures from there at this account have earned a delay",
  source: "that address has failed too often, across all accounts",
  account: "failed attempts have used up one of the account's budgets",
  codes: "wrong second-factor codes have used up their budget",
  crowded: "a flood of names has filled the guard's tables",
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

/** @param {Outlook} outlook */
export function outlookBadge({ verdict, shadowed }) {
  if (shadowed) return badge(shadowed === "wait" ? "Would have to wait" : "Would be challenged", "warn");
  return { allow: badge("Open", "good"), challenge: badge("Challenged", "warn"), wait: badge("Must wait", "bad") }[verdict];
}

/** @param {Outlook} outlook */
function inWords({ verdict, shadowed, reason = "", retry_after }) {
  if (verdict === "allow" && !shadowed) return "may try now";
  const what = (shadowed ?? verdict) === "wait" ? "wait" : "solve a challenge";
  const end = `until ${moment(Date.now() + 1000 * retry_after)}, in ${duration(retry_after)}`;
  return `${shadowed ? "would have to" : "must"} ${what} ${end}: ${REASONS[reason] ?? reason}`;
}

/** @param {Standing} standing */
export function accountFinding(standing) {
  const { login, account, address, failures, failure_window, clients } = standing;
  const used = (standing.budgets ?? []).filter(({ left, size }) => left < size);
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
    account ? `${plural(failures, "failure")} at the login ${login} within ${duration(failure_window)}. ` : `At the login ${login}, across all accounts: `,
    `Someone on a new device ${address ? `at ${address}` : "and network"} ${inWords(standing.new_client)}.`,
    standing.shadow ? " The login is in shadow mode, so nobody is refused." : "",
  );
  const recent = clients.map((client) =>
    html("p", {}, foreign(client.account), `${client.device ? " on a known device" : ""} at ${client.address} ${inWords(client)}.`),
  );
  const advice = html("p", { class: "muted small" }, "A reset gives a guesser a fresh start too. To let in only the owner, use ", html("code", {}, "weir login pass"), ".");
  const free = () => reset(account ? "The account was reset." : "The address was reset.", ["logins/reset", { login, account, address }]);
  return finding(
    [foreign(account ?? address ?? ""), " ", outlookBadge(standing)],
    [standing.resettable && button("Reset", free, "reset")],
    summary,
    ...recent,
    used.length > 0 ? table : "",
    account && standing.resettable ? advice : "",
  );
}
