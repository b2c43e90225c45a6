// The page for two runs.

import { card, el, prose, swatch } from "./dom.js";
import { fixLine, severityBadge } from "./findings.js";
import { bytes, count, counted, duration, percent, signed } from "./format.js";
import { drawAxis } from "./memory-chart.js";
import { coarseView, countUpTo } from "./model.js";
import { gapsCard, masthead, tile } from "./overview.js";
import { Painter } from "./painter.js";
import { roundStep, Scale } from "./scale.js";
import { table } from "./table.js";

const toneOf = (change) => (change > 0 ? "critical" : change < 0 ? "good" : "plain");

function changeTile(id, label, figures) {
  if (!figures) return tile(id, label, "–", "not measured");
  const { old, change } = figures;
  const share = old > 0 && change !== 0 && el("small", percent(Math.abs(change), old));
  const note = `from ${bytes(old)} to ${bytes(figures.new)}`;
  return tile(id, label, [signed(change), share], note, { exact: change, tone: toneOf(change) });
}

function describeSide({ program, summary }) {
  const steps = summary.steps !== null && counted(summary.steps, "step");
  const grade = summary.grade ? `grade ${summary.grade}` : "no grade";
  return [program, steps, duration(summary.duration_ns), grade].filter(Boolean).join(", ");
}

/** Each run's peak in each step, on one axis of steps. */
function bySteps(sides) {
  const first = Math.min(...sides.map((side) => side.step_peaks[0][0]));
  const endOf = ({ step_peaks, summary }) => Math.max(summary.steps, step_peaks.at(-1)[0]) + 1;
  const span = Math.max(...sides.map(endOf)) - first;
  return {
    title: "Peak in use, by step",
    levels(side, width) {
      const starts = side.step_peaks.map(([step]) => step);
      return Array.from({ length: width }, (_, column) => {
        const step = first + (column * span) / width;
        return step < endOf(side) ? side.step_peaks[countUpTo(starts, step) - 1]?.[1] : undefined;
      });
    },
    ticks(width) {
      const gap = roundStep(Math.max(1, (span * 70) / width));
      const from = Math.ceil(first / gap) * gap;
      const steps = Array.from(
        { length: Math.ceil((first + span - from) / gap) },
        (_, n) => from + n * gap,
      );
      return steps.map((step) => [`step ${count(step)}`, (step + 0.5 - first) / span, "center"]);
    },
  };
}

/** Where a run has no steps, each goes over the same width, whatever it took. */
const BY_TIME = {
  title: "Memory in use",
  levels(side, width) {
    const series = side.device && coarseView(side.device).in_use;
    if (!series) return [];
    const start = series.times[Math.max(0, series.totals.findIndex(Boolean))];
    const scale = Object.assign(new Scale(start, series.times.at(-1) + series.thinned_to), {
      width,
    });
    return Array.from(scale.columns(series), (moment) => series.totals[moment] ?? 0);
  },
  ticks: () => [
    ["each run's first allocation", 0, "left"],
    ["its end", 1, "right"],
  ],
};

function comparisonChart(diff) {
  const sides = [
    { name: "Old", side: diff.old, colour: "c1", shape: "dashed", dash: [5, 3] },
    { name: "New", side: diff.new, colour: "c0", shape: "solid", dash: [] },
  ];
  const runs = [diff.old, diff.new];
  const axis = runs.every((run) => run.step_peaks.length > 1) ? bySteps(runs) : BY_TIME;
  const canvas = el("canvas", { role: "img", "aria-label": `${axis.title} in both runs` });
  const plot = el("div.plot", canvas);
  const highest = Math.max(1, diff.peak_in_use_bytes.old, diff.peak_in_use_bytes.new);
  const draw = () => {
    const [left, width] = [64, plot.clientWidth - 64];
    if (width <= 0) return;
    const painter = new Painter(canvas, plot.clientWidth, 250);
    const y = (size) => 226 - (size / highest) * 216;
    drawAxis(painter, { left, width }, highest, y);
    for (const [words, share, align] of axis.ticks(width))
      painter.text(words, left + share * width, 241, { align });
    for (const { side, colour, dash } of sides) {
      const levels = axis.levels(side, width);
      painter.area(
        colour,
        left,
        levels.map((size) => y(size ?? 0)),
        y(0),
        0.12,
      );
      painter.line(
        colour,
        left,
        levels.map((size) => (size === undefined ? null : y(size))),
        dash,
      );
    }
  };
  new ResizeObserver(draw).observe(plot);
  const key = ({ name, side, colour, shape }) =>
    el(
      "span.key.long",
      swatch(colour, shape),
      el("span", el("strong", name), ` ${describeSide(side)}`),
    );
  return {
    node: card("comparison", axis.title, null, el("div.legend", sides.map(key)), plot),
    draw,
  };
}

function changedFindings({ findings, omitted_findings }) {
  const item = ([finding, old]) =>
    el(
      `li.finding.${finding.severity}`,
      el("div.kind", severityBadge(finding), el("code", finding.kind)),
      el("h3", prose(finding.title)),
      old && old.title !== finding.title && el("p.note", "Was: ", prose(old.title)),
      finding.site && el("p.place", finding.site.label),
      finding.source && el("pre", finding.source),
      finding.suggestions.slice(0, 1).map(fixLine),
    );
  const group = ({ heading, listed, minor }, index) => {
    const list = el("ol.findings", listed.map(item));
    const onclick = () => {
      list.append(...minor.map(item));
      more.remove();
    };
    const more = el(
      "button.more",
      { type: "button", onclick },
      `Show ${counted(minor.length, "minor finding")}`,
    );
    const title = [heading, el("small", count(listed.length + minor.length))];
    return card(`findings-${index}`, title, null, el("div.scroll", list), minor.length > 0 && more);
  };
  const omitted =
    omitted_findings > 0 && el("p.note", `${count(omitted_findings)} more are in --format json.`);
  return findings.length > 0 && [el("div.thirds", findings.map(group)), omitted];
}

function changedSites({ sites, omitted_sites }) {
  const change = (title, key, format) => ({
    title,
    value: (row) => row[key].change,
    show: (it) => el(`span.${it === 0 ? "faint" : toneOf(it)}`, signed(it, format)),
    tip: (row) => `from ${format(row[key].old)} to ${format(row[key].new)}`,
  });
  const place = (row) => {
    const moved = row.old && row.new && row.old.label !== row.new.label && "moved";
    const note = [
      !row.old && "new",
      !row.new && "gone",
      moved,
      row.memory !== "device" && row.memory,
    ];
    return [(row.new ?? row.old).label, el("small", note.filter(Boolean).join(", "))];
  };
  const columns = [
    change("At the peak", "bytes_at_peak", bytes),
    change("Kept across steps", "grown_bytes", bytes),
    { ...change("Allocated", "allocated_bytes", bytes), isMinor: true },
    { ...change("Allocations", "allocations", count), isMinor: true },
    {
      title: "Site",
      kind: "name",
      value: (row) => (row.new ?? row.old).label,
      show: (_, row) => place(row),
      tip: (row) =>
        [row.old && `Old: ${row.old.label}`, row.new && `New: ${row.new.label}`]
          .filter(Boolean)
          .join("\n"),
    },
    { title: "Source", kind: "text", value: (row) => row.source, show: (it) => el("code", it) },
  ];
  const body = sites.length
    ? table("Sites that changed", columns, sites, { first: 15 })
    : el("p.note", "None.");
  const omitted = omitted_sites > 0 && `${count(omitted_sites)} more are in --format json`;
  return card("sites", "Sites that changed", el("span.note", omitted), body);
}

export function diffPage(diff) {
  const chart = comparisonChart(diff);
  const gaps = (name) =>
    diff[name].not_measured.map((gap) => ({ ...gap, what: `${name}: ${gap.what}` }));
  const figures = [
    changeTile("peak", "Peak in use", diff.peak_in_use_bytes),
    changeTile("driver", "Peak from the driver", diff.peak_bytes),
    changeTile("growth", "Kept across steps", diff.growth_bytes),
  ];
  const parts = [
    changedFindings(diff),
    chart.node,
    changedSites(diff),
    gapsCard([...gaps("old"), ...gaps("new")]),
  ];
  return [
    masthead("Two runs compared", diff.new.program, null, chart.draw),
    el("main", el("div.tiles", figures), parts),
  ];
}
