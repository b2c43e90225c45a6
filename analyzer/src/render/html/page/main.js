// Builds the page from its data, and keeps what the reader has chosen.

import { recalled, recalledOf, remember } from "./address.js";
import { aliveCard, sitesCard } from "./alive.js";
import { groupings, siteHighlight } from "./bands.js";
import { diffPage } from "./diff.js";
import { el, fill } from "./dom.js";
import { findingsCard } from "./findings.js";
import { bytes, commandOf } from "./format.js";
import { concerns, listViews, ownFinding, unpackSeries } from "./model.js";
import { failureMoments, momentOf } from "./moments.js";
import {
  categoriesCard,
  devicesCard,
  gapsCard,
  kernelsCard,
  masthead,
  runSubtitle,
  tiles,
} from "./overview.js";
import { poolCard } from "./pool.js";
import { Timeline } from "./timeline.js";
import { flameCard, layersCard } from "./trees.js";

const COARSE_NOTE =
  "This device has only a summary here. For its sites over time, flame graph and pool, " +
  "make the page from its log, with --rank.";

class ReportPage {
  constructor(data) {
    const { report } = data;
    const finding = recalledOf("finding", [0, ...report.findings.map((_, at) => at + 1)]) - 1;
    Object.assign(this, { data, entries: listViews(data), pools: [] });
    Object.assign(this, { site: recalled("site"), finding: finding < 0 ? null : finding });
    this.findings = findingsCard(data, (index) => this.chooseFinding(index));
    const slot = (name) => [name, el(`div.${name}`)];
    const slots = Object.fromEntries(["tiles", "categories", "beside", "below"].map(slot));
    this.slots = slots;
    this.picker = this.entries.length > 1 && this.makePicker();
    const openRow = (entry) => {
      this.chooseEntry(entry);
      this.picker.focus();
    };
    const main = el(
      "main",
      slots.tiles,
      el("div.columns", el("div.answers", slots.categories, this.findings.node), slots.beside),
      devicesCard(this.entries, openRow),
      slots.below,
      gapsCard(report.not_measured),
    );
    const first =
      this.entries[recalledOf("view", [-1, ...this.entries.keys()])] ?? this.firstEntry();
    const title = commandOf(first?.process ?? report.processes[0] ?? {}) || "Report";
    const head = masthead(title, runSubtitle(report), this.picker, () => this.timeline?.draw());
    document.body.append(head, main);
    if (first) this.open(first);
    else this.showNoDevice();
  }

  showNoDevice() {
    fill(this.slots.tiles, tiles(this.data.report, null));
    fill(this.slots.below, kernelsCard(this.data, null));
    this.findings.update(null, this.finding);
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
    const onchange = ({ target }) => this.chooseEntry(this.entries[target.selectedIndex]);
    return el("select", { "aria-label": "Rank and device", onchange }, this.entries.map(option));
  }

  open(entry) {
    const { data, slots } = this;
    const view = entry.open();
    const warnings = data.report.findings.filter(
      (it) => it.severity !== "info" && concerns(it, view),
    );
    view.groupings = groupings(
      view,
      warnings.flatMap((finding) => finding.site?.label ?? []),
    );
    const hasCategories = view.groupings.category.colours.size > 1;
    const grouping = hasCategories ? recalledOf("by", ["site", "category"]) : "site";
    Object.assign(this, { entry, view, grouping, moment: momentOf(view, recalled("at")) });
    this.highlight = this.findHighlight();
    if (this.picker) this.picker.selectedIndex = this.entries.indexOf(entry);
    this.timeline = new Timeline(view, this);
    this.alive = aliveCard(view, this);
    const pools = view.pools.filter(([, pool]) => pool.segments.length);
    this.pools = pools.map((pool, number) => poolCard(pool, number, view, this));
    fill(slots.tiles, tiles(data.report, view));
    fill(slots.categories, categoriesCard(view, data.category_words));
    fill(
      slots.beside,
      this.timeline.node,
      this.alive.node,
      !view.isDrawn && el("p.note", COARSE_NOTE),
    );
    const drawings = [
      [layersCard(view), flameCard(view, data.tree)],
      this.pools.map((it) => it.node),
    ];
    // After a failure, the pool's layout is the first thing to ask about.
    if (pools.some(([, pool]) => pool.failed_request_bytes)) drawings.reverse();
    fill(slots.below, drawings, sitesCard(view, this), kernelsCard(data, entry));
    this.findings.update(view, this.finding);
    this.timeline.draw();
  }

  findHighlight() {
    const { data, view, finding, site } = this;
    if (finding === null) return siteHighlight(view, site);
    const own =
      concerns(data.report.findings[finding], view) && ownFinding(data, finding, view)?.highlight;
    return own
      ? { ...own, label: `the blocks of finding ${finding + 1}`, series: unpackSeries(own.series) }
      : null;
  }

  chooseEntry(entry) {
    remember("view", this.entries.indexOf(entry));
    this.open(entry);
  }

  chooseSite(site, { reveal = false, finding = null } = {}) {
    Object.assign(this, { site, finding });
    remember("site", site);
    remember("finding", finding === null ? null : finding + 1);
    this.findings.update(this.view ?? null, finding);
    if (!this.view) return;
    this.highlight = this.findHighlight();
    this.timeline.restack();
    for (const pool of this.pools) pool.update();
    if (reveal) this.timeline.node.scrollIntoView({ block: "nearest" });
  }

  chooseGrouping(grouping) {
    this.grouping = grouping;
    remember("by", grouping);
    this.timeline.restack();
    this.alive.update();
  }

  chooseMoment(moment) {
    if (!moment || !this.view.isDrawn) return;
    this.moment = moment;
    remember("at", moment.key);
    this.timeline.move(() => this.timeline.scale.reveal(moment.time));
    this.alive.update();
  }

  chooseFinding(index) {
    const finding = this.data.report.findings[index];
    const home = finding && this.entries.find((entry) => concerns(finding, entry));
    if (home && !concerns(finding, this.entry)) this.chooseEntry(home);
    this.chooseSite(null, { finding: index });
    if (finding?.kind === "out_of_memory" && this.view)
      this.chooseMoment(failureMoments(this.view).find((it) => it.site === finding.site?.label));
  }
}

const pageData = JSON.parse(document.getElementById("data").textContent);
if (pageData.diff) document.body.append(...diffPage(pageData.diff));
else new ReportPage(pageData);
