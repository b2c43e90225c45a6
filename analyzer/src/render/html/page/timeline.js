// The timeline's card: lays its rows out on one canvas, and takes the pointer and the keyboard.

import { siteColour, stackBands } from "./bands.js";
import { action, card, choice, el, fill, showTip, swatch } from "./dom.js";
import { bytes, clock, duration } from "./format.js";
import { memoryRow, totalLines } from "./memory-chart.js";
import { countUpTo } from "./model.js";
import { Painter } from "./painter.js";
import { Scale } from "./scale.js";
import { activityRows, blockRow, stepRow, timeRow } from "./tracks.js";

/** For the rows' labels. */
const GUTTER = 124;
/** A shorter drag is a click. */
const DRAG = 5;
const HELP =
  "Click to see what was alive. Drag, or Ctrl and scroll, to zoom. " +
  "Keys: ← → move, + − zoom, Shift ← → pan, P peak, 0 all.";

/** Start-up or a pause takes so much of the run that the rest would be a sliver. */
function isMostlyIdle({ in_use, start, end, isDrawn }) {
  if (!isDrawn || !in_use) return false;
  const times = [start, ...in_use.times, end];
  const waits = times.slice(1).map((t, index) => t - times[index]);
  const idle = waits.filter((wait) => wait > (end - start) / 20).reduce((a, b) => a + b, 0);
  return times.length > 40 && idle > (end - start) / 2;
}

export class Timeline {
  /** `page` has the chosen `site`, `moment` and `grouping`, and methods to choose them. */
  constructor(view, page) {
    Object.assign(this, { view, page, lines: totalLines(view) });
    this.scale = new Scale(view.start, view.end);
    this.axis = isMostlyIdle(view) ? "event" : "time";
    if (this.axis === "event") this.scale.space(view.in_use.times);
    this.activity = activityRows(view);
    this.canvas = el("canvas", {
      tabindex: 0,
      role: "img",
      "aria-label": `Memory over time, with a peak of ${bytes(view.peak_bytes)}. ${HELP}`,
    });
    this.marker = el("div.marker");
    this.brush = el("div.brush", { hidden: "" });
    this.legend = el("div.legend");
    this.range = el("span.range");
    const plot = el("div.plot", this.canvas, this.marker, this.brush);
    const foot = el("footer", el("span", HELP), this.range);
    this.node = card("timeline", "Timeline", this.tools(), this.legend, plot, foot);
    this.listen();
    this.restack();
    new ResizeObserver(() => plot.clientWidth !== this.width && this.draw()).observe(plot);
  }

  tools() {
    const { view, scale } = this;
    const stackBy = (grouping) => this.page.chooseGrouping(grouping);
    const spaceBy = (axis) =>
      this.move(() => scale.space(axis === "event" ? view.in_use.times : null));
    const stackings = Object.entries({ site: "By site", category: "By category" });
    const axes = Object.entries({ time: "Time", event: "Skip idle" });
    return [
      view.groupings.category.colours.size > 1 && choice("Stack", stackings, "site", stackBy),
      view.isDrawn && view.in_use && choice("Horizontal axis", axes, this.axis, spaceBy),
      el(
        "div.choice",
        action("−", "Zoom out", () => this.zoom(0.5)),
        action("+", "Zoom in", () => this.zoom(2)),
        action("All", "Show the whole run", () => this.showAll()),
      ),
    ];
  }

  restack() {
    const { view, page, lines } = this;
    const bands = stackBands(view, page.grouping, page.site);
    const site = view.sites.find((it) => it.label === page.site);
    const colour = bands[0]?.isChosen ? bands[0].colour : siteColour(view, page.site);
    const rows = [
      memoryRow(view, bands, lines),
      timeRow(),
      stepRow(view),
      blockRow(view, site, colour),
    ];
    this.rows = [...rows, ...this.activity].filter(Boolean);
    this.drawLegend(bands);
    this.draw();
  }

  drawLegend(bands) {
    const { page } = this;
    const bandKey = ({ label, colour, site, isChosen }) => {
      const content = [swatch(colour), el("span", { title: label }, label)];
      if (site === null) return el("span.key", content);
      const onclick = () => page.chooseSite(isChosen ? null : site);
      return el(
        "button.key",
        { type: "button", "aria-pressed": Boolean(isChosen), onclick },
        content,
      );
    };
    const lineKey = (line) => {
      const onclick = () => {
        line.isShown = !line.isShown;
        this.restack();
      };
      const label =
        line.label === "capacity" ? `capacity ${bytes(line.series.highest)}` : line.label;
      const attributes = { type: "button", "aria-pressed": line.isShown, onclick };
      return el("button.key.total", attributes, swatch(line.colour, line.shape), el("span", label));
    };
    const focused =
      this.legend.contains(document.activeElement) && document.activeElement.textContent;
    fill(this.legend, bands.map(bandKey), this.lines.map(lineKey));
    [...this.legend.children].find((key) => key.textContent === focused)?.focus();
  }

  draw() {
    const { canvas, scale, rows, view } = this;
    this.width = canvas.parentElement.clientWidth;
    if (this.width <= GUTTER) return;
    Object.assign(scale, { left: GUTTER, width: this.width - GUTTER });
    const height = rows.reduce((sum, row) => sum + row.height, 0);
    const painter = new Painter(canvas, this.width, height);
    let top = 0;
    for (const row of rows) {
      row.top = top;
      const style = { align: "right", room: GUTTER - 10 };
      if (row.label)
        painter.text(row.label, GUTTER - 10, top + Math.min(row.height, 30) / 2 - 1, style);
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
    this.placeMarker();
  }

  placeMarker() {
    const { scale, marker, page } = this;
    marker.hidden = !this.view.isDrawn || page.time < scale.from || page.time > scale.until;
    marker.style.left = `${Math.min(Math.floor(scale.x(page.time)), this.width - 1)}px`;
  }

  move(change) {
    change();
    this.draw();
  }

  showAll() {
    this.move(() => this.scale.show(this.view.start, this.view.end));
  }

  /** About the chosen moment, if that is in sight. */
  zoom(factor) {
    const { scale, page } = this;
    const isInSight = page.time >= scale.from && page.time <= scale.until;
    const middle = scale.t(scale.left + scale.width / 2);
    this.move(() => scale.zoom(factor, isInSight ? page.time : middle));
  }

  /** Chooses the moment that is drawn at a column of pixels. */
  chooseAt(x) {
    const { scale, view, page } = this;
    if (!view.in_use || !view.isDrawn) return;
    const [from, until] = [scale.t(Math.floor(x)), scale.t(Math.floor(x) + 1)];
    const moment = Scale.highest(view.in_use, from, until);
    const t = view.in_use.times[moment];
    // Between the moments of a thinned timeline, other things happened.
    page.chooseMoment(moment, view.in_use.thinned_to && moment >= 0 ? t : Math.max(from, t ?? 0));
  }

  /** To the next moment that is at least a few pixels away. */
  nudge(direction) {
    const { scale, view, page } = this;
    if (!view.in_use || !view.isDrawn) return;
    const near = countUpTo(view.in_use.times, scale.t(scale.x(page.time) + 4 * direction)) - 1;
    const next = direction > 0 ? Math.max(near, page.moment + 1) : Math.min(near, page.moment - 1);
    page.chooseMoment(Math.max(0, Math.min(view.in_use.times.length - 1, next)));
  }

  onKey(event) {
    const { scale, view, page } = this;
    const step = (direction) => () =>
      event.shiftKey ? this.move(() => scale.pan(direction / 4)) : this.nudge(direction);
    const act = {
      ArrowLeft: step(-1),
      ArrowRight: step(1),
      "+": () => this.zoom(2),
      "=": () => this.zoom(2),
      "-": () => this.zoom(0.5),
      0: () => this.showAll(),
      p: () => page.chooseMoment(view.peakMoment),
      P: () => page.chooseMoment(view.peakMoment),
      Escape: () => page.chooseSite(null),
    }[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act();
  }

  onWheel(event) {
    const { scale } = this;
    if (event.ctrlKey || event.metaKey) {
      const factor = Math.exp(-Math.max(-60, Math.min(60, event.deltaY)) / 100);
      this.move(() => scale.zoom(factor, scale.t(Math.max(GUTTER, event.offsetX))));
    } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
      this.move(() => scale.pan(event.deltaX / scale.width));
    } else return;
    event.preventDefault();
  }

  tipAt({ offsetX, offsetY }) {
    const row = this.rows.find((it) => offsetY >= it.top && offsetY < it.top + it.height);
    const [from, until] = [0, 1].map((edge) => this.scale.t(Math.floor(offsetX) + edge));
    return offsetX >= GUTTER && row?.tip?.(from, until, offsetY - row.top);
  }

  listen() {
    const { canvas, brush, scale } = this;
    const xOf = (event) => Math.max(GUTTER, Math.min(this.width, event.offsetX));
    let anchor = null;
    const endDrag = () => {
      anchor = null;
      brush.hidden = true;
    };
    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0) return;
      anchor = xOf(event);
      canvas.setPointerCapture(event.pointerId);
    });
    canvas.addEventListener("pointermove", (event) => {
      showTip(anchor === null && this.tipAt(event), event.clientX, event.clientY);
      if (anchor === null) return;
      const width = Math.abs(xOf(event) - anchor);
      brush.hidden = width < DRAG;
      Object.assign(brush.style, {
        left: `${Math.min(anchor, xOf(event))}px`,
        width: `${width}px`,
      });
    });
    canvas.addEventListener("pointerup", (event) => {
      if (anchor === null) return;
      const [left, right] = [anchor, xOf(event)].sort((a, b) => a - b);
      endDrag();
      if (right - left < DRAG) this.chooseAt(Math.min(right, this.width - 1));
      else this.move(() => scale.show(scale.t(left), scale.t(right)));
    });
    canvas.addEventListener("pointercancel", endDrag);
    canvas.addEventListener("pointerleave", () => showTip(null));
    canvas.addEventListener("dblclick", () => this.showAll());
    canvas.addEventListener("keydown", (event) => this.onKey(event));
    canvas.addEventListener("wheel", (event) => this.onWheel(event), { passive: false });
  }
}
