// The ranked findings. Choosing one shows its evidence, and its site on the timeline.

import { card, el, fill, prose } from "./dom.js";
import { count, counted, percent } from "./format.js";
import { stackFrames } from "./model.js";

/** A shape as well as a colour. */
const SEVERITY_SIGNS = { critical: "■", warning: "▲", info: "●" };
/** Info findings that are listed before the fold. */
const SAVERS = 3;

export function severityBadge({ severity }) {
  const sign = el("span", { "aria-hidden": true }, SEVERITY_SIGNS[severity]);
  return el(`span.badge.${severity}`, sign, severity);
}

function stackList(title, frames) {
  if (!frames.length) return null;
  const own = frames.filter((frame) => frame.origin !== "library");
  const item = ({ label, origin, path, function: name }) =>
    el(`li.${origin}`, { title: [name, path].filter(Boolean).join("\n") }, label);
  const list = el("ol.stack", (own.length ? own : frames).map(item));
  const onclick = () => {
    fill(list, frames.map(item));
    more.remove();
  };
  const hidden = own.length && frames.length - own.length;
  const more = el(
    "button.more",
    { type: "button", onclick },
    `Show ${counted(hidden, "library frame")}`,
  );
  return [el("h4", title), list, hidden > 0 && more];
}

/** Lines that start with a space are the rows of a table. */
function evidenceOf({ evidence }) {
  const parts = [];
  for (const line of evidence) {
    if (!line.startsWith(" ")) parts.push(el("p", prose(line)));
    else if (parts.at(-1)?.tagName === "PRE") parts.at(-1).append(el("span", line.trim()));
    else parts.push(el("pre", el("span", line.trim())));
  }
  return parts;
}

function details(finding, stacks, tree) {
  const frames = (index) => stackFrames(tree, stacks[index] ?? null);
  return [
    finding.suggestions.slice(1).map((suggestion) => el("p", prose(suggestion))),
    el("h4", `Evidence, with ${percent(finding.confidence, 1)} confidence`),
    evidenceOf(finding),
    stackList("Stack", frames(0)),
    finding.related.map(({ role }, index) => stackList(role, frames(index + 1))),
  ];
}

function findingItem(finding, index, data, onChoose) {
  const more = el("div.details", { hidden: "" });
  const title = el(
    "button.title",
    { type: "button", "aria-expanded": false },
    prose(finding.title),
  );
  const { tensor, whereabouts, saving } = data.finding_words[index];
  const notes = whereabouts.join(" · ");
  const node = el(
    `li.finding.${finding.severity}`,
    el(
      "div.kind",
      severityBadge(finding),
      el("code", finding.kind),
      el("span.rank", `#${index + 1}`),
    ),
    el("h3", title),
    finding.site && el("p.place", finding.site.label),
    finding.source && el("pre", finding.source),
    tensor && el("p.note", tensor),
    notes && el("p.note", notes),
    saving && el("p.saving", saving),
    finding.suggestions.length > 0 &&
      el("p.fix", el("strong", "Fix "), prose(finding.suggestions[0])),
    more,
  );
  node.addEventListener("click", (event) => {
    const isReading = more.contains(event.target) || !event.target.isConnected;
    const isSelecting = !getSelection().isCollapsed && !title.contains(event.target);
    if (!isReading && !isSelecting) onChoose(more.hidden ? finding : null);
  });
  const setOpen = (isOpen) => {
    if (isOpen) fill(more, details(finding, data.finding_stacks[index], data.tree));
    more.hidden = !isOpen;
    node.classList.toggle("chosen", isOpen);
    title.setAttribute("aria-expanded", isOpen);
  };
  return { finding, node, setOpen };
}

function allClear({ summary }) {
  const isClear = summary.score === 100;
  const words = isClear
    ? "No warnings."
    : summary.complete
      ? "No warning among the findings shown."
      : "No warning in what was recorded.";
  return el(isClear ? "p.clear.good" : "p.clear", words);
}

/** `update(finding)` opens the chosen one and closes the others. */
export function findingsCard(data, onChoose) {
  const { findings, summary } = data.report;
  const urgent = findings.filter((finding) => finding.severity !== "info").length;
  const savers = findings.slice(urgent).filter((finding) => finding.peak_saving_bytes > 0).length;
  const first = urgent + Math.min(savers, SAVERS) || Math.min(findings.length, SAVERS);
  const list = el("ol.findings");
  const items = [];
  const showUpTo = (end) => {
    for (const finding of findings.slice(items.length, end)) {
      items.push(findingItem(finding, items.length, data, onChoose));
      list.append(items.at(-1).node);
    }
    more.hidden = end >= findings.length;
  };
  const kinds = [...new Set(findings.slice(first).map((finding) => finding.kind))].join(", ");
  const words = `Show ${counted(findings.length - first, "more finding")}: ${kinds}`;
  const more = el(
    "button.more",
    { type: "button", onclick: () => showUpTo(findings.length) },
    words,
  );
  showUpTo(first);
  const notes = [
    data.combined_saving,
    data.omitted_findings > 0 && `${count(data.omitted_findings)} more are in the JSON report.`,
    summary.suppressed > 0 &&
      `The config file suppressed ${counted(summary.suppressed, "finding")}.`,
  ].map((note) => note && el("p.note", note));
  const body = el("div.scroll", urgent === 0 && allClear(data.report), list, more, notes);
  const update = (chosen) => {
    for (const { finding, setOpen } of items) setOpen(finding === chosen);
  };
  return { node: card("findings", "Findings", null, body), update };
}
