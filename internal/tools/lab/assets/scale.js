const MOST_ROWS = 5;
/** The least distance between the axis's labels, in pixels. */
const TICK_GAP = 72;
/** @type {[string, number][]} */
const UNITS = [["d", 86400], ["h", 3600], ["min", 60]];

/** Places times along a plot's width. */
export class Scale {
  /**
   * @param {number} length seconds
   * @param {string} lengthText the same, as the axis's last label
   * @param {number} width pixels
   */
  constructor(length, lengthText, width) {
    this.length = length;
    this.lengthText = lengthText;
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

  /** @param {number} x */
  timeAt(x) {
    return (x / this.width) * this.length;
  }

  /** @param {number} at */
  snap(at) {
    const snapped = Number((Math.round(at / this.grain) * this.grain).toFixed(6));
    return Math.min(Math.max(snapped, 0), this.length);
  }

  /** Returns round times for the axis, in the unit that suits its length, and then its end. */
  ticks() {
    const [unit, size] = UNITS.find(([, size]) => this.length >= 3 * size) ?? ["s", 1];
    const least = (this.length / size / this.width) * TICK_GAP;
    const power = 10 ** Math.floor(Math.log10(least));
    const gap = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    const count = Math.floor(this.length / size / gap + 1e-9) + 1;
    const round = Array.from({ length: count }, (_, i) => ({ at: i * gap * size, label: `${Number((i * gap).toFixed(6))} ${unit}` }));
    const clearOfEnd = this.width - 24 - 7 * this.lengthText.length;
    return [...round.filter(({ at }) => this.x(at) < clearOfEnd), { at: this.length, label: this.lengthText }];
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
