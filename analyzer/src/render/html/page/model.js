// Unpacks the page's data into views: one for each device, or kind of host memory, of a process.

import { capital, processName } from "./format.js";

/** How many of the rising `values` are at most `limit`. */
export function countUpTo(values, limit) {
  let [low, high] = [0, values.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (values[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** A level that holds `totals[i]` from `times[i]` on. */
export function unpackSeries(packed) {
  if (!packed) return null;
  let t = 0;
  const times = Float64Array.from(packed.waits, (wait) => {
    t += wait;
    return t;
  });
  return { ...packed, times, highest: packed.totals.reduce((a, b) => Math.max(a, b), 0) };
}

/** The report's own small timeline, which is all that a merged report has. */
function coarseSeries({ start_ns, interval_ns }, totals) {
  if (!totals.length) return null;
  const waits = totals.map((_, index) => (index ? interval_ns : start_ns));
  const changes = totals.map((total, index) => [0, total - (totals[index - 1] ?? 0), 0]);
  return unpackSeries({ waits, totals, changes, thinned_to: interval_ns });
}

const isOf = (process) => (other) => other.host === process.host && other.pid === process.pid;

function drawnView(drawn_process, view, flame) {
  const names = ["in_use", "reserved", "driver", "card", "busy"];
  const series = Object.fromEntries(names.map((name) => [name, unpackSeries(view[name])]));
  const tracks = drawn_process.activity.tracks.filter((it) =>
    [null, view.device].includes(it.device),
  );
  const activity = { ...drawn_process.activity, tracks };
  const host_busy = unpackSeries(drawn_process.host_busy);
  const { steps, phases, findings, folded_until } = drawn_process;
  const ofProcess = { host_busy, steps, phases, findings, folded_until, activity };
  return { ...view, ...series, ...ofProcess, flame, isDrawn: true };
}

export function coarseView(row) {
  const { timeline } = row;
  return {
    memory: "device",
    device: row.device,
    peak_bytes: row.peak_in_use_bytes,
    in_use: coarseSeries(timeline, timeline.in_use_bytes),
    driver: coarseSeries(timeline, timeline.driver_bytes),
    holders: [{ line: null, site: null, category: null }],
    sites: [],
    steps: [],
    phases: [],
    findings: [],
    pools: [],
    layers: [],
    folded_until: null,
    failures: [],
    flame: [],
    activity: { tracks: [] },
    isDrawn: false,
  };
}

/** Each is `{process, row, memory, device, label, open()}`, so that only one is unpacked. */
export function listViews({ report, charts, flames, own_kernels }) {
  const rowsOfProcesses = new Map();
  for (const row of report.devices) {
    const key = `${row.pid} ${row.host}`;
    rowsOfProcesses.set(key, [...(rowsOfProcesses.get(key) ?? []), row]);
  }
  const entries = report.processes.flatMap((process) => {
    const rows = rowsOfProcesses.get(`${process.pid} ${process.host}`) ?? [];
    const index = charts.findIndex((it) => isOf(process)(it) && it.start_us === process.start_us);
    if (index < 0) {
      const entry = (row) => ({ process, row, memory: "device", device: row.device });
      return rows.splice(0).map((row) => ({ ...entry(row), unpack: () => coarseView(row) }));
    }
    return charts[index].views.map((view, number) => {
      const { memory, device, peak_bytes } = view;
      const row = rows.find((it) => it.device === device && it.peak_in_use_bytes === peak_bytes);
      const unpack = () => drawnView(charts[index], view, flames[index][number]);
      return { process, row, memory, device, unpack, kernels: own_kernels[index] };
    });
  });
  for (const entry of entries) {
    const { process, row, memory, device } = entry;
    const place = device === null ? `${memory} memory` : `device ${device}`;
    entry.label = capital(
      report.processes.length > 1 ? `${processName(process)}, ${place}` : place,
    );
    entry.open = () => {
      const [start, end] = [process.from_ns, Math.max(process.until_ns, process.from_ns + 1)];
      return { ...entry.unpack(), process, row, start, end, label: entry.label };
    };
  }
  return entries;
}

/** Whether a process has a finding, alone or with other ranks. */
export function isIn(finding, process) {
  return isOf(process)(finding) || finding.ranks.includes(process.rank);
}

/** A view's own side of the report's finding at `index`, if the page has that. */
export function ownFinding(data, index, view) {
  const finding = data.report.findings[index];
  const twins = view.findings.filter((it) => it.key === data.finding_words[index].key);
  const isShared = finding.ranks.length > 1;
  const device = isShared ? view.device : finding.device;
  const own = twins.find((it) => it.device === device) ?? twins.find(() => isShared);
  return isIn(finding, view.process) ? own : undefined;
}

/** Whether a finding is about this view, or about every view of its process. */
export function concerns(finding, { process, memory, device }) {
  const isShared = finding.ranks.length > 1 && finding.ranks.includes(process.rank);
  if (!isShared && !isOf(process)(finding)) return false;
  if (finding.device === null) return (finding.subject.memory ?? memory) === memory;
  return finding.device === device || (isShared && device !== null);
}

/** The step that holds a moment, or the steps if the run is very long: `[first, last]`. */
export function stepsAt({ steps }, t) {
  const next = steps.findIndex(([, start]) => start > t);
  return next > 0 ? [steps[next - 1][0], steps[next][0] - 1] : null;
}

export function stepWords(steps) {
  if (!steps) return null;
  return steps[0] === steps[1] ? `step ${steps[0]}` : `steps ${steps[0]} to ${steps[1]}`;
}

export function phaseAt({ phases }, t) {
  return phases.findLast(([start]) => start <= t)?.[1] ?? null;
}

/** Such as "step 7, training". */
export function whenWords(view, t) {
  return [stepWords(stepsAt(view, t)), phaseAt(view, t)].filter(Boolean).join(", ");
}

/** `[holder, bytes, blocks]` for each that holds something at one moment of the series. */
export function heldAt({ in_use, holders }, moment) {
  const held = holders.map((_, holder) => [holder, 0, 0]);
  for (const changes of in_use?.changes.slice(0, moment + 1) ?? []) {
    for (let at = 0; at < changes.length; at += 3) {
      held[changes[at]][1] += changes[at + 1];
      held[changes[at]][2] += changes[at + 2];
    }
  }
  return held.filter(([, , blocks]) => blocks > 0);
}

/** The frames of a stack, innermost first. */
export function stackFrames(tree, node) {
  const frames = [];
  for (let at = node; at !== null; at = tree.nodes[at][1])
    frames.push(tree.frames[tree.nodes[at][0]]);
  return frames;
}
