// The two flame graphs: bytes by stack, and the peak by layer.

import { recalledOf, remember } from "./address.js";
import { card, choice, el } from "./dom.js";
import { branchOf, flameGraph } from "./flame.js";
import { bytes, percent } from "./format.js";
import { stackFrames } from "./model.js";

const MEASURES = ["Peak", "Leaks", "Live at the end", "Allocated"];

/** By the name that its box shows. */
function frameMatches({ label }, query) {
  return label.toLowerCase().includes(query);
}

/** A branch `hidesMatch` if a library frame that is left out under it matches the query. */
function growStacks(leaves, tree, { measure, withLibraries, query }) {
  const root = branchOf({ label: "all", origin: "root" }, null);
  const matched = { shown: 0, hidden: 0 };
  for (const { stack, site, maker, bytes: sizes } of leaves.filter((it) => it.bytes[measure])) {
    const all = stackFrames(tree, stack).reverse();
    const isShown = (frame) => withLibraries || frame.origin !== "library";
    if (!all.some(isShown)) all.push({ label: site, origin: "library", isMade: true });
    else if (maker && !withLibraries) all.push({ label: maker, origin: "library", isMade: true });
    let [branch, where] = [root, null];
    root.size += sizes[measure];
    for (const frame of all) {
      const matches = query !== "" && frameMatches(frame, query);
      if (!frame.isMade && !isShown(frame)) {
        branch.hidesMatch ||= matches;
        where ??= matches ? "hidden" : null;
        continue;
      }
      const key = `${frame.label} ${frame.path}`;
      if (!branch.children.has(key)) branch.children.set(key, branchOf(frame, branch));
      branch = branch.children.get(key);
      branch.size += sizes[measure];
      if (matches) where = "shown";
    }
    if (where) matched[where] += sizes[measure];
  }
  return { root, matched };
}

export function flameCard(view, tree) {
  const measures = [...MEASURES.entries()].filter(([at]) => view.flame.some((it) => it.bytes[at]));
  if (!measures.length) return null;
  const state = {
    measure: recalledOf(
      "flame",
      measures.map(([at]) => at),
    ),
    withLibraries: recalledOf("libraries", [false, true]),
    query: "",
  };
  const [graph, found] = [flameGraph(), el("span.note", { "aria-live": "polite" })];

  function regrow(changes) {
    const { query, measure } = Object.assign(state, changes);
    const { root, matched } = growStacks(view.flame, tree, state);
    graph.show(root, MEASURES[measure]);
    graph.light(
      query ? (it) => it.hidesMatch || (it.parent && frameMatches(it.frame, query)) : null,
    );
    const size = matched.shown + matched.hidden;
    const hidden = matched.hidden
      ? `, ${bytes(matched.hidden)} of it in hidden library frames`
      : "";
    found.textContent =
      query && (size ? `${bytes(size)} (${percent(size, root.size)})${hidden}` : "No match");
  }

  const oninput = ({ target }) => regrow({ query: target.value.trim().toLowerCase() });
  const onchange = ({ target }) => {
    remember("libraries", target.checked);
    regrow({ withLibraries: target.checked });
  };
  const onMeasure = (measure) => {
    remember("flame", measure);
    regrow({ measure });
  };
  const checked = state.withLibraries ? "" : null;
  const tools = [
    found,
    el("input", {
      type: "search",
      placeholder: "Search frames",
      "aria-label": "Search frames",
      oninput,
    }),
    el("label", el("input", { type: "checkbox", checked, onchange }), "Library frames"),
    choice("Bytes", measures, state.measure, onMeasure),
  ];
  regrow({});
  return card("flame", "Flame graph", tools, graph.node);
}

export function layersCard({ layers, peak_bytes }) {
  if (!layers.length) return null;
  const root = branchOf({ label: "all layers", origin: "root" }, null);
  const parents = [root];
  for (const [index, { depth, name, class: kind, bytes: size }] of layers.entries()) {
    const parent = parents[depth];
    const path = [parent.frame.path, name].filter(Boolean).join(".");
    const frame = { label: name, function: kind, path, origin: "package" };
    parents[depth + 1] = Object.assign(branchOf(frame, parent), { size });
    parent.children.set(index, parents[depth + 1]);
    if (depth === 0) root.size += size;
  }
  const graph = flameGraph();
  graph.show(root, "At the peak");
  const rest = peak_bytes > root.size && `${bytes(peak_bytes - root.size)} is in no layer`;
  return card("layers", "The peak by layer", el("span.note", rest), graph.node);
}
