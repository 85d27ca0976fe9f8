import { fill, svg } from "../../../httpreply/page/dom.js";

const MOST_ROWS = 5;
/** How far from a request's centre, in pixels, a press still takes hold of it. */
const REACH = { mouse: 8, finger: 18 };
/** @type {[string, number][]} */
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

/** Places times along a plot's width. */
export class Scale {
  /**
   * @param {number} length seconds
   * @param {number} width pixels
   */
  constructor(length, width) {
    this.length = length;
    this.width = width;
    /** The distance between the centres of marks that touch. */
    this.pitch = width < 500 ? 11 : 12;
    /** The round length of time that dragged requests snap to. */
    this.grain = Math.max(1e-6, 10 ** Math.floor(Math.log10(length / 100)));
  }

  /** @param {number} at */
  x(at) {
    return (Math.min(Math.max(at, 0), this.length) / this.length) * this.width;
  }

  /** @param {number} at */
  snap(at) {
    const snapped = Number((Math.round(at / this.grain) * this.grain).toFixed(6));
    return Math.min(Math.max(snapped, 0), this.length);
  }

  /** Returns round times for the axis, in the unit that suits its length. */
  ticks() {
    const [unit, size] = UNITS.find(([, size]) => this.length >= 3 * size) ?? ["s", 1];
    const least = (this.length / size / this.width) * 72;
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const count = Math.floor(this.length / size / gap + 1e-9) + 1;
    return Array.from({ length: count }, (_, i) => ({ at: i * gap * size, label: `${Number((i * gap).toFixed(6))} ${unit}` }));
  }

  /**
   * Gives each mark the first row in which it covers no other.
   * @param {number[]} times in order
   */
  rows(times) {
    const taken = Array(MOST_ROWS).fill(-Infinity);
    const rows = times.map((at) => {
      const free = taken.findIndex((x) => this.x(at) - x >= this.pitch - 1);
      const row = free >= 0 ? free : taken.indexOf(Math.min(...taken));
      taken[row] = this.x(at);
      return row;
    });
    return { y: rows.map((row) => (row + 0.5) * this.pitch), height: (Math.max(0, ...rows) + 1) * this.pitch };
  }
}

/** @param {number} length */
export function seconds(length) {
  return `${Number(length.toFixed(6))} s`;
}

/**
 * Writes a length of time in the largest unit that divides it.
 * @param {number} length seconds
 */
export function span(length) {
  const [unit, size] = UNITS.find(([, size]) => length % size === 0) ?? [];
  return size ? `${length / size} ${unit}` : seconds(length);
}

/** The row of requests that a mouse, a finger or the keyboard edits. */
export class Track {
  /** @type {number[]} */
  times = [];
  /** The index of the chosen request, or -1. */
  chosen = -1;
  scale = new Scale(1, 1);
  dragging = false;
  /** How far past the dragged request the pointer took hold, in seconds. */
  grip = 0;

  /**
   * @param {SVGSVGElement} plot
   * @param {() => void} onEdit called when the times have changed
   * @param {() => void} onChoose called when another request is chosen
   */
  constructor(plot, onEdit, onChoose) {
    this.plot = plot;
    this.onEdit = onEdit;
    this.onChoose = onChoose;
    plot.addEventListener("pointerdown", (event) => this.grab(event));
    plot.addEventListener("pointermove", (event) => this.dragging && this.move(this.timeAt(event) - this.grip));
    plot.addEventListener("pointercancel", () => (this.dragging = false));
    plot.addEventListener("pointerup", (event) => {
      if (!this.dragging && event.button === 0) this.add(this.timeAt(event));
      this.dragging = false;
    });
    plot.addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {PointerEvent} event */
  timeAt(event) {
    return ((event.clientX - this.plot.getBoundingClientRect().left) / this.scale.width) * this.scale.length;
  }

  /** @param {PointerEvent} event */
  grab(event) {
    const distances = [...this.plot.querySelectorAll(".request")].map((request) => {
      const { x, y, width, height } = request.getBoundingClientRect();
      return Math.hypot(x + width / 2 - event.clientX, y + height / 2 - event.clientY);
    });
    const nearest = Math.min(...distances);
    if (event.button !== 0 || nearest > (event.pointerType === "touch" ? REACH.finger : REACH.mouse)) return;
    this.plot.setPointerCapture(event.pointerId);
    this.dragging = true;
    this.choose(distances.indexOf(nearest));
    this.grip = this.timeAt(event) - this.times[this.chosen];
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const at = this.times[this.chosen] ?? 0;
    const nudge = this.scale.grain * (event.shiftKey ? 10 : 1);
    if (event.key === "Enter") this.add(at);
    else if (event.key === "Delete" || event.key === "Backspace") this.remove();
    else if (event.key !== "ArrowLeft" && event.key !== "ArrowRight") return;
    else if (this.chosen < 0) this.choose(0);
    else this.move(event.key === "ArrowLeft" ? at - nudge : at + nudge);
    event.preventDefault();
  }

  /** @param {number} index past either end, none is chosen */
  choose(index) {
    this.chosen = index in this.times ? index : -1;
    this.onChoose();
  }

  /** @param {number} near */
  add(near) {
    const at = this.scale.snap(near);
    this.chosen = this.times.filter((other) => other <= at).length;
    this.times.splice(this.chosen, 0, at);
    this.onEdit();
  }

  /** @param {number} near */
  move(near) {
    this.times.splice(this.chosen, 1);
    this.add(near);
  }

  remove() {
    if (this.chosen < 0) return;
    this.times.splice(this.chosen, 1);
    this.chosen = Math.min(this.chosen, this.times.length - 1);
    this.onEdit();
  }

  /** @param {Scale} scale */
  draw(scale) {
    this.scale = scale;
    const rows = scale.rows(this.times);
    const margin = 10;
    const rail = rows.height + 2 * margin;
    const at = this.times[this.chosen];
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
      {
        height: rail + 20,
        "aria-valuemax": scale.length,
        "aria-valuenow": at ?? 0,
        "aria-valuetext": at === undefined ? "none chosen" : seconds(at),
      },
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
