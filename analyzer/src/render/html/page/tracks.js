// The timeline's rows under the memory. A row is `{label, height, draw, tip}`: `draw` gets a
// painter, the scale and the row's top, and `tip` the times under the pointer and its height there.
// A row with `stretchAt(t)` is zoomed to by a click.

import { el, facts } from "./dom.js";
import { bytes, capital, clock, count, counted, duration } from "./format.js";
import { countUpTo, stepsAt, stepWords } from "./model.js";
import { roundStep } from "./scale.js";

const TRACK = 18;

/** `[left, width]` of a stretch, at least a pixel wide, or `null` if it is out of sight. */
function extent(scale, from, until) {
  if (until < scale.from || from > scale.until) return null;
  const left = scale.x(Math.max(from, scale.from));
  return [left, Math.max(1, scale.x(Math.min(until, scale.until)) - left)];
}

export function timeRow() {
  return {
    height: 24,
    draw(painter, scale, top) {
      for (const { t, precision } of scale.ticks(110)) {
        const [x, words] = [Math.round(scale.x(t)), clock(t, precision)];
        const rightmost = scale.left + scale.width - painter.measure(words) / 2;
        painter.box("border", x, top - 5, 1, 5);
        painter.text(words, Math.min(x, rightmost), top + 8, { align: "center" });
      }
    },
  };
}

export function stepRow(view) {
  const { steps } = view;
  if (steps.length < 2) return null;
  return {
    label: "Steps",
    height: TRACK + 4,
    draw(painter, scale, top) {
      const inSight = steps.filter(([, t]) => t >= scale.from && t <= scale.until).length;
      const room = painter.measure(String(steps.at(-1)[0])) + 10;
      const group = roundStep(Math.max(1, (inSight * room * 1.3) / scale.width));
      // Groups begin at round numbers.
      const offset = steps[1][0] - steps[0][0] === 1 ? steps[0][0] % group : 0;
      for (let index = -offset; index < steps.length - 1; index += group) {
        const [first, next] = [steps[Math.max(0, index)], steps[index + group] ?? steps.at(-1)];
        const place = extent(scale, first[1], next[1]);
        if (!place) continue;
        painter.box("track", place[0], top, Math.max(1, place[1] - 1), TRACK - 2);
        const label = String(first[0]);
        if (painter.measure(label) + 5 < place[1]) painter.text(label, place[0] + 3, top + 8.5);
      }
    },
    stretchAt(t) {
      const next = steps.findIndex(([, start]) => start > t);
      return next > 0 ? [steps[next - 1][1], steps[next][1]] : null;
    },
    tip(from) {
      return stretchTip(stepWords(stepsAt(view, from)), this.stretchAt(from));
    },
  };
}

function stretchTip(name, stretch) {
  const details = stretch && facts([["took", duration(stretch[1] - stretch[0])]]);
  return stretch && [el("strong", capital(name)), details, el("span.note", "Click to zoom to it")];
}

const PHASE_COLOURS = { "set-up": "track", training: "package", evaluation: "user" };

export function phaseRow(view) {
  const all = view.phases.map(([start, name], index) => {
    return { name, stretch: [start, view.phases[index + 1]?.[0] ?? view.end] };
  });
  const at = (t) => all.findLast(({ stretch }) => stretch[0] <= t);
  if (!all.length) return null;
  return {
    label: "Phases",
    height: TRACK + 2,
    draw(painter, scale, top) {
      for (const { name, stretch } of all) {
        const place = extent(scale, ...stretch);
        if (!place) continue;
        painter.box(PHASE_COLOURS[name] ?? "scope", place[0], top, place[1], TRACK - 2);
        painter.text(name, place[0] + 4, top + 8.5, { colour: "on-track", room: place[1] - 6 });
      }
    },
    stretchAt: (t) => at(t)?.stretch,
    tip: (from) => stretchTip(at(from)?.name, at(from)?.stretch),
  };
}

/** The highlighted blocks from birth to death, solid between their first and last use. */
export function blockRow(view, highlight) {
  const ends = [];
  const lives = (highlight?.lives ?? []).map(([[size, born, first, last, died], shape]) => {
    const free = ends.findIndex((end) => end <= born);
    const level = free < 0 ? ends.length : free;
    ends[level] = died ?? Number.POSITIVE_INFINITY;
    return { size, shape, born, first, last, died, level, end: died ?? view.end };
  });
  if (!lives.length) return null;
  const pitch = Math.min(14, 48 / ends.length);
  const height = Math.max(TRACK, Math.ceil(pitch * ends.length) + 6);
  return {
    label: lives.length < highlight.blocks ? `Its top ${count(lives.length)} blocks` : "Its blocks",
    height,
    draw(painter, scale, top) {
      for (const { born, first, last, end, level } of lives) {
        const [y, thick] = [top + level * pitch, pitch > 2.5 ? pitch - 1 : pitch];
        const [life, use] = [
          extent(scale, born, end),
          first !== null && extent(scale, first, last),
        ];
        if (life) painter.box("accent", life[0], y, life[1], thick, 0.3);
        if (use) painter.box("accent", use[0], y, Math.max(2, use[1]), thick);
      }
    },
    tip(from, until, y) {
      const isThere = (life) =>
        Math.abs((life.level + 0.5) * pitch - y) <= Math.max(0.5, pitch / 2);
      const life = lives.find((it) => isThere(it) && it.born <= until && it.end >= from);
      if (!life) return null;
      const when = (t, otherwise) => (t === null ? otherwise : clock(t, until - from));
      const details = facts([
        ["shape", life.shape],
        ["allocated", when(life.born)],
        ["first used", when(life.first, "no use seen")],
        ["last used", when(life.last, null)],
        ["freed", when(life.died, "never")],
      ]);
      return [el("strong", `A block of ${bytes(life.size)}`), details];
    },
  };
}

function unpackSpans({ spans: numbers }, subjects) {
  const spans = [];
  for (let at = 0, start = 0; at < numbers.length; at += 5) {
    const [wait, length, members, size, subject] = numbers.slice(at, at + 5);
    start += wait;
    spans.push({ start, end: start + length, members, size, subject: subjects[subject] });
  }
  return spans;
}

/** The longest span within two pixels of the pointer. */
function spanAt(spans, from, until) {
  const slack = 2 * (until - from);
  const near = spans.filter((span) => span.start <= until + slack && span.end >= from - slack);
  const isUnder = (span) => span.start <= until && span.end >= from;
  const length = (span) => span.end - span.start;
  return near.sort((a, b) => isUnder(b) - isUnder(a) || length(b) - length(a))[0];
}

function spanTip(span, track, texts) {
  if (!span) return null;
  const { name, full_name, caller, shape, occupancy } = span.subject;
  const isScope = track.kind === "scope";
  const time = isScope ? "took" : track.timed ? "on the device" : "in the call";
  const isOne = span.members === 1;
  const details = facts([
    [isOne ? time : `the longest of ${count(span.members)} in`, duration(span.end - span.start)],
    [isScope ? "highest in use" : isOne ? "size" : "in all", span.size > 0 && bytes(span.size)],
    ["grid", shape?.[0].join(" × ")],
    ["block", shape?.[1].join(" × ")],
    ["dynamic shared memory", shape?.[2] > 0 && bytes(shape[2])],
    ["occupancy", occupancy && `${occupancy[0]}%, limited by ${occupancy[1]}`],
    ["from", texts[caller]],
  ]);
  const fullName = full_name !== name && texts[full_name];
  return [el("strong", texts[name]), fullName && el("code.full", fullName), details];
}

function spanRow(track, spans, texts) {
  return {
    label: track.label,
    height: TRACK,
    draw(painter, scale, top) {
      let reached = 0;
      for (const { start, end, members, subject } of spans) {
        const place = extent(scale, start, end);
        if (!place || place[0] + place[1] < reached + 0.5) continue;
        const [left, width] = place;
        reached = left + width;
        painter.box(track.kind, left, top, width > 3 ? width - 1 : width, TRACK - 3);
        if (width < 30) continue;
        const words =
          members > 1
            ? counted(members, track.kind === "scope" ? "scope" : "call")
            : texts[subject.name];
        painter.text(words, left + 4, top + 8, { colour: "on-track", room: width - 8 });
      }
    },
    tip: (from, until) => spanTip(spanAt(spans, from, until), track, texts),
  };
}

function occupancyRow(tracks, texts) {
  const timed = tracks.filter(({ track }) => track.kind === "kernel" && track.timed);
  const all = (timed.length ? timed : tracks).flatMap(({ spans }) => spans);
  const spans = all.filter((span) => span.subject.occupancy);
  if (!spans.length) return null;
  return {
    label: "Occupancy",
    height: 30,
    draw(painter, scale, top) {
      painter.box("track", scale.left, top + 1, scale.width, 26, 0.5);
      for (const { start, end, subject } of spans) {
        const place = extent(scale, start, end);
        const y = top + 25 - 0.24 * subject.occupancy[0];
        if (place) painter.box("kernel", place[0], y, Math.max(2, place[1]), 2);
      }
    },
    tip: (from, until) => spanTip(spanAt(spans, from, until), { timed: timed.length > 0 }, texts),
  };
}

function busyRow(label, series) {
  if (!series) return null;
  return {
    label,
    height: 30,
    draw(painter, scale, top) {
      const y = (moment) => top + 27 - 0.26 * Math.min(100, series.totals[moment] ?? 0);
      painter.box("track", scale.left, top + 1, scale.width, 26, 0.5);
      painter.area("kernel", scale.left, Array.from(scale.columns(series), y), top + 27);
    },
    tip(_, until) {
      const value = series.totals[countUpTo(series.times, until) - 1];
      return value === undefined ? null : el("strong", `${label}: ${value}%`);
    },
  };
}

export function activityRows(view) {
  const { subjects, texts } = view.activity;
  // Where the device's own times follow, the track before them has only the calls.
  const tracks = view.activity.tracks.map((track, index, all) => {
    const label = all[index + 1]?.timed && !track.timed ? `${track.label}: calls` : track.label;
    return { track: { ...track, label }, spans: unpackSpans(track, subjects) };
  });
  return [
    ...tracks.map(({ track, spans }) => spanRow(track, spans, texts)),
    occupancyRow(tracks, texts),
    busyRow("GPU busy", view.busy),
    busyRow("Host busy", view.host_busy),
  ];
}
