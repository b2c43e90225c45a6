// The flame graph: callers above, and under each the calls that allocated its bytes.

import { card, choice, el, facts, fill, withTips } from "./dom.js";
import { bytes, percent } from "./format.js";
import { stackFrames } from "./model.js";

const MEASURES = ["Peak", "Leaks", "Live at the end", "Allocated"];
const FLAME_ROW = 22;
/** A narrower share of the graph is not drawn until it is zoomed into. */
const NARROWEST_SHARE = 0.001;

function branchOf(frame, parent) {
  return { frame, parent, depth: parent ? parent.depth + 1 : 0, size: 0, children: new Map() };
}

function growFlame(leaves, tree, measure, withLibraries) {
  const root = branchOf({ label: "all", origin: "root" }, null);
  for (const { stack, site, maker, bytes: sizes } of leaves) {
    if (!sizes[measure]) continue;
    const all = stackFrames(tree, stack).reverse();
    const frames = withLibraries ? all : all.filter((frame) => frame.origin !== "library");
    if (!frames.length) frames.push({ label: site, origin: "library" });
    else if (maker && !withLibraries) frames.push({ label: maker, origin: "library" });
    let branch = root;
    root.size += sizes[measure];
    for (const frame of frames) {
      const key = `${frame.label} ${frame.path}`;
      if (!branch.children.has(key)) branch.children.set(key, branchOf(frame, branch));
      branch = branch.children.get(key);
      branch.size += sizes[measure];
    }
  }
  return root;
}

function matches({ frame, parent }, query) {
  const texts = [frame.label, frame.function, frame.path];
  return Boolean(parent && query) && texts.some((text) => text?.toLowerCase().includes(query));
}

/** A match inside another counts once. */
function matchedBytes(branch, query) {
  if (matches(branch, query)) return branch.size;
  return [...branch.children.values()].reduce((sum, it) => sum + matchedBytes(it, query), 0);
}

/** `{branch, left, width}` for the focus, all above it, and what is wide enough below it. */
function layOutFlame(focus) {
  const boxes = [];
  for (let branch = focus.parent; branch; branch = branch.parent)
    boxes.unshift({ branch, left: 0, width: 1 });
  const place = (branch, left) => {
    const width = branch.size / focus.size;
    if (width < NARROWEST_SHARE) return;
    boxes.push({ branch, left, width });
    let next = left;
    for (const child of [...branch.children.values()].sort((a, b) => b.size - a.size)) {
      place(child, next);
      next += child.size / focus.size;
    }
  };
  place(focus, 0);
  return boxes;
}

function neighbour(boxes, from, key) {
  const { branch } = from;
  const row = boxes.filter((box) => box.branch.depth === branch.depth);
  return {
    ArrowUp: () => boxes.find((box) => box.branch === branch.parent),
    ArrowDown: () => boxes.find((box) => box.branch.parent === branch),
    ArrowLeft: () => row[row.indexOf(from) - 1],
    ArrowRight: () => row[row.indexOf(from) + 1],
  }[key]?.();
}

export function flameCard(view, tree) {
  const measures = [...MEASURES.entries()].filter(([at]) => view.flame.some((it) => it.bytes[at]));
  if (!measures.length) return null;
  const state = { measure: measures[0][0], withLibraries: false, query: "", boxes: [] };
  const graph = el("div.flame", {
    role: "group",
    "aria-label": "Frames; arrow keys move, Enter zooms",
  });
  const found = el("span.note", { "aria-live": "polite" });
  const boxOf = (target) => state.boxes.find((box) => box.node === target.closest("button"));

  function mark() {
    const { root, query, boxes } = state;
    for (const { branch, node } of boxes) node.classList.toggle("match", matches(branch, query));
    graph.classList.toggle("searched", query !== "");
    const size = query && matchedBytes(root, query);
    found.textContent =
      query && (size ? `${bytes(size)} (${percent(size, root.size)})` : "No match");
  }

  function zoomTo(focus) {
    const hadFocus = graph.contains(document.activeElement);
    state.boxes = layOutFlame(focus);
    for (const box of state.boxes) {
      const { frame, size, depth } = box.branch;
      const style = {
        left: `${100 * box.left}%`,
        width: `${100 * box.width}%`,
        top: `${depth * FLAME_ROW}px`,
      };
      const attributes = { type: "button", style, tabindex: box.branch === focus ? 0 : -1 };
      attributes["aria-label"] = `${frame.label}, ${bytes(size)}`;
      const words = box.width > 0.015 && el("span", frame.label, el("small", bytes(size)));
      box.node = el(
        `button.${frame.origin}${depth < focus.depth ? ".above" : ""}`,
        attributes,
        words,
      );
    }
    const depth = state.boxes.reduce((most, box) => Math.max(most, box.branch.depth), 0);
    graph.style.height = `${(depth + 1) * FLAME_ROW}px`;
    fill(
      graph,
      state.boxes.map((box) => box.node),
    );
    if (hadFocus) state.boxes.find((box) => box.branch === focus).node.focus();
    mark();
  }

  function regrow(changes) {
    Object.assign(state, changes);
    state.root = growFlame(view.flame, tree, state.measure, state.withLibraries);
    zoomTo(state.root);
  }

  graph.addEventListener("click", ({ target }) => boxOf(target) && zoomTo(boxOf(target).branch));
  graph.addEventListener("keydown", (event) => {
    if (event.key === "Escape") zoomTo(state.root);
    if (!event.key.startsWith("Arrow")) return;
    event.preventDefault();
    neighbour(state.boxes, boxOf(event.target), event.key)?.node.focus();
  });
  withTips(graph, (target) => {
    const { frame, size } = boxOf(target)?.branch ?? {};
    if (!frame) return null;
    const share = `${bytes(size)}, ${percent(size, state.root.size)} of all`;
    const names = [frame.function, frame.path].map((text) => text && el("code.full", text));
    return [el("strong", frame.label), names, facts([[MEASURES[state.measure], share]])];
  });

  const oninput = ({ target }) => {
    state.query = target.value.trim().toLowerCase();
    mark();
  };
  const onchange = ({ target }) => regrow({ withLibraries: target.checked });
  const tools = [
    found,
    el("input", {
      type: "search",
      placeholder: "Search frames",
      "aria-label": "Search frames",
      oninput,
    }),
    el("label", el("input", { type: "checkbox", onchange }), "Library frames"),
    choice("Bytes", measures, state.measure, (measure) => regrow({ measure })),
  ];
  regrow({});
  return card("flame", "Flame graph", tools, el("div.flame-window", graph));
}
