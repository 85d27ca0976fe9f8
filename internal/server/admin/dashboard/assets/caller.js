import { html } from "../../../../httpreply/page/dom.js";
import { offerBan, offerOverride } from "./controls.js";
import { reset } from "./lookup.js";
import { badge, button, count, duration, finding, foreign, moment, note, until } from "./words.js";

/**
 * @typedef {object} Report
 * @property {"passes" | "refused" | "banned" | "depends_on_tier"} verdict
 * @property {number} retry_after
 * @property {string} [until]
 * @property {State[]} limits
 * @property {import("./controls.js").Ban[]} [bans]
 * @property {boolean} [denied]
 * @property {string} [address]
 * @property {string} [user]
 * @property {string[]} [unchecked]
 * @property {string[]} [unknown]
 * @property {boolean} degraded
 */
/**
 * @typedef {object} State
 * @property {string} limit
 * @property {string} stored
 * @property {string} label
 * @property {boolean} shadow
 * @property {boolean} [shared]
 * @property {boolean} [given]
 * @property {string} [tier]
 * @property {import("./controls.js").Override} [override]
 * @property {string} [rate]
 * @property {boolean} [unlimited]
 * @property {number} capacity
 * @property {number} remaining
 * @property {number} used
 * @property {boolean} refused
 * @property {number} [banned_for]
 * @property {number} retry_after
 * @property {number} reset_after
 * @property {number} in_flight
 * @property {number} [in_flight_cap]
 */

/** @param {State} state */
const canReset = (state) => state.reset_after > 0 || Boolean(state.banned_for);

/**
 * @param {object} query
 * @param {Report} report
 * @param {import("./account.js").Standing[]} standings of the caller's address, at the logins that count it
 */
export function callerFinding(query, report, standings) {
  const { limits, address, user, unchecked, unknown } = report;
  const own = limits.filter((state) => !state.shared);
  const isEveryone = "limit" in query && own.length === 0;
  const heldAtLogins = standings.some(({ verdict }) => verdict !== "allow");
  const given = limits.filter((state) => state.given);
  const canBan = report.verdict !== "banned" && (given.length === 0 || given.length < limits.length);
  const name = isEveryone && limits.length > 0 ? sharers(limits[0], "Everyone") : (own[0]?.label ?? report.bans?.[0].target ?? address ?? (limits.length > 0 ? user : undefined) ?? "This caller");
  const target = address ?? (own.some(({ stored }) => stored.includes("user:")) ? `user:${user}` : "");
  /** @type {[string, object][]} */
  const resets = standings.map(({ login }) => ["logins/reset", { login, address }]);
  const actions = [
    (own.some(canReset) || resets.length > 0) && button("Reset", () => reset("The caller was reset.", ["keys/reset", query], ...resets), "reset"),
    target && canBan && button("Ban…", () => offerBan(target), "ban"),
  ];
  return finding(
    [foreign(name), " ", verdictBadge(report, heldAtLogins)],
    actions,
    html("p", {}, verdictSentence(report), heldAtLogins ? " Its logins are held back, as below." : ""),
    report.denied ? note("The address is on the policy's deny list.", "bad") : "",
    ...(report.bans ?? []).map((ban) => note([foreign(ban.target), ` is banned ${until(ban)}`, ban.reason ? ": " : "", foreign(ban.reason ?? ""), ". A reset does not end a ban."], "bad")),
    given.length > 0 && (report.denied || report.bans) ? note("That does not reach Envoy's limits, or those with key: given. An override does.", "warn") : "",
    ...limits.map(balanceRow),
    unknown?.length ? note(`These limits count by an address or a claim, and may hold this caller too: ${unknown.join(", ")}.`, "warn") : "",
    unchecked?.length ? note(`Not checked, as their keys have several parts: ${unchecked.join(", ")}. Type every part, with commas between.`, "warn") : "",
  );
}

/** @type {(report: Report, heldAtLogins: boolean) => HTMLElement} */
function verdictBadge({ verdict }, heldAtLogins) {
  if (verdict === "passes") return heldAtLogins ? badge("Logins held back", "warn") : badge("Passes", "good");
  return verdict === "depends_on_tier" ? badge("Depends on the tier", "warn") : badge(verdict === "banned" ? "Banned" : "Refused", "bad");
}

/** @param {Report} report */
function verdictSentence({ verdict, limits, until, retry_after }) {
  const end = until ? `at ${moment(until)}, in ${duration(retry_after)}` : "";
  return {
    passes: limits.length > 0 ? "Each limit below has room for the next request." : "No limit has any use on record for this caller.",
    refused: end ? `The next request fits every limit ${end}.` : "The next request fits when one in progress ends.",
    banned: end ? `Every request gets 403. The next one can pass ${end}.` : "Every request gets 403.",
    depends_on_tier: "The tier comes with each request. The next one passes in some tiers, and not in others.",
  }[verdict];
}

/**
 * Names those who share a count.
 * @param {State} state
 */
function sharers({ stored, label }, everyone = "everyone") {
  return stored.includes("claim:") ? `${everyone} with ${label}` : everyone;
}

/** @param {State} state */
function balanceRow(state) {
  const { limit, stored, shared, refused, shadow, override, tier } = state;
  const whose = shared ? ` for ${sharers(state)} together` : override ? ` by an override ${until(override)}` : tier ? ` in the tier ${tier}` : "";
  const sentences = [
    state.rate && `The limit ${limit} allows ${state.rate}${whose}, with ${count(state.remaining)} of ${count(state.capacity)} left.`,
    state.in_flight_cap && `The limit ${limit} allows ${state.in_flight_cap} at once${state.rate ? "" : whose}, with ${state.in_flight} in flight.`,
    !state.rate && !state.in_flight_cap && `The limit ${limit} does not hold this caller back${whose}. It has counted ${count(state.used)}.`,
    state.banned_for && `Its ban_for lasts another ${duration(state.banned_for)}.`,
    state.retry_after > 0 && `It has room in ${duration(state.retry_after)}.`,
    state.rate && state.reset_after > 0 && `The allowance is whole again in ${duration(state.reset_after)}.`,
  ];
  const success = shared ? `The limit ${limit} was reset for ${sharers(state)}.` : `The limit ${limit} was reset for this caller.`;
  return html(
    "div",
    { class: "row spread limit", "data-key": JSON.stringify([limit, stored, tier]) },
    html("p", {}, refused ? badge(shadow ? "Would be refused" : "Refuses", shadow ? "warn" : "bad") : "", " ", sentences.filter(Boolean).join(" ")),
    html(
      "div",
      { class: "row" },
      canReset(state) ? button(shared ? "Reset for everyone" : "Reset this limit", () => reset(success, ["keys/reset", { limit, stored }]), "reset-limit") : "",
      button("Override…", () => offerOverride(state), "override"),
    ),
  );
}
