import { html, svg } from "../../../../httpreply/page/dom.js";
import { badge, count, detail, plural } from "./words.js";

/**
 * @typedef {object} Limit
 * @property {string} name
 * @property {string} [key]
 * @property {string} [rate]
 * @property {string} [algorithm]
 * @property {number} [in_flight]
 * @property {number} [in_use]
 * @property {number} [waiting]
 * @property {number} [max_wait]
 * @property {number} [waited]
 * @property {number} [waited_seconds]
 * @property {boolean} shadow
 * @property {number} admitted
 * @property {number} refused
 * @property {number} would_refuse
 * @property {number} evictions
 * @property {number} full
 */
/** @typedef {{at: number, admitted: number, refused: number}} Sample totals, at a time in seconds */

const HISTORY_SECONDS = 60;
/** A rate is the mean over this long, so that it can be read. */
const RATE_SECONDS = 5;
const MOST_LIMITS = 20;

/** Turns the limits' running totals into rates, for as long as the page is open. */
export class Traffic {
  /** @type {Map<string, Sample[]>} */
  samples = new Map();

  /**
   * Notes the totals, and returns a table row for each limit, or of many for the busiest.
   * @param {Limit[]} limits
   */
  rows(limits) {
    const at = performance.now() / 1000;
    this.samples = new Map(
      limits.map(({ name, admitted, refused, would_refuse }) => {
        const newest = { at, admitted, refused: refused + would_refuse };
        // Totals fall only when the server restarts.
        const kept = (this.samples.get(name) ?? []).filter(
          (old) => old.at >= at - HISTORY_SECONDS && old.admitted <= newest.admitted && old.refused <= newest.refused,
        );
        return [name, [...kept, newest]];
      }),
    );
    const all = limits.map((limit) => ({ limit, samples: this.samples.get(limit.name) ?? [] }));
    // Totals break ties, since the page may have only just opened.
    const total = (/** @type {Limit} */ limit) => limit.admitted + limit.refused + limit.would_refuse;
    const busiest = new Set(all.toSorted((a, b) => decided(b.samples) - decided(a.samples) || total(b.limit) - total(a.limit)).slice(0, MOST_LIMITS));
    return all.filter((each) => busiest.has(each)).map(({ limit, samples }) => limitRow(limit, samples));
  }
}

/**
 * Returns how many decisions the samples span.
 * @param {Sample[]} samples
 */
function decided(samples) {
  const [first, last] = [samples[0], samples[samples.length - 1]];
  return last.admitted + last.refused - first.admitted - first.refused;
}

/**
 * @param {Sample} from
 * @param {Sample} to
 */
function perSecond(from, to) {
  const seconds = to.at - from.at;
  return { admitted: (to.admitted - from.admitted) / seconds, refused: (to.refused - from.refused) / seconds };
}

/**
 * @param {Limit} limit
 * @param {Sample[]} samples
 */
function limitRow(limit, samples) {
  const newest = samples[samples.length - 1];
  const rate = perSecond(samples.find(({ at }) => at >= newest.at - RATE_SECONDS) ?? newest, newest);
  const tone = limit.shadow ? "warn" : "bad";
  const rule = [limit.rate && `${limit.rate} ${limit.algorithm}`, limit.in_flight && `${limit.in_flight} at once`, limit.key && `by ${limit.key}`];
  /** @type {(rate: number, total: string, tone?: string) => HTMLElement} */
  const cell = (rate, total, tone = "") =>
    html("td", { class: `number ${tone}` }, html("b", {}, Number.isNaN(rate) ? "…" : `${count(rate)}/s`), detail(total));
  return html(
    "tr",
    {},
    html("th", { scope: "row" }, `${limit.name} `, limit.shadow ? badge("Shadow", "warn") : "", detail(rule.filter(Boolean).join(", ")), load(limit), overflow(limit)),
    html("td", {}, sparkline(samples, tone)),
    cell(rate.admitted, `${count(limit.admitted)} in all`),
    cell(rate.refused, limit.shadow ? `would refuse ${count(limit.would_refuse)}` : `${count(limit.refused)} in all`, rate.refused > 0 ? tone : ""),
  );
}

/**
 * Says how many requests hold a limit's places and wait in its queue, if it has either.
 * @param {Limit} limit
 */
function load({ in_flight, in_use = 0, waiting = 0, max_wait, waited, waited_seconds = 0 }) {
  const parts = [
    (in_flight || in_use) && `${count(in_use)} in flight`,
    max_wait && `${count(waiting)} waiting`,
    waited && `mean wait ${count((1000 * waited_seconds) / waited)} ms`,
  ].filter(Boolean);
  return parts.length === 0 ? "" : detail(parts.join(", "));
}

/**
 * Says what a limit has given up at its memory cap, if anything.
 * @param {Limit} limit
 */
function overflow({ evictions, full }) {
  const losses = [evictions && `${plural(evictions, "key")} evicted`, full && `no room for ${plural(full, "new key")}`].filter(Boolean);
  return losses.length === 0 ? "" : html("span", { class: `detail overflow ${full > 0 ? "bad" : "warn"}` }, `Reached its memory_cap: ${losses.join(", ")}`);
}

/**
 * @param {Sample[]} samples
 * @param {string} tone of the refusals
 */
function sparkline(samples, tone) {
  const start = samples[samples.length - 1].at - HISTORY_SECONDS;
  const bars = samples.slice(1).map((to, i) => ({ from: samples[i].at - start, to: to.at - start, ...perSecond(samples[i], to) }));
  const peak = Math.max(0, ...bars.flatMap(({ admitted, refused }) => [admitted, refused]));
  /** @type {(height: (bar: (typeof bars)[number]) => number) => string} */
  const path = (height) => bars.map((bar) => `M${bar.from + 0.2} 0v${height(bar) / (peak || 1)}H${bar.to}V0z`).join("");
  return svg(
    "svg",
    { class: "plot", viewBox: `0 -1 ${HISTORY_SECONDS} 2`, preserveAspectRatio: "none", role: "img" },
    svg("title", {}, `The tallest bar is ${count(peak)} a second`),
    svg("path", { class: "grid", d: `M0 0H${HISTORY_SECONDS}` }),
    svg("path", { class: "bar good", d: path((bar) => -bar.admitted) }),
    svg("path", { class: `bar ${tone}`, d: path((bar) => bar.refused) }),
  );
}
