// The ranked findings. Choosing one shows its evidence, and its blocks on the timeline.

import { card, el, fill, prose } from "./dom.js";
import { bytes, count, counted, percent, processName } from "./format.js";
import { isIn, ownFinding, stackFrames } from "./model.js";
import { meter } from "./table.js";

/** A shape as well as a colour. */
const SEVERITY_SIGNS = { critical: "■", warning: "▲", info: "●" };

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

export function fixLine(suggestion, index) {
  return el("p.fix", el("strong", index ? "Or " : "Fix "), prose(suggestion));
}

function details(finding, stacks, tree) {
  const frames = (index) => stackFrames(tree, stacks[index] ?? null);
  const heading = `Evidence, with ${percent(finding.confidence, 1)} confidence`;
  return [
    finding.suggestions.map(fixLine).slice(1),
    finding.evidence.length > 0 && [el("h4", heading), evidenceOf(finding)],
    stackList("Stack", frames(0)),
    finding.related.map(({ role }, index) => stackList(role, frames(index + 1))),
  ];
}

/** Each lever's peak, as a share of the card. */
function forecastRows({ forecasts, metrics }) {
  const row = ({ lever, peak_in_use_bytes: peak, fits }) => [
    el("span", lever),
    meter(peak, metrics.capacity_bytes ?? peak, bytes(peak)),
    el(
      fits === false ? "span.critical" : "span.good",
      fits === null ? "fits that far" : fits ? "fits" : "does not fit",
    ),
  ];
  return forecasts && [el("h4", "Forecasts of the peak"), el("div.forecasts", forecasts.map(row))];
}

function holderLine({ held_by, title }) {
  const [main] = held_by ?? [];
  const isNews = main && !title.includes("held by");
  return isNews && el("p", "Most is held by ", el("code", main.path), ` (${bytes(main.bytes)})`);
}

function findingItem(index, data, onChoose) {
  const { tensor, whereabouts, saving } = data.finding_words[index];
  const whole = { ...data.report.findings[index], saving };
  const [node, more] = [el("li"), el("div.details", { hidden: "" })];
  const title = el("button.title", { type: "button" });
  const head = el("div.summary");
  fill(node, head, more);
  node.addEventListener("click", (event) => {
    const isReading = more.contains(event.target) || !event.target.isConnected;
    const isSelecting = !getSelection().isCollapsed && !title.contains(event.target);
    if (!isReading && !isSelecting) onChoose(more.hidden ? index : null, node);
  });
  const draw = (view, isOpen) => {
    const finding = { ...whole, ...(view && ownFinding(data, index, view)?.words) };
    const isElsewhere = view && !isIn(whole, view.process);
    // With no log of this rank at hand, the figures are those of the worst.
    const isAnothers =
      view && !isElsewhere && whole.pid !== view.process.pid && !ownFinding(data, index, view);
    const notes = [...whereabouts, isAnothers && `the figures of ${processName(whole)}`].filter(
      Boolean,
    );
    const { site } = finding;
    const hadFocus = document.activeElement === title;
    node.className = `finding ${finding.severity}${isOpen ? " chosen" : ""}${isElsewhere ? " elsewhere" : ""}`;
    title.setAttribute("aria-expanded", isOpen);
    fill(
      head,
      el(
        "div.kind",
        severityBadge(finding),
        el("code", finding.kind),
        isElsewhere && el("strong", `not on ${processName(view.process)}`),
        el("span.rank", `#${index + 1}`),
      ),
      el("h3", fill(title, prose(finding.title))),
      site && el("p.place", site.label),
      finding.source && el("pre", finding.source),
      site?.called_from &&
        finding.called_from_source &&
        el(
          "p.note",
          `From your line ${site.called_from.line}: `,
          el("code", finding.called_from_source),
        ),
      tensor && el("p.note", tensor),
      notes.length > 0 && el("p.note", notes.join(" · ")),
      holderLine(finding),
      finding.saving && el("p.saving", finding.saving),
      finding.suggestions.slice(0, 1).map(fixLine),
      forecastRows(finding),
    );
    if (hadFocus) title.focus({ preventScroll: true });
    fill(more, isOpen && details(finding, data.finding_stacks[index], data.tree));
    more.hidden = !isOpen;
  };
  return { node, draw };
}

function allClear({ summary, findings }, view) {
  const warnings = findings.filter((finding) => finding.severity !== "info");
  if (warnings.length) {
    const hasNone = view && !warnings.some((finding) => isIn(finding, view.process));
    return hasNone && el("p.clear", `No warning on ${processName(view.process)}.`);
  }
  if (summary.score === 100) return el("p.clear.good", "No warnings.");
  const isFiltered = summary.score !== null;
  return el(
    "p.clear",
    `No warning ${isFiltered ? "among the findings shown" : "in what was recorded"}.`,
  );
}

/** `update(view, index)` words them for that view, and opens the chosen one. */
export function findingsCard(data, onChoose) {
  const { findings, summary } = data.report;
  const [list, verdict] = [el("ol.findings"), el("div")];
  const items = [];
  let shown = {};
  // Closing a finding above the chosen one would move that.
  const choose = (index, node) => {
    const { top } = node.getBoundingClientRect();
    onChoose(index);
    body.scrollTop += node.getBoundingClientRect().top - top;
    node.querySelector(".kind").scrollIntoView({ block: "nearest" });
  };
  const showUpTo = (end) => {
    while (items.length < Math.min(end, findings.length)) {
      items.push(findingItem(items.length, data, choose));
      items.at(-1).draw(shown.view, false);
      list.append(items.at(-1).node);
    }
    more.hidden = items.length === findings.length;
  };
  const kinds = [...new Set(findings.slice(data.leading).map((finding) => finding.kind))].join(
    ", ",
  );
  const words = `Show ${counted(findings.length - data.leading, "more finding")}: ${kinds}`;
  const more = el(
    "button.more",
    { type: "button", onclick: () => showUpTo(findings.length) },
    words,
  );
  const notes = [
    data.omitted_findings > 0 && `${count(data.omitted_findings)} more are in the JSON report.`,
    summary.suppressed > 0 &&
      `The config file suppressed ${counted(summary.suppressed, "finding")}.`,
  ].map((note) => note && el("p.note", note));
  const together = data.combined_saving && el("p.saving.together", data.combined_saving);
  const body = el("div.scroll", verdict, list, together, more, notes);
  const update = (view, chosen) => {
    showUpTo(chosen >= data.leading && chosen !== null ? findings.length : data.leading);
    fill(verdict, allClear(data.report, view));
    for (const [index, item] of items.entries())
      if (view !== shown.view || [chosen, shown.chosen].includes(index))
        item.draw(view, index === chosen);
    shown = { view, chosen };
  };
  return { node: card("findings", "Findings", null, body), update };
}
