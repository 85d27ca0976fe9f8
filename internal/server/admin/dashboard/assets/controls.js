import { byId, html } from "../../../../httpreply/page/dom.js";
import { Refusal, call } from "./api.js";
import { refreshLookUp } from "./lookup.js";
import { patch } from "./patch.js";
import { button, count, detail, foreign, tell, until } from "./words.js";

/** @typedef {{reason?: string, until?: string}} Term */
/** @typedef {Term & {target: string}} Ban */
/** @typedef {Term & {limit: string, key: string, rate?: string, burst?: number, in_flight?: number}} Override */

const MOST_CONTROLS = 20;
const CONFLICT = 409;

/** @param {string} id */
const field = (id) => byId(id, HTMLInputElement);

/**
 * The key behind the masked text that a look-up put in the override's form.
 * @type {{label: string, stored: string} | undefined}
 */
let offeredKey;

/** @param {string} target */
export function offerBan(target) {
  field("ban-target").value = target;
  field("ban-for").focus();
}

/** @param {{limit: string, label: string, stored: string}} state */
export function offerOverride(state) {
  offeredKey = state;
  byId("override-limit", HTMLSelectElement).value = state.limit;
  field("override-key").value = state.label;
  field("override-rate").focus();
}

export async function refreshControls() {
  /** @type {[{bans: Ban[]}, {overrides: Override[]}]} */
  const [{ bans }, { overrides }] = await Promise.all([call("bans"), call("overrides")]);
  showControls("bans", bans, ({ target }) => ({ name: [foreign(target)], removal: { target } }));
  showControls("overrides", overrides, ({ limit, key, rate, burst, in_flight }) => {
    const numbers = [rate, burst && `burst ${burst}`, in_flight && `${in_flight} at once`].filter(Boolean).join(", ");
    return { name: [foreign(key), `: ${numbers} at ${limit}`], removal: { limit, key } };
  });
}

/**
 * @template {Term} T
 * @param {"bans" | "overrides"} kind
 * @param {T[]} list
 * @param {(each: T) => {name: (Node | string)[], removal: object}} describe
 */
function showControls(kind, list, describe) {
  const rows = list.slice(0, MOST_CONTROLS).map((each) => {
    const { name, removal } = describe(each);
    const remove = button("Remove", () => change(kind, "remove", removal, "It was removed."), "remove");
    const about = detail(until(each), each.reason ? ": " : "", foreign(each.reason ?? ""));
    return html("tr", { "data-key": JSON.stringify(removal) }, html("th", {}, ...name, about), html("td", { class: "number" }, remove));
  });
  patch(byId(kind, HTMLElement), rows);
  tell(`${kind}-left-out`, rows.length < list.length ? `These are the ${rows.length} newest of ${count(list.length)}; weir ${kind.slice(0, -1)} list has them all.` : "");
}

/**
 * Makes a change, and says how that went. A ban that reaches far is offered a second time.
 * @param {"bans" | "overrides"} kind
 * @param {string} action
 * @param {object} body
 * @param {string} success
 */
async function change(kind, action, body, success) {
  const notice = `${kind}-notice`;
  try {
    await call(`${kind}/${action}`, body);
  } catch (error) {
    const shown = tell(notice, /** @type {Error} */ (error).message, "bad");
    if (error instanceof Refusal && error.status === CONFLICT && action === "add" && !("force" in body)) {
      shown.append(" ", button("Confirm", () => change(kind, action, { ...body, force: true }, success), "confirm"));
    }
    return;
  }
  tell(notice, success, "good");
  if (action !== "remove") byId(`${kind}-form`, HTMLFormElement).reset();
  await Promise.allSettled([refreshControls(), refreshLookUp()]);
}

/** @param {"ban" | "override"} form */
const typedTerm = (form) => ({ for: field(`${form}-for`).value.trim(), reason: field(`${form}-reason`).value.trim() });

byId("bans-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  change("bans", "add", { target: field("ban-target").value, ...typedTerm("ban") }, "The ban is in force.");
});

byId("overrides-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  const [key, allows] = [field("override-key").value.trim(), field("override-rate").value.trim()];
  const atOnce = /^(\d+) at once$/.exec(allows);
  const override = {
    limit: byId("override-limit", HTMLSelectElement).value,
    key: key === offeredKey?.label ? offeredKey.stored : key,
    ...(atOnce ? { in_flight: Number(atOnce[1]) } : { rate: allows }),
  };
  change("overrides", "set", { ...override, ...typedTerm("override") }, "The override is in force.");
});
