// A table that sorts by any column, and shows its first rows until asked for all.

import { el, fill } from "./dom.js";
import { count } from "./format.js";

/**
 * A column is `{title, value(row), show(value, row), kind}`. `kind` is "number" (the default),
 * "name" or "text". Rows keep their order until a column is chosen, unless `sorted` gives one.
 */
export function table(label, columns, rows, { sorted = null, first = 10 } = {}) {
  const order = { column: sorted, falling: true };
  const isNumber = (column) => (column.kind ?? "number") === "number";
  const body = el("tbody");
  let limit = rows.length > first + 2 ? first : rows.length;

  const heads = columns.map((column, index) => {
    const onclick = () => {
      order.falling = order.column === index ? !order.falling : isNumber(column);
      order.column = index;
      draw();
    };
    const button = el("button", { type: "button", onclick }, column.title);
    return el(`th.${column.kind ?? "number"}`, { scope: "col" }, button);
  });
  const showAll = () => {
    limit = rows.length;
    draw();
  };
  const more = el("button.more", { type: "button", onclick: showAll });

  function compare(a, b) {
    const column = columns[order.column];
    const [x, y] = [column.value(a), column.value(b)];
    if (x === null || y === null) return (x === null) - (y === null);
    const rising = isNumber(column) ? x - y : x.localeCompare(y, "en", { numeric: true });
    return order.falling ? -rising : rising;
  }

  function cell(column, row) {
    const value = column.value(row);
    const shown = value === null ? el("span.faint", isNumber(column) && "–") : value;
    const title = isNumber(column) && value !== null ? count(value) : value;
    const content = value !== null && column.show ? column.show(value, row) : shown;
    return el(`td.${column.kind ?? "number"}`, { title: column.tip?.(row) ?? title }, content);
  }

  function draw() {
    const shown = (order.column === null ? rows : [...rows].sort(compare)).slice(0, limit);
    const line = (row) => columns.map((column) => cell(column, row));
    fill(
      body,
      shown.map((row) => el("tr", line(row))),
    );
    for (const [index, head] of heads.entries()) {
      const direction = order.falling ? "descending" : "ascending";
      head.setAttribute("aria-sort", index === order.column ? direction : "none");
    }
    more.hidden = limit >= rows.length;
    more.textContent = `Show all ${count(rows.length)}`;
  }

  draw();
  const head = el("thead", el("tr", heads));
  return el("div.table", el("table", { "aria-label": label }, head, body), more);
}

/** A bar for a cell, beside its figure. */
export function meter(part, whole, text) {
  const width = `${whole ? Math.min(100, (100 * part) / whole) : 0}%`;
  return el("span.metered", el("span.meter", el("span", { style: { width } })), el("span", text));
}
