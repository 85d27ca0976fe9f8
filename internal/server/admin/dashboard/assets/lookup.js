import { byId, html } from "../../../../httpreply/page/dom.js";
import { accountFinding } from "./account.js";
import { call } from "./api.js";
import { callerFinding } from "./caller.js";
import { patch } from "./patch.js";
import { note, tell } from "./words.js";

/** @typedef {{degraded: boolean, parts: HTMLElement[]}} Findings */

/**
 * The look-up on show, which each refresh repeats.
 * @type {(() => Promise<Findings>) | undefined}
 */
let shown;
let latestLookUp = 0;

export async function refreshLookUp() {
  if (!shown) return;
  const mine = ++latestLookUp;
  const { degraded, parts } = await shown().catch((error) => ({ degraded: false, parts: [note(error.message, "bad")] }));
  if (mine !== latestLookUp) return;
  patch(byId("findings", HTMLElement), [degraded ? note("The shared store is out: these are the counts of this instance alone.", "warn") : "", ...parts]);
}

/** @param {() => Promise<Findings>} find */
async function present(find) {
  shown = find;
  tell("look-up-notice", "");
  await refreshLookUp();
  const section = byId("look-up", HTMLElement);
  if (!byId("search", HTMLElement).contains(document.activeElement)) section.focus({ preventScroll: true });
  section.scrollIntoView({ block: "nearest" });
}

/**
 * Makes the calls of a reset, says how that went, and looks again.
 * @param {string} success
 * @param {[path: string, query: object][]} calls
 */
export async function reset(success, ...calls) {
  try {
    for (const [path, query] of calls) await call(path, query);
    tell("look-up-notice", success, "good");
  } catch (error) {
    tell("look-up-notice", `The reset failed. ${/** @type {Error} */ (error).message}`, "bad");
  }
  await refreshLookUp();
}

/**
 * Shows a caller's limits and bans, and for an address also what each login holds against it.
 * @param {{limit?: string, key?: string, stored?: string}} query
 * @param {string[]} logins
 */
export function lookUpCaller(query, logins) {
  present(async () => {
    /** @type {import("./caller.js").Report} */
    const report = await call("keys/show", query);
    const { address } = report;
    const ask = async (/** @type {string} */ login) => /** @type {import("./account.js").Standing} */ (await call("logins/explain", { login, address }));
    // An IPv6 range can be too wide to be one source of logins.
    const asked = await Promise.allSettled(address ? logins.map(ask) : []);
    const standings = asked.flatMap((answer) => (answer.status === "fulfilled" && answer.value.resettable ? [answer.value] : []));
    const parts = [callerFinding(query, report, standings), ...standings.map(accountFinding)];
    return { degraded: report.degraded, parts: [html("div", { "data-key": JSON.stringify(query), class: "stack" }, ...parts)] };
  });
}

/** @param {import("./account.js").LoginQuery} query */
export function lookUpAccount(query) {
  present(async () => {
    /** @type {import("./account.js").Standing} */
    const standing = await call("logins/explain", query);
    return { degraded: standing.degraded, parts: [accountFinding(standing)] };
  });
}
