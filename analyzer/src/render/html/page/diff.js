// The page for two runs.

import { card, el, prose, swatch } from "./dom.js";
import { severityBadge } from "./findings.js";
import { bytes, count, counted, duration, percent, signed } from "./format.js";
import { drawAxis } from "./memory-chart.js";
import { coarseView } from "./model.js";
import { gapsCard, masthead, tile } from "./overview.js";
import { Painter } from "./painter.js";
import { Scale } from "./scale.js";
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
  const grade = summary.grade ? `grade ${summary.grade}` : "incomplete";
  return [program, steps, duration(summary.duration_ns), grade].filter(Boolean).join(", ");
}

/** Both runs from start to end over the same width, whatever each took. */
function comparisonChart(diff) {
  const sides = [
    { name: "Old", side: diff.old, colour: "c1", shape: "dashed", dash: [5, 3] },
    { name: "New", side: diff.new, colour: "c0", shape: "solid", dash: [] },
  ];
  for (const it of sides) it.series = it.side.device && coarseView(it.side.device).in_use;
  const drawn = sides.filter((it) => it.series);
  const canvas = el("canvas", { role: "img", "aria-label": "Memory in use through both runs" });
  const plot = el("div.plot", canvas);
  const highest = Math.max(1, ...drawn.map((it) => it.series.highest));
  const draw = () => {
    const [left, width] = [64, plot.clientWidth - 64];
    if (width <= 0) return;
    const painter = new Painter(canvas, plot.clientWidth, 250);
    const y = (size) => 226 - (size / highest) * 216;
    drawAxis(painter, { left, width }, highest, y);
    painter.text("each run's first allocation", left, 241);
    painter.text("its end", left + width, 241, { align: "right" });
    for (const { series, colour, dash } of drawn) {
      const scale = new Scale(
        series.times[Math.max(0, series.totals.findIndex(Boolean))],
        series.times.at(-1) + series.thinned_to,
      );
      Object.assign(scale, { left, width });
      const heights = Array.from(scale.columns(series), (moment) => y(series.totals[moment] ?? 0));
      painter.area(colour, left, heights, y(0), 0.12);
      painter.line(colour, left, heights, dash);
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
    node: card("comparison", "Memory in use", null, el("div.legend", sides.map(key)), plot),
    draw,
  };
}

function changedFindings({ findings }) {
  const matters = (it) => it.severity !== "info" || it.peak_saving_bytes > 0;
  const kept = findings.kept.filter((pair) => matters(pair.old) || matters(pair.new));
  const groups = [
    ["New findings", findings.new.filter(matters)],
    ["Gone", findings.gone.filter(matters)],
    ["In both", kept.map((pair) => ({ ...pair.new, was: pair.old.title }))],
  ];
  const item = (finding) =>
    el(
      `li.finding.${finding.severity}`,
      el("div.kind", severityBadge(finding), el("code", finding.kind)),
      el("h3", prose(finding.title)),
      finding.was && finding.was !== finding.title && el("p.note", "Was: ", prose(finding.was)),
      finding.site && el("p.place", finding.site.label),
      finding.source && el("pre", finding.source),
      finding.suggestions.length > 0 &&
        el("p.fix", el("strong", "Fix "), prose(finding.suggestions[0])),
    );
  const group = ([title, list], index) => {
    const body = el("ol.findings.scroll", list.map(item));
    return card(`findings-${index}`, [title, el("small", count(list.length))], null, body);
  };
  const cards = groups.filter(([, list]) => list.length).map(group);
  return cards.length > 0 && el("div.thirds", cards);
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
    change("At the peak", "bytes_at_peak", bytes),
    change("Growth", "grown_bytes", bytes),
    change("Allocated", "allocated_bytes", bytes),
    change("Allocations", "allocations", count),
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
    changeTile("growth", "Growth", diff.growth_bytes),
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
