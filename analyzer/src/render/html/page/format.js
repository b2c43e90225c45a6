// Sizes, times and counts, worded as in the text report.

const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB"];

function threeDigits(value, unit) {
  return `${value.toFixed((value < 9.995) + (value < 99.95))} ${unit}`;
}

function bytePower(size) {
  return Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
}

export function bytes(size) {
  const power = bytePower(size);
  if (power === 0) return `${Math.round(size)} B`;
  return threeDigits(size / 1024 ** power, BYTE_UNITS[power]);
}

/** A round size on an axis, in the unit of the axis's top. */
export function axisBytes(size, top) {
  const power = bytePower(top);
  return size === 0 ? "0" : `${Number((size / 1024 ** power).toFixed(3))} ${BYTE_UNITS[power]}`;
}

export function signed(change, format = bytes) {
  return change === 0 ? "0" : `${change < 0 ? "−" : "+"}${format(Math.abs(change))}`;
}

export function duration(ns) {
  const seconds = Math.floor(ns / 1e9);
  if (ns < 1e3) return `${Math.round(ns)} ns`;
  if (ns < 1e6) return threeDigits(ns / 1e3, "µs");
  if (ns < 1e9) return threeDigits(ns / 1e6, "ms");
  if (seconds < 120) return threeDigits(ns / 1e9, "s");
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  const hours = Math.floor(seconds / 3600);
  if (hours < 48) return `${hours} h ${Math.floor(seconds / 60) % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** A moment, with the digits that tell it from one `precision` nanoseconds later. */
export function clock(ns, precision) {
  const digits = (unit) => Math.min(9, Math.max(0, Math.ceil(Math.log10(unit / precision) - 1e-9)));
  if (ns === 0) return "0";
  if (ns < 1e9 && precision < 1e8) return `${(ns / 1e6).toFixed(digits(1e6))} ms`;
  if (ns < 6e10) return `${(ns / 1e9).toFixed(digits(1e9))} s`;
  const decimals = digits(1e9);
  const total = Number((ns / 1e9).toFixed(decimals));
  const seconds = (total % 60).toFixed(decimals).padStart(decimals ? decimals + 3 : 2, "0");
  const minutes = String(Math.floor(total / 60) % 60).padStart(2, "0");
  return `${Math.floor(total / 3600)}:${minutes}:${seconds}`;
}

export function count(number) {
  return number.toLocaleString("en-US");
}

export function counted(number, noun, plural = `${noun}s`) {
  return `${count(number)} ${number === 1 ? noun : plural}`;
}

export function percent(part, whole) {
  const share = whole ? part / whole : 0;
  return share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`;
}

export function processName({ rank, pid }) {
  return rank === null ? `process ${pid}` : `rank ${rank}`;
}

export function commandOf({ program, script }) {
  const names = [program, script].filter(Boolean).map((path) => path.split("/").at(-1));
  return names.join(" ");
}

export function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** A site's label without its package's folders. */
export function shortPlace(label) {
  return label.replace(/[^\s/]+\/(?=[^\s]*:\d)/g, "");
}
