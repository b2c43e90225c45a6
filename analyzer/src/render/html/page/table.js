// A table that sorts by any column, and shows its first rows until asked for all.

import { recalled, remember } from "./address.js";
import { el, fill } from "./dom.js";
import { count } from "./format.js";

/** Of a row's parts, so many are shown at first. */
const FIRST_PARTS = 3;

/**
 * A column is `{title, value(row), show(value, row), kind}`. `kind` is "number" (the default),
 * "name", "word" or "text". Rows keep their order until a column is chosen, unless `sorted` gives
 * one's title. A column that `isMinor` is left out on a phone. A row's `parts` are listed under it.
 */
export function table(label, columns, rows, { sorted = null, first = 10 } = {}) {
  const key = `sort-${label.split(" ")[0].toLowerCase()}`;
  const [, sign, title] = /^([+-])(.*)/.exec(recalled(key) ?? "") ?? [];
  const indexOf = (wanted) => columns.findIndex((column) => column.title === wanted);
  const order =
    indexOf(title) < 0
      ? { column: indexOf(sorted), falling: true }
      : { column: indexOf(title), falling: sign === "-" };
  const isNumber = (column) => (column.kind ?? "number") === "number";
  const classOf = ({ kind = "number", isMinor }) => (isMinor ? `${kind}.minor` : kind);
  const body = el("tbody");
  let limit = rows.length > first + 1 ? first : rows.length;
  let partLimit = FIRST_PARTS;

  const heads = columns.map((column, index) => {
    const onclick = () => {
      order.falling = order.column === index ? !order.falling : isNumber(column);
      order.column = index;
      remember(key, (order.falling ? "-" : "+") + column.title);
      draw();
    };
    const button = el("button", { type: "button", onclick }, column.title);
    return el(`th.${classOf(column)}`, { scope: "col" }, button);
  });
  const showAll = () => {
    [limit, partLimit] = [rows.length, Number.POSITIVE_INFINITY];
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
    return el(`td.${classOf(column)}`, { title: column.tip?.(row) ?? title }, content);
  }

  function draw() {
    const inOrder = (all) => (order.column < 0 ? all : [...all].sort(compare));
    const line = (selector, row) =>
      el(
        selector,
        columns.map((column) => cell(column, row)),
      );
    const withParts = (row) => [
      line("tr", row),
      inOrder(row.parts ?? [])
        .slice(0, partLimit)
        .map((part) => line("tr.part", part)),
    ];
    fill(body, inOrder(rows).slice(0, limit).map(withParts));
    for (const [index, head] of heads.entries()) {
      const direction = order.falling ? "descending" : "ascending";
      head.setAttribute("aria-sort", index === order.column ? direction : "none");
    }
    const all = rows.reduce((sum, row) => sum + 1 + (row.parts?.length ?? 0), 0);
    more.hidden = body.children.length === all;
    more.textContent = `Show all ${count(all)} rows`;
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
