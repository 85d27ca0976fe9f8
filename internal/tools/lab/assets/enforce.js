import { byId, html } from "../../../httpreply/page/dom.js";
import { nameOf } from "./lane.js";

/**
 * Shows the policy lines and the command that enforce a lane's limit.
 * @param {import("./lane.js").Lane} lane
 */
export function drawEnforcement(lane) {
  byId("enforce", HTMLElement).textContent = `Enforce the ${nameOf(lane).toLowerCase()}`;
  byId("policy", HTMLElement).textContent = lane.policy;
  // Lines break between flags, never inside one.
  byId("command", HTMLElement).replaceChildren(...lane.command.split(/( )(?=--)/).map((part) => (part === " " ? part : html("span", {}, part))));
  tell("");
}

/**
 * Copies the policy or the command, once it is that of the newest settings.
 * @param {"Policy" | "Command"} what
 * @param {Promise<boolean>} settled
 */
export async function copyResult(what, settled) {
  tell("Nothing is copied until the lab answers");
  if (await settled) await copy(what, byId(what.toLowerCase(), HTMLElement).textContent ?? "");
}

/**
 * @param {string} what
 * @param {string} text
 */
export async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(text);
    tell(`${what} copied`);
  } catch {
    // On plain HTTP, only localhost has a clipboard.
    tell("This browser keeps its clipboard from the page: select the text below, or the link in the address bar.");
  }
}

/** @param {string} status */
function tell(status) {
  byId("copied", HTMLElement).textContent = status;
}
