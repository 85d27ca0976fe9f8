import { byId, html, svg } from "../../../httpreply/page/dom.js";
import { onResize, queryOf, remember, restore, simulator } from "./settings.js";

/**
 * Each curve is the total of guesses, sampled evenly over a day.
 * @typedef {Record<"unlimited" | "per_address" | "per_account" | "guarded", number[]>} Curves
 * @typedef {Curves & {known_device: string, new_device: string}} Guessing
 * @typedef {{id: keyof Curves, name: string, owner: string, curve: number[]}} Defence
 */

const HOURS = 24;
/** Below this width, in pixels, a long label would cross the curve above it. */
const NARROW = 500;
const AREA = { left: 44, top: 8, bottom: 256 };
const guesserForm = byId("settings", HTMLFormElement);
const addressesField = byId("addresses", HTMLInputElement);
const shortcuts = [...byId("presets", HTMLElement).querySelectorAll("button")];
const chart = byId("curves", SVGSVGElement);
const simulateDay = simulator(guesserForm, "guess", showDay);

/** @type {Defence[]} */
let defences = [];

/** @type {(n: number) => string} */
const whole = (n) => n.toLocaleString("en");
/** @type {(defence: Defence, hours: number) => number} */
const after = ({ curve }, hours) => curve[(curve.length / HOURS) * hours - 1];

/** @param {Guessing} day */
function showDay(day) {
  const { known_device: known, new_device: fresh } = day;
  const entry = known === fresh ? `${known} on any device` : `${known} on a known device, and ${fresh} on a new one`;
  /** @type {[keyof Curves, string, string][]} */
  const rows = [
    ["unlimited", "No limit", "gets in at once"],
    ["per_address", "5 a minute for each address", "gets in at once"],
    ["per_account", "5 a minute for the account", "competes with the guesser for the same 5"],
    ["guarded", "Weir's guard", `gets in ${entry}`],
  ];
  defences = rows.map(([id, name, owner]) => ({ id, name, owner, curve: day[id] }));
  byId("headline", HTMLElement).textContent =
    `${whole(after(defences[3], HOURS))} guesses get past the guard, and ${whole(after(defences[1], HOURS))} past a limit of 5 a minute for each address.`;
  byId("defences", HTMLElement).replaceChildren(...defences.map(defenceRow));
  for (const shortcut of shortcuts) {
    shortcut.ariaPressed = String(shortcut.value === addressesField.value);
  }
  drawCurves();
  remember(queryOf(guesserForm));
}

/** @param {Defence} defence */
function defenceRow(defence) {
  const sample = svg("svg", { class: "plot", "aria-hidden": "true" }, svg("path", { class: `curve ${defence.id}`, d: "M0 6h28" }));
  return html(
    "tr",
    { id: defence.id },
    html("th", { scope: "row" }, sample, defence.name),
    html("td", { class: "number" }, whole(after(defence, 1))),
    html("td", { class: "number" }, html("b", {}, whole(after(defence, HOURS)))),
    html("td", {}, defence.owner),
  );
}

function drawCurves() {
  if (defences.length === 0) return;
  const right = chart.getBoundingClientRect().width;
  const decades = 2 * Math.ceil(Math.log10(after(defences[0], HOURS)) / 2 + 0.25);
  /** @type {(hours: number) => number} */
  const x = (hours) => AREA.left + ((right - AREA.left) * hours) / HOURS;
  /** @type {(guesses: number) => number} */
  const y = (guesses) => AREA.bottom - ((AREA.bottom - AREA.top) * Math.log10(Math.max(guesses, 1))) / decades;

  chart.replaceChildren();
  for (let guesses = 1; guesses <= 10 ** decades; guesses *= 100) {
    chart.append(
      svg("path", { class: "grid", d: `M${AREA.left} ${y(guesses)}H${right}` }),
      svg("text", { x: AREA.left - 8, y: y(guesses) + 4, "text-anchor": "end" }, guesses.toLocaleString("en", { notation: "compact" })),
    );
  }
  for (let hours = 0; hours <= HOURS; hours += 6) {
    chart.append(svg("text", { x: x(hours), y: AREA.bottom + 18, "text-anchor": hours < HOURS ? "middle" : "end" }, `${hours} h`));
  }
  let lastLabel = -Infinity;
  for (const defence of defences) {
    const { id, name, curve } = defence;
    const points = curve.map((guesses, i) => [x(((i + 1) * HOURS) / curve.length), y(guesses)]);
    // A label stands over the end of its curve, or under it where the last label is in the way.
    const end = y(after(defence, HOURS));
    lastLabel = end - 7 - lastLabel < 18 ? Math.max(end + 24, lastLabel + 14) : end - 7;
    chart.append(
      svg("path", { class: `curve ${id}`, d: `M${x(0)} ${AREA.bottom}L${points.join("L")}` }),
      svg("text", { class: `peak ${id}`, x: right, y: lastLabel, "text-anchor": "end" }, right < NARROW ? name.replace(/ a minute for \w+/, "/min per") : name),
    );
  }
}

for (const shortcut of shortcuts) {
  shortcut.addEventListener("click", () => {
    addressesField.value = shortcut.value;
    simulateDay();
  });
}
onResize(chart, drawCurves);
restore(guesserForm, new URLSearchParams(location.search));
simulateDay();
