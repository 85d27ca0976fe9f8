import { byId, html } from "../../../httpreply/page/dom.js";
import { drawLane } from "./lane.js";
import { onResize, queryOf, remember, restore, simulator } from "./settings.js";
import { Scale, Track, seconds } from "./track.js";

/** @typedef {{length: number, lanes: import("./lane.js").Lane[]}} Comparison */

const settingsForm = byId("settings", HTMLFormElement);
const timesField = byId("at", HTMLInputElement);
const lengthField = byId("length", HTMLInputElement);
const presets = [...byId("presets", HTMLElement).querySelectorAll("button")];
const track = new Track(byId("track", SVGSVGElement), takeEdit, draw);
const simulate = simulator(settingsForm, "compare", show);

/** @type {Comparison | undefined} */
let comparison;

/** @param {Comparison} result */
function show(result) {
  comparison = result;
  // A result may be older than the track's own last edit.
  if (timesField.value !== track.times.join()) {
    track.times = result.lanes[0].steps.map(({ at }) => at);
  }
  lengthField.placeholder = seconds(result.length);
  byId("burst", HTMLInputElement).placeholder = String(result.lanes[0].limit);
  track.choose(track.chosen);
}

function takeEdit() {
  timesField.value = track.times.join();
  lengthField.value ||= seconds(track.scale.length); // the timeline stays still under the pointer
  simulate();
}

function draw() {
  if (!comparison) return;
  const scale = new Scale(comparison.length, track.plot.getBoundingClientRect().width);
  const algorithm = new FormData(settingsForm).get("algorithm");
  track.draw(scale);
  for (const lane of comparison.lanes) {
    drawLane(lane, scale, track.chosen);
    if (lane.algorithm === algorithm) {
      byId("enforce", HTMLElement).textContent = `Enforce the ${byId(`lane-${algorithm}`, HTMLElement).querySelector("label")?.textContent?.toLowerCase()}`;
      byId("policy", HTMLElement).textContent = lane.policy;
      // Lines break between flags, never inside one.
      byId("command", HTMLElement).replaceChildren(...lane.command.split(/( )(?=--)/).map((part) => (part === " " ? part : html("span", {}, part))));
    }
  }
  drawControls();
  remember(linkQuery());
}

function drawControls() {
  const { chosen, times } = track;
  const current = presets.find((preset) => settingsOf(preset).toString() === new URLSearchParams(queryOf(settingsForm)).toString());
  for (const preset of presets) {
    preset.ariaPressed = String(preset === current);
  }
  byId("lesson", HTMLElement).textContent =
    chosen >= 0
      ? `Request ${chosen + 1} of ${times.length}, at ${seconds(times[chosen])}`
      : (current?.dataset.lesson ?? "The same requests under each algorithm");
  const next = byId("next", HTMLButtonElement);
  next.textContent = chosen < 0 ? "Step through" : chosen < times.length - 1 ? "Next" : "Finish";
  next.disabled = times.length === 0;
  byId("back", HTMLButtonElement).hidden = byId("remove", HTMLButtonElement).hidden = chosen < 0;
  byId("copied", HTMLElement).textContent = "";
}

/** @param {HTMLElement} preset */
function settingsOf({ dataset: { rate = "", at = "", algorithm = "" } }) {
  return new URLSearchParams({ rate, at, algorithm });
}

function linkQuery() {
  return queryOf(settingsForm) + (track.chosen < 0 ? "" : `&step=${track.chosen + 1}`);
}

/** @param {URLSearchParams} settings */
function load(settings) {
  settingsForm.reset();
  restore(settingsForm, settings);
  track.chosen = Number(settings.get("step")) - 1;
  simulate();
}

/**
 * @param {string} what
 * @param {string} text
 */
async function copy(what, text) {
  try {
    await navigator.clipboard.writeText(text);
    byId("copied", HTMLElement).textContent = `${what} copied`;
  } catch {
    // On plain HTTP, only localhost has a clipboard.
    byId("copied", HTMLElement).textContent = "This browser keeps its clipboard from the page: copy the policy below, or the link from the address bar.";
  }
}

/** @type {Record<string, () => void>} */
const actions = {
  back: () => track.choose(track.chosen - 1),
  next: () => track.choose(track.chosen + 1),
  remove: () => track.remove(),
  "copy-policy": () => copy("Policy", byId("policy", HTMLElement).innerText),
  "copy-link": () => copy("Link", new URL(`?${linkQuery()}`, location.href).href),
};
for (const [id, action] of Object.entries(actions)) {
  byId(id, HTMLButtonElement).addEventListener("click", action);
}
for (const preset of presets) {
  preset.addEventListener("click", () => load(settingsOf(preset)));
}
onResize(settingsForm, draw);

const linked = new URLSearchParams(location.search);
load(linked.has("rate") ? linked : settingsOf(presets[0]));
