// Builds the page from its data, and keeps what the reader has chosen.

import { groupings } from "./bands.js";
import { diffPage } from "./diff.js";
import { el, fill } from "./dom.js";
import { findingsCard } from "./findings.js";
import { flameCard } from "./flame.js";
import { bytes, commandOf } from "./format.js";
import { concerns, countUpTo, listViews } from "./model.js";
import { momentCard, sitesCard } from "./moment.js";
import { devicesCard, gapsCard, kernelsCard, masthead, runSubtitle, tiles } from "./overview.js";
import { poolCard } from "./pool.js";
import { Timeline } from "./timeline.js";

const COARSE_NOTE =
  "This device has only a summary here. For its sites over time, flame graph and pool, " +
  "make the page from its log, with --rank.";

class ReportPage {
  constructor(data) {
    const { report } = data;
    Object.assign(this, { data, site: null, entries: listViews(data) });
    this.findings = findingsCard(data, (finding) => this.chooseFinding(finding));
    this.slots = { tiles: el("div.tiles"), beside: el("div.beside"), below: el("div.below") };
    this.picker = this.entries.length > 1 && this.makePicker();
    const openRow = (entry) => {
      this.open(entry);
      this.picker.focus();
    };
    const main = el(
      "main",
      this.slots.tiles,
      el("div.columns", this.findings.node, this.slots.beside),
      devicesCard(this.entries, openRow),
      this.slots.below,
      kernelsCard(data),
      gapsCard(report.not_measured),
    );
    const first = this.firstEntry();
    const title = commandOf(first?.process ?? report.processes[0] ?? {}) || "Report";
    const head = masthead(title, runSubtitle(report), this.picker, () => this.timeline?.draw());
    document.body.append(head, main);
    if (first) this.open(first);
    else fill(this.slots.tiles, tiles(report, null));
  }

  /** That of the most urgent finding, or else the fullest device. */
  firstEntry() {
    const worst = this.data.report.findings.find((finding) => finding.severity !== "info");
    const peak = (entry) => entry.row?.peak_in_use_bytes ?? -1;
    const fullest = [...this.entries].sort((a, b) => peak(b) - peak(a));
    return fullest.find((entry) => worst && concerns(worst, entry)) ?? fullest[0];
  }

  makePicker() {
    const option = ({ label, row }) =>
      el("option", label, row && `: ${bytes(row.peak_in_use_bytes)}`);
    const onchange = ({ target }) => this.open(this.entries[target.selectedIndex]);
    return el("select", { "aria-label": "Rank and device", onchange }, this.entries.map(option));
  }

  open(entry) {
    const { report, tree } = this.data;
    const view = entry.open();
    const warnings = report.findings.filter((it) => it.severity !== "info" && concerns(it, view));
    const warned = warnings.flatMap((finding) => finding.site?.label ?? []);
    view.groupings = groupings(view, warned);
    view.peakMoment = view.in_use?.totals.indexOf(view.in_use.highest) ?? -1;
    view.peakTime = view.row?.peak_ns ?? view.in_use?.times[view.peakMoment] ?? view.start;
    Object.assign(this, {
      entry,
      view,
      grouping: "site",
      moment: view.peakMoment,
      time: view.peakTime,
    });
    this.site = this.known(this.site);
    if (this.picker) this.picker.selectedIndex = this.entries.indexOf(entry);
    this.timeline = new Timeline(view, this);
    this.alive = momentCard(view, this);
    this.pool = poolCard(view, this);
    fill(this.slots.tiles, tiles(report, view));
    fill(
      this.slots.beside,
      this.timeline.node,
      this.alive.node,
      !view.isDrawn && el("p.note", COARSE_NOTE),
    );
    const drawings = [flameCard(view, tree), this.pool?.node];
    // After a failure, the pool's layout is the first thing to ask about.
    if (view.pool?.failed_request_bytes) drawings.reverse();
    fill(this.slots.below, drawings, sitesCard(view, this));
    this.timeline.draw();
  }

  known(label) {
    return this.view.sites.some((site) => site.label === label) ? label : null;
  }

  chooseSite(label, { reveal = false, finding = null } = {}) {
    this.findings.update(finding);
    if (!this.view) return;
    this.site = this.known(label);
    this.timeline.restack();
    this.pool?.update();
    if (reveal) this.timeline.node.scrollIntoView({ block: "nearest" });
  }

  chooseGrouping(grouping) {
    this.grouping = grouping;
    this.timeline.restack();
    this.alive.update();
  }

  chooseMoment(moment, time = this.view.in_use?.times[moment] ?? this.view.start) {
    if (!this.view.isDrawn) return;
    Object.assign(this, { moment, time });
    this.timeline.move(() => this.timeline.scale.reveal(time));
    this.alive.update();
  }

  chooseFinding(finding) {
    const home = finding && this.entries.find((entry) => concerns(finding, entry));
    if (home && !concerns(finding, this.entry)) this.open(home);
    this.chooseSite(finding?.site?.label ?? null, { finding });
    const { failures, in_use } = this.view ?? {};
    const failure =
      finding?.kind === "out_of_memory" && failures?.find((it) => it.site === finding.site?.label);
    if (failure && in_use) this.chooseMoment(countUpTo(in_use.times, failure.t) - 1, failure.t);
  }
}

const pageData = JSON.parse(document.getElementById("data").textContent);
if (pageData.diff) document.body.append(...diffPage(pageData.diff));
else new ReportPage(pageData);
