// Groups a view's holders into the few coloured bands of the stacked chart.

/** The Okabe-Ito colours, which stay distinct with any common colour blindness. */
const COLOURS = ["c0", "c1", "c2", "c3", "c4", "c5", "c6"];

/** For each key, its highest and mean bytes, and its churn: how often it comes and goes. */
function survey({ in_use, holders }, keyOf) {
  const groups = new Map();
  const groupOfHolder = holders.map((holder) => {
    const key = keyOf(holder);
    if (!groups.has(key))
      groups.set(key, { key, level: 0, since: 0, highest: 0, area: 0, moved: 0 });
    return groups.get(key);
  });
  const advance = (group, moment) => {
    group.area += group.level * (moment - group.since);
    if (moment > group.since) group.highest = Math.max(group.highest, group.level);
    group.since = moment;
  };
  for (const [moment, changes] of in_use.changes.entries()) {
    for (let at = 0; at < changes.length; at += 3) {
      advance(groupOfHolder[changes[at]], moment);
      groupOfHolder[changes[at]].level += changes[at + 1];
      groupOfHolder[changes[at]].moved += Math.abs(changes[at + 1]);
    }
  }
  for (const group of groups.values()) {
    advance(group, in_use.changes.length);
    group.mean = group.area / in_use.changes.length;
    group.churn = group.moved / Math.max(1, group.highest);
  }
  return [...groups.values()].filter((group) => group.key !== null);
}

/**
 * The largest keys with a colour each, the steadiest first: at the bottom they do not make the
 * bands above them jitter. `wanted` keys get a colour however small they are.
 */
function colouredKeys(view, keyOf, wanted) {
  if (!view.in_use) return new Map();
  const isWanted = (group) => wanted.slice(0, 3).includes(group.key);
  const groups = survey(view, keyOf);
  const weight = (group) => group.highest / 4 + group.mean;
  groups.sort((a, b) => isWanted(b) - isWanted(a) || weight(b) - weight(a));
  const chosen = groups.slice(0, COLOURS.length);
  const flatness = (group) => group.mean / Math.max(1, group.highest);
  chosen.sort((a, b) => Math.round(a.churn) - Math.round(b.churn) || flatness(b) - flatness(a));
  return new Map(chosen.map((group, index) => [group.key, COLOURS[index]]));
}

/** The two ways to stack a view. `warned` is the labels of the sites that have warnings. */
export function groupings(view, warned) {
  const siteOf = ({ site }) => view.sites[site]?.label ?? null;
  const categoryOf = ({ category }) => category;
  const [sites, categories] = [
    colouredKeys(view, siteOf, warned),
    colouredKeys(view, categoryOf, []),
  ];
  return {
    site: { keyOf: siteOf, colours: sites, rest: view.isDrawn ? "other sites" : "in use" },
    category: { keyOf: categoryOf, colours: categories, rest: "the rest" },
  };
}

export function siteColour(view, label) {
  return view.groupings.site.colours.get(label) ?? "rest";
}

/** The running total of each group of holders, at every moment. A group of -1 is left out. */
function runningTotals({ in_use: { changes } }, groupOfHolder, count) {
  const levels = new Float64Array(count);
  const tops = Array.from(levels, () => new Float64Array(changes.length));
  for (const [moment, changed] of changes.entries()) {
    for (let at = 0; at < changed.length; at += 3) {
      const group = groupOfHolder[changed[at]];
      if (group >= 0) levels[group] += changed[at + 1];
    }
    for (let index = 0, top = 0; index < count; index++) {
      top += levels[index];
      tops[index][moment] = top;
    }
  }
  return tops;
}

/** Bottom first, each with its upper edge at every moment. One that is `hidden` has no height. */
export function stackBands(view, grouping, hidden) {
  if (!view.in_use) return [];
  const { keyOf, colours, rest } = view.groupings[grouping];
  const keys = [...colours, [rest, view.isDrawn ? "rest" : "c0"]];
  const bands = keys.map(([label, colour]) => ({ label, colour, isShown: !hidden.has(label) }));
  const labels = [...colours.keys()];
  const bandOfHolder = view.holders.map((holder) => {
    const index = labels.indexOf(keyOf(holder));
    return index < 0 ? labels.length : index;
  });
  const shown = bandOfHolder.map((index) => (bands[index].isShown ? index : -1));
  const tops = runningTotals(view, shown, bands.length);
  const all = bands.map((band, index) => ({ ...band, tops: tops[index] }));
  return all.filter((_, index) => bandOfHolder.includes(index));
}

/** All of one site's blocks, in the form of a finding's highlight. */
export function siteHighlight(view, label) {
  const site = view.sites.find((it) => it.label === label);
  if (!site || !view.in_use) return null;
  const own = view.holders.map((holder) => (view.sites[holder.site] === site ? 0 : -1));
  const series = { times: view.in_use.times, totals: runningTotals(view, own, 1)[0] };
  return { label, sites: [label], series, lives: site.lives, blocks: site.allocated[1] };
}
