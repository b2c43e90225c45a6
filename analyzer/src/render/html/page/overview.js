// The parts of the page that are about the whole run.

import { card, el, prose } from "./dom.js";
import { bytes, capital, count, counted, duration, percent, processName } from "./format.js";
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

function verdictTile({ summary, findings, processes }) {
  const tally = (severity, noun) => {
    const number = findings.filter((finding) => finding.severity === severity).length;
    return number > 0 && counted(number, noun);
  };
  const trouble = [tally("critical", "critical finding"), tally("warning", "warning")].filter(
    Boolean,
  );
  const tone = findings.find((finding) => finding.severity !== "info")?.severity;
  if (summary.grade) {
    const words = trouble.join(", ") || (summary.score === 100 ? "no warnings" : "");
    const value = [summary.grade, el("small", `${summary.score} of 100`)];
    return tile("verdict", "Grade", value, words, {
      tone: tone ?? (summary.score === 100 ? "good" : "warning"),
    });
  }
  const isSound =
    (summary.complete || summary.running) &&
    processes.every((process) => process.state !== "unfinished" && process.whole);
  const state = summary.complete ? "No GPU events" : isSound ? "Running" : "Incomplete";
  const why = trouble.join(", ") || (isSound ? "" : "see Not measured");
  return tile("verdict", "No grade", state, why, { tone: isSound ? "warning" : "critical" });
}

export function tiles(report, view) {
  if (!view) return [verdictTile(report)];
  const { row, process } = view;
  const sized = (id, label, size, note) => tile(id, label, bytes(size), note, { exact: size });
  const when = row?.peak_step ? `in step ${count(row.peak_step)}` : `at ${duration(view.peakTime)}`;
  const capacity = row?.capacity_bytes;
  const ofCard = capacity ? `${percent(row.peak_bytes, capacity)} of ${bytes(capacity)}` : "";
  const growth = row?.growth_bytes ?? null;
  const steps = process.steps === null ? "no steps found" : counted(process.steps, "step");
  const work =
    process.launches === null ? "" : `, ${counted(process.launches, "launch", "launches")}`;
  return [
    verdictTile(report),
    sized("peak", "Peak in use", view.peak_bytes, when),
    row && sized("driver", "Peak from the driver", row.peak_bytes, ofCard),
    row && growth === null && tile("growth", "Growth", "–", "not measured"),
    growth !== null && sized("growth", "Growth", growth, "kept from step to step"),
    tile("length", "Run", duration(process.until_ns - process.from_ns), steps + work),
  ];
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
    size("Peak from the driver", "peak_bytes"),
    size("Live at the end", "live_bytes"),
    size("Growth", "growth_bytes"),
    { title: "Busy", value: ({ row }) => row.utilisation, show: (share) => percent(share, 1) },
    {
      title: "Process",
      kind: "text",
      value: ({ process }) =>
        `${process.state}, ${processName({ ...process, rank: null })} on ${process.host}`,
    },
  ];
  return card("devices", "Devices", null, table("Devices", columns, rows, { sorted: 1 }));
}

export function kernelsCard({ report, kernel_names, omitted_kernels }) {
  const rows = report.kernels.map((kernel, index) => ({ ...kernel, label: kernel_names[index] }));
  if (!rows.length) return null;
  const isTimed = rows.some((row) => row.gpu_time_ns !== null);
  const columns = [
    { title: "Launches", value: (row) => row.launches, show: count },
    isTimed && { title: "Device time", value: (row) => row.gpu_time_ns, show: duration },
    { title: "Kernel", kind: "name", value: (row) => row.label || "unnamed" },
    { title: "Full name", kind: "text", value: (row) => row.name, show: (it) => el("code", it) },
  ].filter(Boolean);
  const omitted = omitted_kernels > 0 && `${count(omitted_kernels)} more are in the JSON report`;
  const kernels = table("Kernels", columns, rows, { sorted: isTimed ? 1 : 0 });
  return card("kernels", "Kernels", el("span.note", omitted), kernels);
}

export function gapsCard(gaps) {
  const item = ({ what, why }) => [el("dt", prose(capital(what))), el("dd", prose(why))];
  return gaps.length > 0 && card("gaps", "Not measured", null, el("dl.gaps", gaps.map(item)));
}
