// Makes elements. Text only ever becomes a text node, so a name from a log cannot become markup.

const isShown = (child) => child !== null && child !== undefined && child !== false && child !== "";

/** `el("p.note", {title: "…", onclick}, "text", child)`. The attributes may be left out. */
export function el(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value !== null && value !== undefined) node.setAttribute(name, value);
  }
  return fill(node, ...rest);
}

export function fill(node, ...children) {
  node.replaceChildren();
  for (const child of children.flat(Number.POSITIVE_INFINITY).filter(isShown)) node.append(child);
  return node;
}

/** `NAME=value`, less the punctuation after it. */
const SETTING = /\b([A-Z][A-Z0-9_]{3,}=\S*[^\s.,:;])/;

/** A sentence of the report, in which `backticks` and settings are code. */
export function prose(text) {
  const code = (words) => el(/\s/.test(words) ? "code" : "code.whole", words);
  const alternate = (parts, plain) => parts.map((it, index) => (index % 2 ? code(it) : plain(it)));
  const withSettings = (words) => alternate(words.split(SETTING), (rest) => rest);
  const parts = text.split("`");
  return parts.length % 2 ? alternate(parts, withSettings) : text;
}

export function card(id, title, tools, ...content) {
  const heading = el("h2", { id: `${id}-title` }, title);
  const head = el("header", heading, el("div.tools", tools));
  return el("section.card", { id, "aria-labelledby": `${id}-title` }, head, content);
}

/** `colour` is the name of a CSS variable. */
export function swatch(colour, shape = "box") {
  return el(`span.swatch.${shape}`, { style: { color: `var(--${colour})` } });
}

/** One bar of `[words, size, colour]` parts, and its key. */
export function partsBar(parts, show) {
  const whole = parts.reduce((sum, [, size]) => sum + size, 0);
  const part = ([words, size, colour]) =>
    el("span", { title: words, style: { flexGrow: size / whole, background: `var(--${colour})` } });
  const key = ([words, size, colour]) =>
    el("span.key", swatch(colour), el("span", el("strong", show(size)), ` ${words}`));
  return [el("div.split", parts.map(part)), el("div.legend", parts.map(key))];
}

/** A row of buttons of which one is pressed. `options` is pairs of a value and its label. */
export function choice(label, options, chosen, onChoose) {
  const buttons = options.map(([value, text]) => {
    const onclick = (event) => {
      for (const button of buttons) button.setAttribute("aria-pressed", button === event.target);
      onChoose(value);
    };
    return el("button", { type: "button", "aria-pressed": value === chosen, onclick }, text);
  });
  return el("div.choice", { role: "group", "aria-label": label }, buttons);
}

export function action(text, title, onclick) {
  return el("button.action", { type: "button", title, "aria-label": title, onclick }, text);
}

/** Pairs of a name and a value. A pair with no value is left out. */
export function facts(pairs) {
  const known = pairs.filter((pair) => pair && isShown(pair[1]));
  return el(
    "dl.facts",
    known.map(([name, value]) => [el("dt", name), el("dd", value)]),
  );
}

const tooltip = el("div.tooltip", { role: "tooltip", hidden: "" });

/** Shows `content` beside a point of the window, or hides the tooltip if there is none. */
export function showTip(content, x, y) {
  tooltip.hidden = !content;
  if (!content) return;
  if (!tooltip.isConnected) document.body.append(tooltip);
  fill(tooltip, content);
  const { clientWidth, clientHeight } = document.documentElement;
  const beside = (at, size, room) => Math.max(4, at + size + 20 > room ? at - size - 14 : at + 14);
  tooltip.style.left = `${beside(x, tooltip.offsetWidth, clientWidth)}px`;
  tooltip.style.top = `${beside(y, tooltip.offsetHeight, clientHeight)}px`;
}

/** Gives the descendants of `node` tooltips, under the pointer and on focus. */
export function withTips(node, tipOf) {
  node.addEventListener("pointermove", (event) => {
    showTip(tipOf(event.target), event.clientX, event.clientY);
  });
  node.addEventListener("focusin", ({ target }) => {
    const box = target.getBoundingClientRect();
    if (target.matches(":focus-visible")) showTip(tipOf(target), box.left, box.bottom - 8);
  });
  node.addEventListener("pointerleave", () => showTip(null));
  node.addEventListener("focusout", () => showTip(null));
  return node;
}
