// Who held the memory at the chosen moment, and each site over the whole run.

import { siteColour } from "./bands.js";
import { action, card, el, fill, prose, swatch } from "./dom.js";
import { bytes, clock, count, counted, percent, shortPlace } from "./format.js";
import { heldAt, whenWords } from "./model.js";
import { failureMoments, peakMoment } from "./moments.js";
import { meter, table } from "./table.js";

const FOLDED = "The log outgrew MEMTRACE_MAX_SIZE, and kept only totals for this stretch.";

/** A row has a `label`, and a `site` if it stands for one. */
function placeColumn(title, view, page, isColoured = true) {
  const show = (label, { site }) => {
    if (!view.sites.some((it) => it.label === site)) return label;
    const onclick = () => page.chooseSite(page.site === site ? null : site, { reveal: true });
    const content = [isColoured && swatch(siteColour(view, site)), el("span", shortPlace(label))];
    return el("button.site", { type: "button", onclick }, content);
  };
  return { title, kind: "name", value: (row) => row.label, show };
}

function textColumn(title, value) {
  return { title, kind: "text", value: (row) => value(row) ?? null, show: (it) => el("code", it) };
}

/** A site's label without the line that it is listed under. */
function withinLine(site, line) {
  if (!site.endsWith(line)) return site;
  return site.slice(0, -line.length).replace(/ (from|for) $/, "") || "the line itself";
}

/** As in the text report: the user's own lines, each with the sites and categories under it. */
function linesOf(view, held) {
  const lines = new Map();
  for (const [holder, size, blocks] of held) {
    const { line, site, category, tensor } = view.holders[holder];
    const own = view.lines[line] ?? { label: "smaller lines" };
    const row = lines.get(line) ?? { ...own, category: null, size: 0, blocks: 0, parts: [] };
    const name = view.sites[site]?.label ?? counted(view.omitted_sites, "smaller site");
    row.parts.push({
      label: withinLine(name, own.label),
      site: name,
      category,
      tensor,
      size,
      blocks,
    });
    lines.set(line, Object.assign(row, { size: row.size + size, blocks: row.blocks + blocks }));
  }
  const isAlone = ({ label, parts }) => parts.length === 1 && parts[0].site === label;
  return [...lines.values()].map((row) =>
    isAlone(row) ? { ...row.parts[0], label: row.label, source: row.source } : row,
  );
}

/** A report with no log has only the peak's largest lines, and one of 0.1.0 its sites. */
function summarisedLines({ lines, holders }) {
  const row = ({ label, site, source, bytes: size, blocks }) => ({
    label: label ?? site.label,
    source,
    size,
    blocks,
  });
  return (lines.length ? lines : holders).map(row);
}

export function aliveCard(view, page) {
  const [title, tools, body] = [el("span", { "aria-live": "polite" }), el("div.tools"), el("div")];
  const marks = [peakMoment(view), ...failureMoments(view).slice(0, 1)];
  const update = () => {
    const { key, name, time, index, held } = page.moment;
    const rows = view.isDrawn
      ? linesOf(view, held ?? heldAt(view, index))
      : summarisedLines(view.row);
    const exact = held?.reduce((sum, [, size]) => sum + size, 0);
    const total = key === "peak" ? view.peak_bytes : (exact ?? view.in_use?.totals[index] ?? 0);
    const when = [clock(time, (view.end - view.start) / 1e4), whenWords(view, time)];
    const words = `Alive at ${name ?? when.shift()}: ${bytes(total)}`;
    const figure = el("data", { value: total, title: counted(total, "byte") }, words);
    fill(title, figure, el("small", when.filter(Boolean).join(", ")));
    const goTo = (mark) =>
      action(`Go to ${mark.name}`, `Go to ${mark.name}`, () => page.chooseMoment(mark));
    fill(tools, marks.filter((mark) => mark.key !== key).map(goTo));

    // The table is the chart's key, so it has the chart's colours.
    const { colours } = view.groupings.category;
    const bySite = page.grouping === "site";
    const category = (word) =>
      el("span.category", !bySite && swatch(colours.get(word) ?? "rest"), word);
    const what = (row) => row.source ?? row.tensor;
    const all = rows.flatMap((row) => [row, ...(row.parts ?? [])]);
    const columns = [
      { title: "Bytes", value: (row) => row.size, show: bytes },
      {
        title: "Share",
        value: (row) => row.size,
        show: (it) => meter(it, total, percent(it, total)),
      },
      placeColumn("Line", view, page, bySite),
      colours.size > 1 && {
        title: "Category",
        kind: "word",
        value: (row) => row.category,
        show: category,
      },
      { title: "Blocks", kind: "number", isMinor: true, value: (row) => row.blocks, show: count },
      all.some(what) &&
        textColumn(
          "Tensor and source",
          (row) => [row.tensor, row.source].filter(Boolean).join("  ·  ") || null,
        ),
    ].filter(Boolean);
    const unknown = all.some((row) => row.label === "unknown site") && page.data.unknown_site;
    const none = el("p.note", time < view.folded_until ? FOLDED : "Nothing was allocated.");
    fill(
      body,
      unknown && el("p.note", prose(`Some blocks are at an unknown site: ${unknown}.`)),
      rows.length
        ? table("Alive at the chosen moment", columns, rows, { sorted: "Bytes", first: 5 })
        : none,
    );
  };
  update();
  return { node: card("moment", title, tools, body), update };
}

export function sitesCard(view, page) {
  if (!view.sites.length) return null;
  const figure = (title, key, index, isMinor = false) => {
    return { title, isMinor, value: (row) => row[key][index], show: index ? count : bytes };
  };
  const columns = [
    figure("At the peak", "at_peak", 0),
    figure("At the end", "live", 0),
    figure("Allocated", "allocated", 0, true),
    figure("Allocations", "allocated", 1, true),
    placeColumn("Site", view, page),
    ...(view.sites.some((site) => site.source) ? [textColumn("Source", (row) => row.source)] : []),
  ];
  const omitted =
    view.omitted_sites > 0 && `${counted(view.omitted_sites, "smaller site")} left out`;
  const rows = view.sites.map((site) => ({ ...site, site: site.label }));
  return card(
    "sites",
    "Sites",
    el("span.note", omitted),
    table("Sites", columns, rows, { sorted: "At the peak" }),
  );
}
