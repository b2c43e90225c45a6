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
  const siteOf = ([site]) => view.sites[site]?.label ?? null;
  const categoryOf = ([, category]) => category;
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

/** Bottom first, each with its upper edge at every moment. The chosen site is a band of its own. */
export function stackBands(view, grouping, chosenSite) {
  if (!view.in_use) return [];
  const { keyOf, colours, rest } = view.groupings[grouping];
  const siteOf = view.groupings.site.keyOf;
  const isSites = grouping === "site";
  const chosenColour = (isSites && view.groupings.site.colours.get(chosenSite)) || "ink";
  const bands = [
    { label: chosenSite, site: chosenSite, colour: chosenColour, isChosen: true },
    ...[...colours].map(([label, colour]) => ({ label, colour, site: isSites ? label : null })),
    { label: rest, colour: view.isDrawn ? "rest" : "c0", site: null },
  ];
  const keys = [...colours.keys()];
  const bandOfHolder = view.holders.map((holder) => {
    if (chosenSite !== null && siteOf(holder) === chosenSite) return 0;
    return keys.indexOf(keyOf(holder)) + 1 || bands.length - 1;
  });
  const { changes } = view.in_use;
  const levels = new Float64Array(bands.length);
  for (const band of bands) band.tops = new Float64Array(changes.length);
  for (const [moment, changed] of changes.entries()) {
    for (let at = 0; at < changed.length; at += 3)
      levels[bandOfHolder[changed[at]]] += changed[at + 1];
    for (let index = 0, top = 0; index < bands.length; index++) {
      top += levels[index];
      bands[index].tops[moment] = top;
    }
  }
  return bands.filter((_, index) => bandOfHolder.includes(index));
}
