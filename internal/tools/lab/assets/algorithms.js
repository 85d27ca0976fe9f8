import { byId } from "../../../httpreply/page/dom.js";
import { copy, copyResult, drawEnforcement } from "./enforce.js";
import { drawLane } from "./lane.js";
import { Scale } from "./scale.js";
import { onResize, queryOf, recall, remember, restore } from "./settings.js";
import { Simulator } from "./simulator.js";
import { Track } from "./track.js";

/**
 * @typedef {object} Comparison
 * @property {number} length
 * @property {string} length_text
 * @property {boolean} too_short whether the Timeline field's length was set aside
 * @property {string[]} time_texts
 * @property {string} window_text
 * @property {import("./lane.js").Lane[]} lanes
 */

const settingsForm = byId("settings", HTMLFormElement);
const timesField = byId("at", HTMLInputElement);
const lengthField = byId("length", HTMLInputElement);
const presets = [...byId("presets", HTMLElement).querySelectorAll("button")];
const simulator = new Simulator(settingsForm, "compare", show);
const track = new Track(byId("track", SVGSVGElement), { editable: () => timesField.value === listOnTrack, onEdit: takeEdit, onChoose: draw });

/** @type {Comparison | undefined} */
let comparison;
/** The list of times that the track shows. While the field holds another, an edit on the track would overwrite it. */
let listOnTrack = "";

/**
 * @param {Comparison} result
 * @param {URLSearchParams} asked which may be older than the last edit
 */
function show(result, asked) {
  comparison = result;
  if ((asked.get("at") ?? "") === timesField.value) {
    track.times = result.lanes[0].steps.map(({ at }) => at);
    listOnTrack = timesField.value;
  }
  // An empty Timeline field shows the axis's length. One that is being typed in is left alone.
  if (result.too_short && asked.get("length") === lengthField.value && document.activeElement !== lengthField) {
    lengthField.value = "";
  }
  lengthField.placeholder = result.length_text;
  byId("burst", HTMLInputElement).placeholder = String(result.lanes[0].limit);
  track.choose(track.chosen);
}

function takeEdit() {
  timesField.value = listOnTrack = track.times.join();
  lengthField.value ||= track.scale.lengthText; // the timeline stays still under the pointer
  remember(linkQuery());
  simulator.run();
}

function draw() {
  if (!comparison) return;
  const scale = new Scale(comparison.length, comparison.length_text, track.plot.getBoundingClientRect().width);
  const algorithm = new FormData(settingsForm).get("algorithm");
  track.draw(scale);
  for (const lane of comparison.lanes) {
    drawLane(lane, comparison, scale, track.chosen);
    if (lane.algorithm === algorithm) drawEnforcement(lane);
  }
  drawControls(comparison);
  remember(linkQuery());
}

/** @param {Comparison} result */
function drawControls({ time_texts: times, too_short: tooShort, length_text: length }) {
  const { chosen } = track;
  const current = presets.find((preset) => settingsOf(preset).toString() === new URLSearchParams(queryOf(settingsForm)).toString());
  for (const preset of presets) {
    preset.ariaPressed = String(preset === current);
  }
  const position = chosen in times ? `Request ${chosen + 1} of ${times.length}, at ${times[chosen]}` : undefined;
  track.plot.ariaValueText = position ?? "None chosen";
  byId("lesson", HTMLElement).textContent = tooShort
    ? `That timeline is too short, so the axis runs to ${length}.`
    : (position ?? current?.dataset.lesson ?? "The same requests under each algorithm");
  const next = byId("next", HTMLButtonElement);
  next.textContent = chosen < 0 ? "Step through" : chosen < times.length - 1 ? "Next" : "Finish";
  next.disabled = times.length === 0;
  byId("back", HTMLButtonElement).disabled = byId("remove", HTMLButtonElement).disabled = chosen < 0;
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
  simulator.run();
}

/** @type {Record<string, () => void>} */
const actions = {
  back: () => track.choose(track.chosen - 1),
  next: () => track.choose(track.chosen + 1),
  remove: () => track.remove(),
  "copy-policy": () => copyResult("Policy", simulator.settled),
  "copy-command": () => copyResult("Command", simulator.settled),
  "copy-link": () => copy("Link", new URL(`?${linkQuery()}`, location.href).href),
};
for (const [id, action] of Object.entries(actions)) {
  byId(id, HTMLButtonElement).addEventListener("click", action);
}
for (const preset of presets) {
  preset.addEventListener("click", () => load(settingsOf(preset)));
}
settingsForm.addEventListener("input", () => remember(linkQuery()));
lengthField.addEventListener("blur", () => comparison?.too_short && simulator.run());
onResize(settingsForm, draw);

const recalled = recall();
load(recalled.has("rate") || recalled.has("at") ? recalled : settingsOf(presets[0]));
