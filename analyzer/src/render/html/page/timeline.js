// The timeline's card: lays its rows out on one canvas, with their key and the tools.

import { recalled, recalledOf, remember } from "./address.js";
import { stackBands } from "./bands.js";
import { action, card, choice, el, fill, swatch } from "./dom.js";
import { bytes, clock, duration, shortPlace } from "./format.js";
import { listenToTimeline } from "./gestures.js";
import { memoryRow, TALL_WINDOW, totalLines } from "./memory-chart.js";
import { Painter } from "./painter.js";
import { Scale } from "./scale.js";
import { activityRows, blockRow, phaseRow, stepRow, timeRow } from "./tracks.js";

/** For the rows' labels, on a wide card and on a narrow one. */
const [GUTTER, NARROW_GUTTER] = [124, 62];
const HELP = "Click for what was alive. Drag the chart to zoom, and the axis to pan.";
const KEYS = "Keys: ← → move, + − zoom, Shift ← → pan, P peak, F failure, 0 all.";

/** Start-up or a pause takes so much of the run that the rest would be a sliver. */
function isMostlyIdle({ in_use, start, end, isDrawn }) {
  if (!isDrawn || !in_use) return false;
  const times = [start, ...in_use.times, end];
  const waits = times.slice(1).map((t, index) => t - times[index]);
  const idle = waits.filter((wait) => wait > (end - start) / 20).reduce((a, b) => a + b, 0);
  return times.length > 40 && idle > (end - start) / 2;
}

export class Timeline {
  /** `page` has the chosen `highlight`, `moment` and `grouping`, and methods to choose them. */
  constructor(view, page) {
    Object.assign(this, { view, page, lines: totalLines(view), activity: activityRows(view) });
    this.activity = this.activity.filter(Boolean);
    this.scale = new Scale(view.start, view.end);
    this.recall();
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": `Memory over time, with a peak of ${bytes(view.peak_bytes)}. ${KEYS}`,
    });
    this.marker = el("div.marker");
    this.brush = el("div.brush", { hidden: "" });
    this.legend = el("div.legend");
    this.range = el("span.range");
    const plot = el("div.plot", this.canvas, this.marker, this.brush);
    const foot = el("footer", el("span", { title: KEYS }, HELP), this.range);
    this.node = card("timeline", "Timeline", this.tools(), this.legend, plot, foot);
    listenToTimeline(this);
    this.restack();
    new ResizeObserver(() => plot.clientWidth !== this.width && this.draw()).observe(plot);
  }

  recall() {
    const { view, scale } = this;
    const axes = isMostlyIdle(view) ? ["event", "time"] : ["time", "event"];
    this.axis = view.isDrawn && view.in_use ? recalledOf("axis", axes) : "time";
    if (this.axis === "event") scale.space(view.in_use.times);
    const [from, until] = (recalled("zoom") ?? "").split("-").map(Number);
    if (Math.max(from, view.start) < Math.min(until, view.end)) scale.show(from, until);
    this.hasTracks = recalledOf(
      "tracks",
      innerHeight < TALL_WINDOW ? [false, true] : [true, false],
    );
    this.hidden = new Set(recalled("hide")?.split("\n"));
    for (const line of this.lines)
      line.isShown = recalledOf(line.label, [line.isShown, !line.isShown]);
  }

  tools() {
    const { view, scale, page } = this;
    const spaceBy = (axis) => {
      remember("axis", axis);
      this.move(() => scale.space(axis === "event" ? view.in_use.times : null));
    };
    const onchange = ({ target }) => {
      this.hasTracks = target.checked;
      remember("tracks", target.checked);
      this.restack();
    };
    const checked = this.hasTracks ? "" : null;
    const stackings = Object.entries({ site: "By site", category: "By category" });
    const axes = Object.entries({ time: "Time", event: "Skip idle" });
    return [
      view.groupings.category.colours.size > 1 &&
        choice("Stack", stackings, page.grouping, (grouping) => page.chooseGrouping(grouping)),
      view.isDrawn && view.in_use && choice("Horizontal axis", axes, this.axis, spaceBy),
      this.activity.length > 0 &&
        el("label", el("input", { type: "checkbox", checked, onchange }), "Tracks"),
      el(
        "div.choice",
        action("‹", "Pan left", () => this.pan(-0.25)),
        action("›", "Pan right", () => this.pan(0.25)),
        action("−", "Zoom out", () => this.zoom(0.5)),
        action("+", "Zoom in", () => this.zoom(2)),
        action("All", "Show the whole run", () => this.showAll()),
      ),
    ];
  }

  restack() {
    const { view, lines } = this;
    const { grouping, highlight } = this.page;
    const bands = stackBands(view, grouping, this.hidden);
    const lanes = [timeRow(), stepRow(view), phaseRow(view), blockRow(view, highlight)];
    const tracks = this.hasTracks ? this.activity : [];
    this.rows = [memoryRow(view, bands, lines, highlight), ...lanes, ...tracks].filter(Boolean);
    this.drawLegend(bands);
    this.draw();
  }

  drawLegend(bands) {
    const { page, hidden } = this;
    const key = (label, { colour, shape, isShown }, toggle) => {
      const onclick = () => {
        toggle();
        this.restack();
      };
      const attributes = {
        type: "button",
        "aria-pressed": isShown,
        title: `Show or hide ${label}`,
        onclick,
      };
      return el("button.key", attributes, swatch(colour, shape), el("span", shortPlace(label)));
    };
    const bandKey = (band) =>
      key(band.label, band, () => {
        if (!hidden.delete(band.label)) hidden.add(band.label);
        remember("hide", [...hidden].join("\n") || null);
      });
    const lineKey = (line) =>
      key(
        line.label === "capacity" ? `capacity ${bytes(line.series.highest)}` : line.label,
        line,
        () => {
          line.isShown = !line.isShown;
          remember(line.label, line.isShown);
        },
      );
    const clear = {
      type: "button",
      title: "Clear the highlight",
      onclick: () => page.chooseSite(null),
    };
    const lit =
      page.highlight &&
      el("button.key.lit", clear, swatch("accent"), el("span", `${page.highlight.label} ×`));
    const focused =
      this.legend.contains(document.activeElement) && document.activeElement.textContent;
    const isWhole = bands.every((band) => band.isShown);
    fill(this.legend, lit, bands.map(bandKey), isWhole && this.lines.map(lineKey));
    [...this.legend.children].find((it) => it.textContent === focused)?.focus();
  }

  draw() {
    const { canvas, scale, rows, view } = this;
    this.width = canvas.parentElement.clientWidth;
    const gutter = this.width < 600 ? NARROW_GUTTER : GUTTER;
    if (this.width <= gutter) return;
    Object.assign(scale, { left: gutter, width: this.width - gutter });
    const height = rows.reduce((sum, row) => sum + row.height, 0);
    const painter = new Painter(canvas, this.width, height);
    let top = 0;
    for (const row of rows) {
      row.top = top;
      const style = { align: "right", room: gutter - 10 };
      if (row.label)
        painter.text(row.label, gutter - 10, top + Math.min(row.height, 30) / 2 - 1, style);
      row.draw(painter, scale, top);
      top += row.height;
    }
    const ends = [scale.from, scale.until].map((t) => clock(t, (scale.until - scale.from) / 100));
    const span = view.in_use?.thinned_to;
    const isCoarse = span > (2 * (scale.until - scale.from)) / scale.width;
    const kept = view.isDrawn ? "highest, lowest and last moment" : "highest moment";
    const detail = isCoarse ? `, with the ${kept} of each ${duration(span)}` : "";
    const spacing = scale.isWarped ? ", spaced by allocation" : "";
    this.range.textContent = `${scale.isWhole ? "The whole run" : ends.join(" to ")}${spacing}${detail}`;
    const { time } = this.page.moment;
    this.marker.hidden = !view.isDrawn || time < scale.from || time > scale.until;
    this.marker.style.left = `${Math.min(Math.floor(scale.x(time)), this.width - 1)}px`;
  }

  move(change) {
    change();
    const { isWhole, from, until } = this.scale;
    remember("zoom", isWhole ? null : `${Math.floor(from)}-${Math.ceil(until)}`);
    this.draw();
  }

  showAll() {
    this.move(() => this.scale.show(this.view.start, this.view.end));
  }

  pan(share) {
    this.move(() => this.scale.pan(share));
  }

  /** About the chosen moment, if that is in sight. */
  zoom(factor) {
    const { scale } = this;
    const { time } = this.page.moment;
    const isInSight = time >= scale.from && time <= scale.until;
    this.move(() => scale.zoom(factor, isInSight ? time : scale.t(scale.left + scale.width / 2)));
  }
}
