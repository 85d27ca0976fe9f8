import { byId, html, svg } from "../../../httpreply/page/dom.js";
import { onResize, queryOf, recall, remember, restore } from "./settings.js";
import { Simulator } from "./simulator.js";

/**
 * Each curve is the total of guesses, sampled evenly over a day.
 * @typedef {Record<"unlimited" | "per_address" | "per_account" | "guarded", number[]>} Curves
 * @typedef {Curves & {addresses: number, known_device: string, new_device: string}} Guessing
 * @typedef {{id: keyof Curves, name: string, known: string, fresh: string, curve: number[]}} Defence
 */

const HOURS = 24;
/** Below this width, in pixels, a long label would cross the curve above it. */
const NARROW = 500;
const AREA = { left: 44, top: 8, bottom: 256 };
const guesserForm = byId("settings", HTMLFormElement);
const addressesField = byId("addresses", HTMLInputElement);
const shortcuts = [...byId("presets", HTMLElement).querySelectorAll("button")];
const chart = byId("curves", SVGSVGElement);
const daySimulator = new Simulator(guesserForm, "guess", showDay);

/** @type {Defence[]} */
let defences = [];

/** @type {(n: number) => string} */
const whole = (n) => n.toLocaleString("en");
/** @type {(defence: Defence, hours: number) => number} */
const after = ({ curve }, hours) => curve[(curve.length / HOURS) * hours - 1];

/** @param {Guessing} day */
function showDay(day) {
  const noWait = "Does not wait";
  // The guesser takes each of the account's five tries as soon as it comes back.
  const shutOut = "Can wait all day";
  /** @type {[keyof Curves, string, string, string][]} */
  const rows = [
    ["unlimited", "No limit", noWait, noWait],
    ["per_address", "5 a minute for each address", noWait, noWait],
    ["per_account", "5 a minute for the account", shutOut, shutOut],
    ["guarded", "Weir's guard", day.known_device, day.new_device],
  ];
  defences = rows.map(([id, name, known, fresh]) => ({ id, name, known, fresh, curve: day[id] }));
  byId("headline", HTMLElement).textContent =
    `${whole(after(defences[3], HOURS))} guesses get past the guard, and ${whole(after(defences[1], HOURS))} past a limit of 5 a minute for each address.`;
  byId("defences", HTMLElement).replaceChildren(...defences.map(defenceRow));
  for (const shortcut of shortcuts) {
    shortcut.ariaPressed = String(Number(shortcut.value) === day.addresses);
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
    html("td", { class: "owner known" }, defence.known),
    html("td", { class: "owner new" }, defence.fresh),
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
    daySimulator.run();
  });
}
onResize(chart, drawCurves);
restore(guesserForm, recall());
daySimulator.run();
