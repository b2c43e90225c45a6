// The horizontal axis: which stretch of the run is shown, and where a moment lies in it.

import { countUpTo } from "./model.js";

const NARROWEST_NS = 200;
const SECONDS = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200];

/** The first of 1, 2, 5, 10, 20… that is at least `least`. */
export function roundStep(least) {
  const decade = 10 ** Math.floor(Math.log10(least));
  return [1, 2, 5, 10].map((factor) => factor * decade).find((step) => step >= least);
}

export class Scale {
  constructor(start, end) {
    Object.assign(this, { start, end, from: start, until: end, left: 0, width: 1 });
    this.space(null);
  }

  /** Spaces `times` evenly, which squeezes out idle time. With `null`, time itself is even. */
  space(times) {
    const inside = [...(times ?? [])].filter((t) => t > this.start && t < this.end);
    this.knots = [this.start, ...inside.filter((t, index) => t !== inside[index - 1]), this.end];
    this.show(this.from, this.until);
  }

  /** A time as a position among the knots. */
  place(t) {
    const { knots } = this;
    const index = Math.min(knots.length - 2, Math.max(0, countUpTo(knots, t) - 1));
    return index + (t - knots[index]) / (knots[index + 1] - knots[index]);
  }

  timeOf(place) {
    const { knots } = this;
    const index = Math.min(knots.length - 2, Math.max(0, Math.floor(place)));
    return knots[index] + (place - index) * (knots[index + 1] - knots[index]);
  }

  x(t) {
    return this.left + ((this.place(t) - this.first) / this.span) * this.width;
  }

  t(x) {
    return this.timeOf(this.first + ((x - this.left) / this.width) * this.span);
  }

  get isWarped() {
    return this.knots.length > 2;
  }

  get isWhole() {
    return this.from <= this.start && this.until >= this.end;
  }

  show(from, until) {
    if (until - from < Math.min(NARROWEST_NS, this.end - this.start)) return;
    this.from = Math.max(this.start, from);
    this.until = Math.min(this.end, until);
    this.first = this.place(this.from);
    this.span = this.place(this.until) - this.first;
  }

  /** Shows `span` knots from `first` on, moved so as to stay inside the run. */
  showPlaces(first, span) {
    const all = this.knots.length - 1;
    const inside = Math.max(0, Math.min(first, all - span));
    this.show(this.timeOf(inside), span >= all ? this.end : this.timeOf(inside + span));
  }

  /** The moment `t` keeps its place. */
  zoom(factor, t) {
    const pivot = this.place(t);
    this.showPlaces(pivot - (pivot - this.first) / factor, this.span / factor);
  }

  pan(share) {
    this.showPlaces(this.first + share * this.span, this.span);
  }

  reveal(t) {
    if (t < this.from || t > this.until) this.showPlaces(this.place(t) - this.span / 2, this.span);
  }

  /** `{t, precision}` about every `gap` pixels. */
  ticks(gap) {
    const most = Math.max(1, Math.floor(this.width / gap));
    if (this.isWarped) {
      const times = Array.from({ length: most + 1 }, (_, n) => this.t(this.left + n * gap));
      const precision = Math.min(...times.slice(1).map((t, n) => t - times[n]));
      return times.map((t) => ({ t, precision }));
    }
    const least = (this.until - this.from) / most;
    const seconds = least > 5e8 && SECONDS.find((step) => step * 1e9 >= least);
    const step = seconds
      ? seconds * 1e9
      : least > 5e8
        ? roundStep(least / 864e11) * 864e11
        : roundStep(least);
    const first = Math.ceil(this.from / step);
    const length = Math.floor(this.until / step) - first + 1;
    return Array.from({ length }, (_, n) => ({ t: (first + n) * step, precision: step }));
  }

  /** The moment of a series that is highest from `from` to `until`, or -1 before its first. */
  static highest({ times, totals }, from, until) {
    let best = countUpTo(times, from - 1e-3) - 1;
    for (let index = best + 1; index < times.length && times[index] <= until; index++) {
      if (best < 0 || totals[index] > totals[best]) best = index;
    }
    return best;
  }

  /** For each column of pixels, its highest moment: so no peak is too thin to see. */
  columns(series) {
    const column = (_, n) =>
      Scale.highest(series, this.t(this.left + n), this.t(this.left + n + 1));
    return Int32Array.from({ length: this.width }, column);
  }
}
