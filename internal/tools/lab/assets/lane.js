import { byId, fill, html, svg } from "../../../httpreply/page/dom.js";

/**
 * What the server made of the requests under one algorithm. This file only draws it.
 * @typedef {{from: number, to: number}} Span
 * @typedef {{at: number, allowed: boolean, reason: string, window?: Span, expired: number}} Step
 * @typedef {object} Lane
 * @property {string} algorithm
 * @property {Step[]} steps
 * @property {number} admitted
 * @property {number} refused
 * @property {Span & {count: number}} peak
 * @property {{at: number, room: number}[]} room
 * @property {number} limit
 * @property {number} capacity
 * @property {string} peak_text
 * @property {number[]} [edges]
 * @property {string} policy
 * @property {string} command
 */
/** @typedef {import("./scale.js").Scale} Scale */

const MARKS_TOP = 12;
const ROOM_HEIGHT = 44;

/** @param {Lane} lane */
export function nameOf({ algorithm }) {
  return byId(`lane-${algorithm}`, HTMLElement).querySelector("label")?.textContent ?? algorithm;
}

/**
 * @param {Lane} lane
 * @param {{window_text: string, time_texts: string[]}} texts
 * @param {Scale} scale
 * @param {number} chosen the index of the request to explain, or -1
 */
export function drawLane(lane, texts, scale, chosen) {
  const step = lane.steps[chosen];
  const tone = lane.peak.count > lane.limit ? "warn" : "";
  byId(`totals-${lane.algorithm}`, HTMLElement).replaceChildren(
    total("Admitted", lane.admitted),
    total("Refused", lane.refused),
    total(`Most in any ${texts.window_text}`, lane.peak.count, tone),
  );
  byId(`reason-${lane.algorithm}`, HTMLElement).replaceChildren(...(step ? explain(step) : []));
  byId(`summary-${lane.algorithm}`, HTMLElement).replaceChildren(...(step ? [html("b", {}, nameOf(lane)), " ", ...explain(step)] : []));

  const rows = scale.rows(lane.steps.map(({ at }) => at));
  const roomTop = MARKS_TOP + 8 + rows.height + 8;
  const height = roomTop + ROOM_HEIGHT;
  /** @type {(at: number, kind: string) => SVGElement} */
  const upright = (at, kind) => svg("path", { class: kind, d: `M${scale.x(at)} ${MARKS_TOP + 4}V${height}` });

  const plot = byId(`plot-${lane.algorithm}`, SVGSVGElement);
  plot.replaceChildren(drawRoom(lane, scale, roomTop), ...(lane.edges ?? []).map((at) => upright(at, "edge")));
  if (step?.window) {
    const [left, right] = [scale.x(step.window.from), scale.x(step.window.to)];
    plot.append(
      svg("rect", { class: "window", x: left, width: right - left, y: MARKS_TOP + 4, height: height - MARKS_TOP - 4 }),
      upright(step.window.from, "edge"),
    );
  }
  if (step) plot.append(upright(step.at, "cursor"));
  if (lane.peak.count > 1) plot.append(drawPeak(lane, scale, tone));
  fill(
    plot,
    { height, "aria-label": `${lane.admitted} admitted and ${lane.refused} refused; step through for each request` },
    ...lane.steps.map((each, i) => {
      const mark = drawMark(each.allowed, scale.x(each.at), MARKS_TOP + 8 + rows.y[i]);
      mark.classList.toggle("expired", i < (step?.expired ?? 0));
      mark.classList.toggle("later", chosen >= 0 && i > chosen);
      return fill(mark, {}, svg("title", {}, `${texts.time_texts[i]}: ${each.reason}`));
    }),
  );
}

/**
 * @param {string} name
 * @param {number} count
 */
function total(name, count, tone = "") {
  return html("div", { class: tone }, html("dt", {}, name), html("dd", {}, String(count)));
}

/** @param {Step} step */
function explain({ allowed, reason }) {
  return [html("span", { class: allowed ? "badge good" : "badge bad" }, allowed ? "Admitted" : "Refused"), ` ${reason}`];
}

/**
 * @param {boolean} allowed
 * @param {number} x
 * @param {number} y
 */
function drawMark(allowed, x, y) {
  return allowed
    ? svg("circle", { class: "admitted", cx: x, cy: y, r: 4.75 })
    : svg("path", { class: "refused", d: `M${x - 3.5} ${y - 3.5}l7 7m0-7l-7 7` });
}

/**
 * @param {Lane} lane
 * @param {Scale} scale
 * @param {string} tone
 */
function drawPeak({ peak: { count, from, to }, peak_text: within }, scale, tone) {
  const [left, right] = [scale.x(from) - 5, scale.x(to) + 5];
  const label = from === to ? `${count} at once` : `${count} within ${within}`;
  const fitsRight = left + 7 * label.length < scale.width;
  return svg(
    "g",
    { class: tone },
    svg("path", { class: "bracket", d: `M${left} ${MARKS_TOP + 7}v-4H${right}v4` }),
    svg("text", { class: "peak", x: fitsRight ? left : right, y: MARKS_TOP - 2, "text-anchor": fitsRight ? "start" : "end" }, label),
  );
}

/**
 * @param {Lane} lane
 * @param {Scale} scale
 * @param {number} top
 */
function drawRoom({ room, capacity }, scale, top) {
  const corners = room.map((point) => [(point.at / scale.length) * scale.width, 1 + (ROOM_HEIGHT - 2) * (1 - point.room / capacity)]);
  const beyond = corners.findIndex(([x]) => x > scale.width);
  if (beyond < 0) {
    corners.push([scale.width, 1]);
  } else {
    const [[x0, y0], [x1, y1]] = corners.slice(beyond - 1);
    corners.splice(beyond, Infinity, [scale.width, y0 + ((y1 - y0) * (scale.width - x0)) / (x1 - x0)]);
  }
  const curve = `M${corners.join("L")}`;
  return svg(
    "g",
    { transform: `translate(0 ${top})` },
    svg("path", { class: "area", d: `${curve}V${ROOM_HEIGHT}H0z` }),
    svg("path", { class: "grid", d: `M0 ${ROOM_HEIGHT}H${scale.width}` }),
    svg("path", { class: "curve", d: curve }),
    svg("text", { x: -7, y: 7, "text-anchor": "end" }, capacity.toLocaleString("en", { notation: "compact" })),
    svg("text", { x: -7, y: ROOM_HEIGHT, "text-anchor": "end" }, "0"),
  );
}
