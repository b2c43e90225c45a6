// The parts of the page that are about the whole run.

import { card, el, partsBar, prose } from "./dom.js";
import { bytes, capital, count, counted, duration, percent, processName } from "./format.js";
import { isIn, phaseAt } from "./model.js";
import { peakMoment } from "./moments.js";
import { meter, table } from "./table.js";

/** `onTheme` is called when the colours have changed. */
export function masthead(title, subtitle, tools, onTheme) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const setDark = (isDark) => {
    document.documentElement.dataset.theme = isDark ? "dark" : "light";
    button.textContent = isDark ? "Light" : "Dark";
    onTheme();
  };
  const onclick = () => setDark(document.documentElement.dataset.theme !== "dark");
  const button = el("button.action", { type: "button", title: "Switch the colours", onclick });
  system.addEventListener("change", () => setDark(system.matches));
  setDark(system.matches);
  const names = el("div.names", el("h1", { title }, title), el("p.note", subtitle));
  return el("header.masthead", el("span.brand", "memtrace"), names, el("div.tools", tools, button));
}

/** `exact` is the figure in full, where `value` rounds it. */
export function tile(id, label, value, note, { exact = null, tone = "plain" } = {}) {
  const figure = el(
    `data.${tone}`,
    { value: exact, title: exact === null ? null : counted(exact, "byte") },
    value,
  );
  return el("div.tile", { id }, el("span.note", label), figure, el("span.note", note));
}

function verdictTile({ summary, findings, processes }, view) {
  const tally = (severity, noun) => {
    const number = findings.filter((finding) => finding.severity === severity).length;
    return number > 0 && counted(number, noun);
  };
  const trouble = [tally("critical", "critical finding"), tally("warning", "warning")].filter(
    Boolean,
  );
  const tone = findings.find((finding) => finding.severity !== "info")?.severity;
  const own = view && findings.some((it) => it.severity !== "info" && isIn(it, view.process));
  if (trouble.length && view && !own) trouble.push(`none on ${processName(view.process)}`);
  const label = processes.length > 1 ? "Grade of the whole run" : "Grade";
  if (summary.grade) {
    const words = trouble.join(", ") || (summary.score === 100 ? "no warnings" : "");
    const value = [summary.grade, el("small", `${summary.score} of 100`)];
    return tile("verdict", label, value, words, {
      tone: tone ?? (summary.score === 100 ? "good" : "warning"),
    });
  }
  const isSound =
    (summary.complete || summary.running) &&
    processes.every((process) => process.state !== "unfinished" && process.whole);
  const unseen = processes.some((it) => it.mostly_opaque) ? "Opaque pool" : "Too little seen";
  const state = summary.complete ? unseen : isSound ? "Running" : "Incomplete";
  const why = trouble.join(", ") || (state === "Running" ? "" : "see Not measured");
  return tile("verdict", "No grade", state, why, { tone: isSound ? "warning" : "critical" });
}

export function tiles(report, view) {
  if (!view) return [verdictTile(report)];
  const { row, process } = view;
  const sized = (id, label, size, note) => tile(id, label, bytes(size), note, { exact: size });
  const { time } = peakMoment(view);
  const moment = row?.peak_step ? `in step ${count(row.peak_step)}` : `at ${duration(time)}`;
  const when = [moment, phaseAt(view, time)].filter(Boolean).join(", ");
  const capacity = row?.capacity_bytes;
  const ofCard = capacity ? `${percent(row.peak_bytes, capacity)} of ${bytes(capacity)}` : "";
  const growth = row?.growth_bytes ?? null;
  const steps = process.steps === null ? "no steps found" : counted(process.steps, "step");
  const work =
    process.launches === null ? "" : `, ${counted(process.launches, "launch", "launches")}`;
  return [
    verdictTile(report, view),
    sized("peak", "Peak in use", view.peak_bytes, when),
    row && sized("driver", "Peak from the driver", row.peak_bytes, ofCard),
    row && growth === null && tile("growth", "Kept across steps", "–", "not measured"),
    growth !== null && sized("growth", "Kept across steps", growth, "in all, over the run"),
    tile("length", "Run", duration(process.until_ns - process.from_ns), steps + work),
  ];
}

/** The report's own split of the peak, in the chart's colours. */
export function categoriesCard(view, words) {
  const { colours } = view.groupings.category;
  const all = view.row?.categories ?? [];
  const part = ({ category, bytes: size }, index) => {
    const spare = view.isDrawn ? "rest" : `c${index % 7}`;
    return [words[category], size, colours.get(words[category]) ?? spare];
  };
  const tells = all.some(({ category }) => !["other", "outside", "rounding"].includes(category));
  const parts = all.filter((it) => it.bytes >= view.peak_bytes / 100).map(part);
  return tells && card("categories", "The peak by category", null, partsBar(parts, bytes));
}

export function runSubtitle({ processes, devices }) {
  const hosts = [...new Set(processes.map((process) => process.host))].filter(Boolean);
  const cards = [...new Set(devices.map((device) => device.name))].filter(Boolean);
  const start = processes[0]?.start_us;
  const when = new Date(start / 1000).toLocaleString("en-GB", {
    dateStyle: "medium",
    timeStyle: "short",
  });
  return [
    cards.slice(0, 2).join(", "),
    processes.length > 1 && counted(processes.length, "process", "processes"),
    hosts.length > 1 ? counted(hosts.length, "host") : hosts[0],
    start > 0 && when,
  ]
    .filter(Boolean)
    .join(" · ");
}

export function devicesCard(entries, onChoose) {
  const rows = entries.filter((entry) => entry.row);
  if (rows.length < 2) return null;
  const highest = rows.reduce((most, { row }) => Math.max(most, row.peak_in_use_bytes), 0);
  const link = (label, entry) =>
    el("button.site", { type: "button", onclick: () => onChoose(entry) }, label);
  const size = (title, key) => ({ title, value: ({ row }) => row[key], show: bytes });
  const columns = [
    { title: "Device", kind: "name", value: (entry) => entry.label, show: link },
    { ...size("Peak in use", "peak_in_use_bytes"), show: (it) => meter(it, highest, bytes(it)) },
    { ...size("Peak from the driver", "peak_bytes"), isMinor: true },
    { ...size("From the driver at the end", "live_bytes"), isMinor: true },
    size("Kept across steps", "growth_bytes"),
    {
      title: "Busy",
      isMinor: true,
      value: ({ row }) => row.utilisation,
      show: (share) => percent(share, 1),
    },
    {
      title: "Process",
      kind: "text",
      value: ({ process }) =>
        `${process.state}, ${processName({ ...process, rank: null })} on ${process.host}`,
    },
  ];
  return card(
    "devices",
    "Devices",
    null,
    table("Devices", columns, rows, { sorted: "Peak in use" }),
  );
}

/** Those of the entry's process, where the page has them. */
export function kernelsCard({ report, kernel_names, omitted_kernels }, entry) {
  const all = report.kernels.map((kernel, index) => ({ ...kernel, label: kernel_names[index] }));
  const own = entry?.kernels?.map(([at, launches, gpu_time_ns]) => ({
    ...all[at],
    launches,
    gpu_time_ns,
  }));
  const rows = own ?? all;
  const whose = own ? processName(entry.process) : "all processes";
  if (!rows.length) return null;
  const isTimed = rows.some((row) => row.gpu_time_ns !== null);
  const columns = [
    { title: "Launches", value: (row) => row.launches, show: count },
    isTimed && { title: "Device time", value: (row) => row.gpu_time_ns, show: duration },
    { title: "Kernel", kind: "name", value: (row) => row.label || "unnamed" },
    { title: "Full name", kind: "text", value: (row) => row.name, show: (it) => el("code", it) },
  ].filter(Boolean);
  const omitted = omitted_kernels > 0 && `${count(omitted_kernels)} more are in the JSON report`;
  const kernels = table("Kernels", columns, rows, { sorted: isTimed ? "Device time" : "Launches" });
  return card(
    "kernels",
    report.processes.length > 1 ? `Kernels of ${whose}` : "Kernels",
    el("span.note", omitted),
    kernels,
  );
}

export function gapsCard(gaps) {
  const item = ({ what, why }) => [el("dt", prose(capital(what))), el("dd", prose(why))];
  return gaps.length > 0 && card("gaps", "Not measured", null, el("dl.gaps", gaps.map(item)));
}
