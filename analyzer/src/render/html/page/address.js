// What the reader has chosen, kept in the address's fragment for a reload or a shared link.

const choices = new URLSearchParams(location.hash.slice(1));
let pendingWrite = null;

/** Text, or `null`. Anyone can edit an address, so callers check it. */
export function recalled(key) {
  return choices.get(key);
}

/** The one of `options` that was remembered, or else the first. */
export function recalledOf(key, options) {
  return options.find((option) => String(option) === choices.get(key)) ?? options[0];
}

/** `null` forgets it. */
export function remember(key, value) {
  if (value === null) choices.delete(key);
  else choices.set(key, value);
  // Browsers limit how often an address may change.
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(() => history.replaceState(null, "", `#${choices}`), 100);
}

addEventListener("hashchange", () => location.reload());
