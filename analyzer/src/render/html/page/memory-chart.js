// The timeline's first row: memory in stacked bands, under the lines of its totals.

import { el, facts, swatch } from "./dom.js";
import { axisBytes, bytes, clock } from "./format.js";
import { countUpTo, whenWords } from "./model.js";
import { peakMoment } from "./moments.js";
import { Scale } from "./scale.js";

/** Above the plot, for the labels of the peak and of failures. */
const HEADROOM = 24;
export const TALL_WINDOW = 1000;
const DASHES = { solid: [], dashed: [6, 3] };

/** The lines of a view. One that would flatten the bands starts hidden. */
export function totalLines(view) {
  const { reserved, driver, card, in_use, row } = view;
  const capacity = row?.capacity_bytes;
  const flat = capacity && { times: [0], totals: [capacity], highest: capacity };
  const isNews = driver && driver.highest !== (reserved ?? in_use)?.highest;
  const lines = [
    { label: "reserved by the pool", series: reserved, colour: "ink", shape: "solid" },
    { label: "from the driver", series: isNews && driver, colour: "muted", shape: "dashed" },
    { label: "whole card, when read", series: card, colour: "muted", shape: "dotted" },
    { label: "capacity", series: flat, colour: "critical", shape: "dashed" },
  ].filter((line) => line.series);
  const own = Math.max(driver?.highest ?? 0, view.peak_bytes);
  const ranOut = view.failures.length > 0;
  return lines.map((line) => ({ ...line, isShown: ranOut || line.series.highest <= 1.5 * own }));
}

export function drawAxis(painter, scale, highest, y) {
  const step = 2 ** Math.max(0, Math.ceil(Math.log2(highest / 6)));
  for (let size = 0; size <= highest; size += step) {
    painter.box("grid", scale.left, Math.round(y(size)), scale.width, 1);
    painter.text(axisBytes(size, step >= 2 ** 29 ? highest : step), scale.left - 10, y(size), {
      align: "right",
    });
  }
}

function drawBands(painter, scale, series, bands, highlight, y) {
  const heightsOf = (columns, tops) => columns.map((moment) => y(moment < 0 ? 0 : tops[moment]));
  const columns = Array.from(scale.columns(series));
  for (const { colour, tops } of bands.filter((band) => band.isShown).reverse())
    painter.area(colour, scale.left, heightsOf(columns, tops), y(0));
  if (!highlight) return;
  painter.area("surface", scale.left, heightsOf(columns, bands.at(-1).tops), y(0), 0.75);
  const own = heightsOf(Array.from(scale.columns(highlight.series)), highlight.series.totals);
  painter.area("accent", scale.left, own, y(0));
}

function drawLine(painter, scale, { series, colour, shape }, y) {
  const columns = Array.from(scale.columns(series));
  if (shape !== "dotted") {
    const level = (moment) => (moment < 0 ? null : y(series.totals[moment]));
    painter.line(colour, scale.left, columns.map(level), DASHES[shape]);
    return;
  }
  // Readings: nothing is known of the time between two.
  for (const moment of new Set(columns)) {
    const t = series.times[moment];
    if (t >= scale.from) painter.dot(colour, scale.x(t), y(series.totals[moment]), 1.75);
  }
}

/** The peak and the failures, each with a label where there is room for one. */
function drawMarks(painter, scale, view, top, y) {
  const failures = view.failures.map(({ t, bytes: size, survived }) => {
    const words = `${survived ? "Request failed" : "Out of memory"}${size ? `: ${bytes(size)}` : ""}`;
    return { t, words, colour: survived ? "warning" : "critical", foot: y(0) };
  });
  const words = `Peak ${bytes(view.peak_bytes)}`;
  const { time } = peakMoment(view);
  const peak = { t: time, words, colour: "ink", foot: y(view.peak_bytes), hasDot: true };
  const taken = [];
  const right = scale.left + scale.width;
  for (const mark of [...failures.slice(0, 1), peak, ...failures.slice(1)]) {
    if (mark.t < scale.from || mark.t > scale.until) continue;
    const x = Math.min(right - 1, Math.floor(scale.x(mark.t)));
    painter.box(mark.colour, x, top + 16, 1, mark.foot - top - 16);
    if (mark.hasDot) painter.dot(mark.colour, x + 0.5, mark.foot, 3);
    const width = painter.measure(mark.words, true);
    const inside = (left) => Math.max(scale.left, Math.min(right - width, left));
    const isFree = (left) =>
      taken.every(([from, to]) => left + width + 10 < from || left > to + 10);
    const beside = mark.hasDot ? taken.flatMap(([from, to]) => [from - width - 16, to + 16]) : [];
    const left = [x - width / 2, ...beside].map(inside).find(isFree);
    if (left === undefined) continue;
    taken.push([left, left + width]);
    painter.text(mark.words, left, top + 8, { colour: mark.colour, bold: true });
  }
}

export function memoryRow(view, bands, lines, highlight) {
  // With bands hidden, the chart is of the others alone.
  const isWhole = bands.every((band) => band.isShown);
  const shown = lines.filter((line) => line.isShown && isWhole);
  const most = (values) => values?.reduce((a, b) => Math.max(a, b), 0) ?? 0;
  const own = isWhole
    ? view.peak_bytes
    : Math.max(most(bands.at(-1).tops), most(highlight?.series.totals));
  const highest = Math.max(1, own, ...shown.map((line) => line.series.highest));
  // What was alive belongs on the first screen too.
  const height = innerHeight < TALL_WINDOW ? 190 : 320;
  return {
    height,
    draw(painter, scale, top) {
      const y = (size) => top + height - 6 - Math.min(1, size / highest) * (height - HEADROOM - 10);
      drawAxis(painter, scale, highest, y);
      if (view.in_use) drawBands(painter, scale, view.in_use, bands, highlight, y);
      for (const line of shown) drawLine(painter, scale, line, y);
      if (view.folded_until > scale.from) {
        const room = scale.x(Math.min(view.folded_until, scale.until)) - scale.left - 16;
        const words = "The log kept only totals here";
        painter.text(words, scale.left + 8, y(0) - 12, { colour: "on-track", room });
      }
      drawMarks(painter, scale, view, top, y);
    },
    tip(from, until) {
      const moment = view.in_use ? Scale.highest(view.in_use, from, until) : -1;
      if (moment < 0) return null;
      const t = Math.max(from, view.in_use.times[moment]);
      const band = ({ label, colour, tops }, index) => {
        const size = tops[moment] - (bands[index - 1]?.tops[moment] ?? 0);
        return size > 0 && [[swatch(colour), label], bytes(size)];
      };
      const line = ({ label, colour, shape, series }) => {
        const reach = shape === "dotted" ? 6 * (until - from) : 0;
        const latest = countUpTo(series.times, t + reach) - 1;
        const total = reach && series.times[latest] < t - reach ? undefined : series.totals[latest];
        return total !== undefined && [[swatch(colour, shape), label], bytes(total)];
      };
      const when = [clock(t, until - from), whenWords(view, t)].filter(Boolean).join(", ");
      const heading = el("strong", `${bytes(view.in_use.totals[moment])} in use at ${when}`);
      const lit =
        highlight && line({ label: "highlighted", colour: "accent", series: highlight.series });
      return [heading, facts([lit, ...bands.map(band).reverse(), ...lines.map(line)])];
    },
  };
}
