// What the pointer and the keyboard do in the timeline.

import { showTip } from "./dom.js";
import { countUpTo } from "./model.js";
import { failureMoments, momentAt, peakMoment } from "./moments.js";
import { Scale } from "./scale.js";

/** A shorter drag is a click. */
const DRAG = 5;
/** A click within so many pixels of a failure or of the peak chooses that. */
const SNAP = 5;
const DOUBLE_CLICK_MS = 500;

/** The moment that is drawn at a column of pixels. */
function momentUnder({ view, scale }, x) {
  const distance = ({ time }) => Math.abs(scale.x(time) - x);
  const near = (marks) =>
    marks.filter((it) => distance(it) <= SNAP).sort((a, b) => distance(a) - distance(b))[0];
  const marked = near(failureMoments(view)) ?? near([peakMoment(view)]);
  if (marked || !view.in_use) return marked;
  const [from, until] = [scale.t(Math.floor(x)), scale.t(Math.floor(x) + 1)];
  const index = Scale.highest(view.in_use, from, until);
  const t = view.in_use.times[index];
  // Between the moments of a thinned timeline, other things happened.
  return momentAt(view, index, view.in_use.thinned_to && index >= 0 ? t : Math.max(from, t ?? 0));
}

/** The next moment that is at least a few pixels away. */
function momentBeside({ view, scale, page }, direction) {
  if (!view.in_use) return null;
  const { time, index } = page.moment;
  const near = countUpTo(view.in_use.times, scale.t(scale.x(time) + 4 * direction)) - 1;
  const next = direction > 0 ? Math.max(near, index + 1) : Math.min(near, index - 1);
  return momentAt(view, Math.max(0, Math.min(view.in_use.times.length - 1, next)));
}

function onTimelineKey(timeline, event) {
  const { view, page } = timeline;
  const step = (direction) => () =>
    event.shiftKey
      ? timeline.pan(direction / 4)
      : page.chooseMoment(momentBeside(timeline, direction));
  const act = {
    arrowleft: step(-1),
    arrowright: step(1),
    "+": () => timeline.zoom(2),
    "=": () => timeline.zoom(2),
    "-": () => timeline.zoom(0.5),
    0: () => timeline.showAll(),
    p: () => page.chooseMoment(peakMoment(view)),
    f: () => page.chooseMoment(failureMoments(view)[0]),
    escape: () => page.chooseSite(null),
  }[event.key.toLowerCase()];
  if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  act();
}

function onTimelineWheel(timeline, event) {
  const { scale } = timeline;
  if (event.ctrlKey || event.metaKey) {
    const factor = Math.exp(-Math.max(-60, Math.min(60, event.deltaY)) / 100);
    timeline.move(() => scale.zoom(factor, scale.t(Math.max(scale.left, event.offsetX))));
  } else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    timeline.pan(event.deltaX / scale.width);
  } else return;
  event.preventDefault();
}

export function listenToTimeline(timeline) {
  const { canvas, brush, scale, page } = timeline;
  const xOf = (event) => Math.max(scale.left, Math.min(timeline.width, event.offsetX));
  const rowOf = ({ offsetY }) =>
    timeline.rows.find((it) => offsetY >= it.top && offsetY < it.top + it.height);
  const isChart = (row) => row === timeline.rows[0];
  let drag = null;
  /** What was chosen before the first click of a double-click. */
  let before = { at: Number.NEGATIVE_INFINITY };

  const endDrag = () => {
    drag = null;
    brush.hidden = true;
  };
  const hover = (event) => {
    const row = rowOf(event);
    const [from, until] = [0, 1].map((edge) => scale.t(Math.floor(event.offsetX) + edge));
    const tip = event.offsetX >= scale.left && row?.tip?.(from, until, event.offsetY - row.top);
    canvas.style.cursor = isChart(row) ? "" : row?.stretchAt ? "pointer" : "grab";
    showTip(tip, event.clientX, event.clientY);
  };
  const click = (event, x) => {
    if (event.timeStamp - before.at > DOUBLE_CLICK_MS || Math.abs(x - before.x) > DRAG)
      before = { at: event.timeStamp, x, moment: page.moment };
    const stretch = rowOf(event)?.stretchAt?.(scale.t(x));
    if (stretch) timeline.move(() => scale.show(...stretch));
    else page.chooseMoment(momentUnder(timeline, x));
  };

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    drag = {
      from: xOf(event),
      last: event.offsetX,
      pans: event.shiftKey || !isChart(rowOf(event)),
    };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (!drag) return hover(event);
    showTip(null);
    const width = Math.abs(xOf(event) - drag.from);
    drag.hasMoved ||= width >= DRAG;
    if (drag.pans && drag.hasMoved) {
      timeline.pan((drag.last - event.offsetX) / scale.width);
      drag.last = event.offsetX;
    }
    brush.hidden = drag.pans || width < DRAG;
    Object.assign(brush.style, {
      left: `${Math.min(drag.from, xOf(event))}px`,
      width: `${width}px`,
    });
  });
  canvas.addEventListener("pointerup", (event) => {
    if (!drag) return;
    const { from, pans, hasMoved } = drag;
    const [left, right] = [from, xOf(event)].sort((a, b) => a - b);
    endDrag();
    if (!hasMoved) click(event, Math.min(right, timeline.width - 1));
    else if (!pans && right - left >= DRAG)
      timeline.move(() => scale.show(scale.t(left), scale.t(right)));
  });
  canvas.addEventListener("pointercancel", endDrag);
  canvas.addEventListener("pointerleave", () => showTip(null));
  canvas.addEventListener("dblclick", () => {
    page.chooseMoment(before.moment);
    timeline.showAll();
  });
  canvas.addEventListener("keydown", (event) => onTimelineKey(timeline, event));
  canvas.addEventListener("wheel", (event) => onTimelineWheel(timeline, event), { passive: false });
}
