// A moment that the reader can choose: `{key, time, index}`, where `index` is in the series of
// memory in use. The peak and a failure have a `name`, and may have their own exact `held`.

import { countUpTo } from "./model.js";

export function momentAt(view, index, time = view.in_use?.times[index] ?? view.start) {
  if (index === peakMoment(view).index) return peakMoment(view);
  return { key: `${index}@${Math.round(time)}`, time, index };
}

export function peakMoment(view) {
  const index = view.in_use?.totals.indexOf(view.in_use.highest) ?? -1;
  const time = view.row?.peak_ns ?? view.in_use?.times[index] ?? view.start;
  return { key: "peak", name: "the peak", time, index, held: view.folded_peak };
}

/** The latest first. */
export function failureMoments(view) {
  return view.failures.map(({ t, held, site }, number) => {
    const index = countUpTo(view.in_use?.times ?? [], t) - 1;
    return { key: `failure${number || ""}`, name: "the failure", time: t, index, held, site };
  });
}

/** The moment that has this key. Another view's time stands for what was alive then. */
export function momentOf(view, key) {
  const marked = failureMoments(view).find((moment) => moment.key === key);
  const [index, time] = (key ?? "").split("@").map(Number);
  if (marked || !view.isDrawn || !view.in_use || !(time >= view.start && time <= view.end))
    return marked ?? peakMoment(view);
  const latest = countUpTo(view.in_use.times, time) - 1;
  const isSame = view.in_use.times[index] === view.in_use.times[latest];
  return momentAt(view, isSame && Number.isInteger(index) ? index : latest, time);
}
