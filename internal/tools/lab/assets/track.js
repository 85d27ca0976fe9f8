import { fill, svg } from "../../../httpreply/page/dom.js";
import { Scale } from "./scale.js";

/**
 * In pixels: how far from a request's centre a press still takes hold of it, and how
 * far a press may wander and still be a click.
 */
const TOLERANCE = { mouse: { reach: 8, slop: 4 }, finger: { reach: 18, slop: 10 } };

/**
 * A press that began on the track.
 * @typedef {object} Press
 * @property {number} x where it began
 * @property {number} slop
 * @property {number | undefined} held the time of the request that it took hold of
 * @property {boolean} dragged whether it has gone beyond its slop
 */

/** The row of requests that a mouse, a finger or the keyboard edits. */
export class Track {
  /** @type {number[]} */
  times = [];
  /** The index of the chosen request, or -1. */
  chosen = -1;
  scale = new Scale(1, "", 1);
  /** @type {Press | undefined} */
  press;

  /**
   * @param {SVGSVGElement} plot
   * @param {object} page
   * @param {() => boolean} page.editable whether the times may be changed just now
   * @param {() => void} page.onEdit called when the times have changed
   * @param {() => void} page.onChoose called when another request is chosen
   */
  constructor(plot, page) {
    this.plot = plot;
    this.page = page;
    plot.addEventListener("pointerdown", (event) => this.onPointerDown(event));
    plot.addEventListener("pointermove", (event) => this.onPointerMove(event));
    plot.addEventListener("click", (event) => this.onClick(event));
    plot.addEventListener("keydown", (event) => this.onKeyDown(event));
  }

  /** @param {PointerEvent} event */
  onPointerDown(event) {
    this.press = undefined;
    if (event.button !== 0 || !event.isPrimary) return;
    const { reach, slop } = event.pointerType === "touch" ? TOLERANCE.finger : TOLERANCE.mouse;
    const distances = [...this.plot.querySelectorAll(".request")].map((request) => {
      const { x, y, width, height } = request.getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    });
    const nearest = Math.min(...distances);
    const index = nearest <= reach ? distances.indexOf(nearest) : -1;
    this.press = { x: event.clientX, slop, held: this.times[index], dragged: false };
    this.plot.setPointerCapture(event.pointerId);
    if (index >= 0) this.choose(index);
  }

  /** @param {PointerEvent} event */
  onPointerMove(event) {
    const { press } = this;
    if (!press || !event.isPrimary || !this.plot.hasPointerCapture(event.pointerId)) return;
    const distance = event.clientX - press.x;
    press.dragged ||= Math.abs(distance) > press.slop;
    if (press.dragged && press.held !== undefined) this.move(press.held + this.scale.timeAt(distance));
  }

  /**
   * A click beside the requests adds one. The second click of a double click does not.
   * @param {MouseEvent} event
   */
  onClick(event) {
    const { press } = this;
    this.press = undefined;
    if (!press || press.dragged || press.held !== undefined || event.detail > 1) return;
    this.add(this.scale.timeAt(press.x - this.plot.getBoundingClientRect().left));
  }

  /** @param {KeyboardEvent} event */
  onKeyDown(event) {
    const at = this.times[this.chosen] ?? 0;
    const last = this.times.length - 1;
    /** @type {(direction: number) => void} */
    const arrow = (direction) =>
      event.shiftKey ? this.move(at + direction * this.scale.grain) : this.choose(Math.min(Math.max(this.chosen + direction, 0), last));
    /** @type {Record<string, (() => void) | undefined>} */
    const keys = {
      ArrowLeft: () => arrow(-1),
      ArrowDown: () => arrow(-1),
      ArrowRight: () => arrow(1),
      ArrowUp: () => arrow(1),
      Home: () => this.choose(0),
      End: () => this.choose(last),
      Escape: () => this.choose(-1),
      Enter: () => this.add(at),
      Delete: () => this.remove(),
      Backspace: () => this.remove(),
    };
    const action = keys[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }

  /** @param {number} index past either end, none is chosen */
  choose(index) {
    this.chosen = index in this.times ? index : -1;
    this.page.onChoose();
  }

  /**
   * @param {number} near
   * @param {number[]} others the requests that stay
   */
  add(near, others = this.times) {
    const at = this.scale.snap(near);
    const index = others.filter((other) => other <= at).length;
    this.edit(others.toSpliced(index, 0, at), index);
  }

  /** @param {number} near */
  move(near) {
    if (this.chosen >= 0) this.add(near, this.times.toSpliced(this.chosen, 1));
  }

  remove() {
    if (this.chosen >= 0) this.edit(this.times.toSpliced(this.chosen, 1), Math.min(this.chosen, this.times.length - 2));
  }

  /**
   * @param {number[]} times
   * @param {number} chosen
   */
  edit(times, chosen) {
    if (!this.page.editable()) return;
    this.times = times;
    this.chosen = chosen;
    this.draw(this.scale);
    this.page.onEdit();
  }

  /** @param {Scale} scale */
  draw(scale) {
    this.scale = scale;
    const rows = scale.rows(this.times);
    const margin = 10;
    const rail = rows.height + 2 * margin;
    this.plot.replaceChildren(svg("rect", { class: "rail", x: -8, width: scale.width + 16, height: rail, rx: 6 }));
    for (const tick of scale.ticks()) {
      const x = scale.x(tick.at);
      const anchor = x > scale.width - 16 ? "end" : "middle";
      this.plot.append(
        svg("path", { class: "grid", d: `M${x} 0v${rail + 4}` }),
        svg("text", { x: anchor === "end" ? x + 8 : x, y: rail + 17, "text-anchor": anchor }, tick.label),
      );
    }
    fill(
      this.plot,
      { height: rail + 20, "aria-valuemax": this.times.length, "aria-valuenow": this.chosen + 1 },
      ...this.times.map((time, i) =>
        svg("circle", {
          class: i === this.chosen ? "request chosen" : "request",
          cx: scale.x(time),
          cy: margin + rows.y[i],
          r: scale.pitch / 2 - 1.5,
        }),
      ),
    );
  }
}
