// Who held the memory at the chosen moment, and each site over the whole run.

import { siteColour } from "./bands.js";
import { action, card, el, fill, swatch } from "./dom.js";
import { bytes, clock, count, counted, percent } from "./format.js";
import { heldAt, stepsAt, stepWords } from "./model.js";
import { meter, table } from "./table.js";

const FOLDED = "The log outgrew MEMTRACE_MAX_SIZE, and kept only totals for this stretch.";

function siteColumn(view, page, isColoured = true) {
  const show = (label) => {
    const onclick = () => page.chooseSite(page.site === label ? null : label, { reveal: true });
    const content = [isColoured && swatch(siteColour(view, label)), el("span", label)];
    const isKnown = view.sites.some((site) => site.label === label);
    return isKnown ? el("button.site", { type: "button", onclick }, content) : label;
  };
  return { title: "Site", kind: "name", value: (row) => row.label, show };
}

const SOURCE = {
  title: "Source",
  kind: "text",
  value: (row) => row.source ?? null,
  show: (source) => el("code", source),
};

function holdersAt(view, moment) {
  if (!view.isDrawn) {
    const holder = ({ site, source, bytes: size, blocks }) => ({ ...site, source, size, blocks });
    return view.row.holders.map(holder);
  }
  if (moment < 0) return [];
  if (moment === view.peakMoment && view.peakTime < view.folded_until) {
    const holder = (site) => ({
      ...site,
      size: site.at_peak[0],
      blocks: site.at_peak[1],
      category: null,
    });
    return view.sites.map(holder).filter((site) => site.blocks > 0);
  }
  const other = { label: counted(view.omitted_sites, "smaller site") };
  return heldAt(view, moment).map((held) => ({ ...(view.sites[held.site] ?? other), ...held }));
}

export function momentCard(view, page) {
  const title = el("span", { "aria-live": "polite" });
  const body = el("div");
  const toPeak = action("Go to the peak", "Go to the peak", () =>
    page.chooseMoment(view.peakMoment),
  );
  const node = card("moment", title, toPeak, body);
  const update = () => {
    const { moment, time } = page;
    const isPeak = moment === view.peakMoment;
    const total = isPeak ? view.peak_bytes : (view.in_use?.totals[moment] ?? 0);
    const when = [clock(time, (view.end - view.start) / 1e4), stepWords(stepsAt(view, time))];
    const words = `Alive at ${isPeak ? "the peak" : when.shift()}: ${bytes(total)}`;
    const figure = el("data", { value: total, title: counted(total, "byte") }, words);
    fill(title, figure, el("small", when.filter(Boolean).join(", ")));
    toPeak.hidden = isPeak;
    // The table is the chart's key, so it has the chart's colours.
    const { colours } = view.groupings.category;
    const bySite = page.grouping === "site";
    const category = (word) =>
      el("span.category", !bySite && swatch(colours.get(word) ?? "rest"), word);
    const columns = [
      siteColumn(view, page, bySite),
      colours.size > 1 && {
        title: "Category",
        kind: "word",
        value: (row) => row.category,
        show: category,
      },
      { title: "Blocks", value: (row) => row.blocks, show: count },
      { title: "Bytes", value: (row) => row.size, show: bytes },
      {
        title: "Share",
        value: (row) => row.size,
        show: (it) => meter(it, total, percent(it, total)),
      },
    ].filter(Boolean);
    const rows = holdersAt(view, moment);
    const options = { sorted: columns.length - 2, first: 6 };
    const hasSource = rows.some((row) => row.source);
    const holders = table(
      "Alive at the chosen moment",
      hasSource ? [...columns, SOURCE] : columns,
      rows,
      options,
    );
    fill(
      body,
      rows.length
        ? holders
        : el("p.note", time < view.folded_until ? FOLDED : "Nothing was allocated."),
    );
  };
  update();
  return { node, update };
}

export function sitesCard(view, page) {
  if (!view.sites.length) return null;
  const figure = (title, key, index) => ({
    title,
    value: (row) => row[key][index],
    show: index ? count : bytes,
  });
  const columns = [
    siteColumn(view, page),
    figure("At the peak", "at_peak", 0),
    figure("At the end", "live", 0),
    figure("Allocated", "allocated", 0),
    figure("Allocations", "allocated", 1),
    ...(view.sites.some((site) => site.source) ? [SOURCE] : []),
  ];
  const omitted =
    view.omitted_sites > 0 && `${counted(view.omitted_sites, "smaller site")} left out`;
  return card(
    "sites",
    "Sites",
    el("span.note", omitted),
    table("Sites", columns, view.sites, { sorted: 1 }),
  );
}
