// A framework pool's segments at one moment: which tensors keep their free bytes from being released.

import { siteColour } from "./bands.js";
import { card, el, facts, fill, swatch, withTips } from "./dom.js";
import { bytes, capital, counted, percent, shortPlace } from "./format.js";

/** Shown at first. */
const [FEWEST_SEGMENTS, MOST_SEGMENTS] = [6, 16];
const KINDS = { large: "", small: "small blocks", graph: "CUDA graph" };

/** The reserved bytes in parts that add up to them. */
function reservedBar(pool) {
  const parts = [
    ["in tensors", pool.allocated_bytes, "used"],
    ["free, pinned by a tensor in its segment", pool.fragment_bytes, "pinned"],
    ["free, and pinned by no tensor", pool.cache_bytes, "cache"],
    ["held for CUDA graphs", pool.graph_pool_bytes, "held"],
  ].filter(([, size]) => size > 0);
  const part = ([, size, kind]) =>
    el(`span.${kind}`, { style: { flexGrow: size / pool.reserved_bytes } });
  const key = ([words, size, kind]) =>
    el(
      "span.key",
      el(`span.swatch.box.${kind}`),
      el("span", el("strong", bytes(size)), ` ${words}`),
    );
  return [el("div.split", parts.map(part)), el("div.legend", parts.map(key))];
}

export function poolCard([framework, pool], number, view, page) {
  const request = pool.failed_request_bytes;
  const widest = Math.max(request ?? 0, ...pool.segments.map((segment) => segment.bytes));
  const share = (size, whole) => `${(100 * size) / whole}%`;
  const tips = new Map();
  const siteOf = (block) => pool.sites[block.site] ?? null;

  function tensor(block, segment) {
    const site = siteOf(block);
    const color = `var(--${siteColour(view, site)})`;
    const style = {
      left: share(block.offset, segment.bytes),
      width: share(block.bytes, segment.bytes),
      color,
    };
    const onclick = () => site !== null && page.chooseSite(page.site === site ? null : site);
    const node = el("span.tensor", { style, onclick });
    const pinned = segment.kind !== "graph" && segment.bytes - segment.used_bytes;
    tips.set(node, { site, block, pinned });
    return node;
  }

  function segmentRow(segment) {
    const free = segment.bytes - segment.used_bytes;
    const state = segment.kind === "graph" ? "held" : segment.used_bytes ? "pinned" : "cache";
    const tensors = segment.blocks.map((block) => tensor(block, segment));
    const bar = el(
      `div.segment.${state}`,
      { style: { width: share(segment.bytes, widest) } },
      tensors,
    );
    const words = [free ? `${bytes(free)} free` : "full", KINDS[segment.kind]].filter(Boolean);
    return [
      el("span.size", bytes(segment.bytes)),
      el("div", bar),
      el("span.note", words.join(", ")),
    ];
  }

  const requestRow = request && [
    el("span.size.critical", bytes(request)),
    el("div", el("div.segment.request", { style: { width: share(request, widest) } })),
    el("span.critical", "the failed request"),
  ];
  const map = withTips(el("div.segments"), (target) => {
    const { site, block, pinned } = tips.get(target) ?? {};
    if (!block) return null;
    const details = facts([
      [counted(block.tensors, "tensor"), bytes(block.bytes)],
      ["shape", block.shape],
      ["free in its segment", pinned > 0 && bytes(pinned)],
    ]);
    return [el("strong", site ?? "several sites"), details];
  });
  const update = () => {
    for (const [node, { site }] of tips)
      node.classList.toggle("lit", Boolean(page.highlight?.sites.includes(site)));
  };
  const showUpTo = (end) => {
    tips.clear();
    fill(map, requestRow || null, pool.segments.slice(0, end).map(segmentRow));
    more.hidden = end >= pool.segments.length;
    update();
  };
  const omitted = pool.omitted_segments ? ` (${pool.omitted_segments} more are left out)` : "";
  const words = `Show all ${counted(pool.segments.length, "segment")}${omitted}`;
  const more = el(
    "button.more",
    { type: "button", onclick: () => showUpTo(pool.segments.length) },
    words,
  );
  const isPinned = (it) => it.used_bytes > 0 && it.used_bytes < it.bytes;
  const first = Math.min(
    MOST_SEGMENTS,
    Math.max(FEWEST_SEGMENTS, pool.segments.filter(isPinned).length),
  );
  showUpTo(first);

  const pinners = pool.segments.slice(0, first).flatMap((it) => it.blocks.map(siteOf));
  const named = [...new Set(pinners)].filter((site) => siteColour(view, site) !== "rest");
  const keys = named.map((site) =>
    el("span.key", swatch(siteColour(view, site)), el("span", { title: site }, shortPlace(site))),
  );
  const others = pinners.some((site) => !named.includes(site));
  const legend = el("div.legend", keys, others && el("span.key", swatch("rest"), "other sites"));
  const title = [
    `${capital(framework)}'s pool at ${request === null ? "its peak" : "the failure"}: ${bytes(pool.reserved_bytes)} reserved`,
    el(
      "small",
      `${percent(pool.fragment_bytes, pool.reserved_bytes)} pinned, largest free block ${bytes(pool.largest_free_block_bytes)}`,
    ),
  ];
  const heading = el("h4", "Segments, those with the most pinned bytes first");
  const node = card(
    `pool${number || ""}`,
    title,
    null,
    reservedBar(pool),
    heading,
    legend,
    map,
    more,
  );
  node.classList.add("pool");
  return { node, update };
}
