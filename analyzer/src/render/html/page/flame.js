// Draws a tree of bytes as a flame graph: each box under its parent, as wide as its share.

import { el, facts, fill, withTips } from "./dom.js";
import { bytes, percent } from "./format.js";

const FLAME_ROW = 22;
/** A narrower share of the graph is not drawn until it is zoomed into. */
const NARROWEST_SHARE = 0.001;

/** `frame` is `{label, origin}`, and may have a `function` and a `path` for its tooltip. */
export function branchOf(frame, parent) {
  return { frame, parent, depth: parent ? parent.depth + 1 : 0, size: 0, children: new Map() };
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

/** `show(root, caption)` draws a tree, and `light(test)` marks the branches that pass it. */
export function flameGraph() {
  const state = { boxes: [], isLit: null };
  const graph = el("div.flame", { role: "group", "aria-label": "Arrow keys move, Enter zooms" });
  const boxOf = (target) => state.boxes.find((box) => box.node === target.closest("button"));

  function light(isLit = state.isLit) {
    state.isLit = isLit;
    for (const { branch, node } of state.boxes)
      node.classList.toggle("match", Boolean(isLit?.(branch)));
    graph.classList.toggle("searched", isLit !== null);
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
    light();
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
    return [el("strong", frame.label), names, facts([[state.caption, share]])];
  });

  const show = (root, caption) => {
    Object.assign(state, { root, caption });
    zoomTo(root);
  };
  return { node: el("div.flame-window", graph), show, light };
}
