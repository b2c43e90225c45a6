//! Pairs the needs of runs at different sizes, and so gives each need's size at any other.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use memtrace_format::StackId;
use rustc_hash::FxHashMap;

use super::laws::{Law, Point};
use super::reductions::Processors;
use super::script::{Need, Script, Slot};
use crate::base::units::{Count, percent, share};
use crate::frameworks::Category;
use crate::replay::Shape;

/// The runs are of one program if no more than this share of their bytes is unpaired or erratic.
const MOST_UNPAIRED: f64 = 0.2;
/// From step to step, a need's sizes in two runs keep their ratio to within this.
const STEADY: f64 = 1.05;
/// The steps before this one set things up.
const FIRST_STEADY_STEP: u64 = 2;

/// A script, with the size that it was recorded at.
pub(super) struct Sample {
    pub size: u64,
    pub script: Script,
    pub labels: FxHashMap<StackId, String>,
}

/// How the sizes of the largest run's needs follow the size of the run.
pub(super) struct Scaling {
    curves: Vec<Curve>,
    /// For each need, its curve and its share of that.
    of_needs: Vec<(usize, f64)>,
    processors: Processors,
    /// The share of the bytes that only the largest run has.
    pub unpaired: f64,
}

/// The product of its laws.
struct Curve {
    laws: Vec<Law>,
    dtype: String,
}

/// A run's largest need in each slot.
struct Index<'a> {
    sample: &'a Sample,
    /// Steps are told apart. Otherwise the runs differ in their counts, and all steady ones are alike.
    by_step: bool,
    needs: FxHashMap<(u64, u64), Vec<&'a Need>>,
}

impl<'a> Index<'a> {
    fn new(sample: &'a Sample, by_step: bool) -> Self {
        let mut index = Self { sample, by_step, needs: FxHashMap::default() };
        let mut slots = BTreeMap::<_, &Need>::new();
        for need in &sample.script.needs {
            let known = slots.entry((index.key(need.slot), need.slot.nth)).or_insert(need);
            *known = if need.size() > known.size() { need } else { *known };
        }
        slots
            .into_iter()
            .for_each(|((key, _), need)| index.needs.entry(key).or_default().push(need));
        index
    }

    fn key(&self, slot: Slot) -> (u64, u64) {
        (slot.origin, if self.by_step { slot.step } else { slot.step.min(FIRST_STEADY_STEP) })
    }

    /// An inner loop, such as an evaluation's, has fewer turns at a larger batch.
    fn twin(&self, slot: Slot) -> Option<&'a Need> {
        let in_step = |step| self.needs.get(&self.key(Slot { step, ..slot }));
        let alike = [slot.step, FIRST_STEADY_STEP, 1].into_iter().find_map(in_step)?;
        let exact = alike.binary_search_by_key(&slot.nth, |need| need.slot.nth);
        alike.get(exact.unwrap_or(slot.nth as usize % alike.len())).copied()
    }
}

/// Counts the bytes of some of a run's needs, to name the line with the most.
#[derive(Default)]
struct Blame(FxHashMap<StackId, u64>);

impl Blame {
    fn of<'a>(needs: impl Iterator<Item = &'a Need>) -> Self {
        let mut blame = Self::default();
        needs.for_each(|need| blame.add(need));
        blame
    }

    fn add(&mut self, need: &Need) {
        let bytes = self.0.entry(need.facts.stack).or_default();
        *bytes = bytes.saturating_add(need.size());
    }

    fn share(&self, sample: &Sample) -> f64 {
        let sum = |sizes: Vec<u64>| sizes.into_iter().fold(0, u64::saturating_add);
        share(sum(self.0.values().copied().collect()), sum(sample.script.sizes()))
    }

    /// The share and the line, if they are too many.
    fn excess<'a>(&self, sample: &'a Sample) -> Option<(String, &'a str)> {
        let (stack, _) = self.0.iter().max_by_key(|&(stack, bytes)| (bytes, stack))?;
        let share = Some(self.share(sample)).filter(|&share| share > MOST_UNPAIRED)?;
        Some((percent(share), sample.labels.get(stack).map_or("an unknown line", String::as_str)))
    }
}

impl Scaling {
    /// `samples` rise in size. The error says why they do not pair up.
    pub fn of(samples: &[Sample], processors: Processors) -> Result<Self> {
        let steps = |it: &Sample| it.script.needs.iter().map(|need| need.slot.step).max();
        let by_step =
            samples.iter().all(|it| steps(it) == steps(&samples[0]) && !it.script.is_excerpt);
        let indexes: Vec<_> = samples.iter().map(|sample| Index::new(sample, by_step)).collect();
        let [smaller @ .., largest] = &indexes[..] else { bail!("there are no runs") };
        smaller.iter().try_for_each(|other| check(other, largest))?;

        let mut scaling =
            Self { curves: Vec::new(), of_needs: Vec::new(), processors, unpaired: 0.0 };
        let (base, mut lawless, mut unpaired) = (largest.sample, Blame::default(), Vec::new());
        let (mut known, mut by_shape) = (FxHashMap::default(), FxHashMap::default());
        for (at, need) in base.script.needs.iter().enumerate() {
            let twins = indexes
                .iter()
                .filter_map(|it| Some((it.sample.size, measure(it.twin(need.slot)?))));
            let twins: Vec<_> = twins.collect();
            let curve =
                *known.entry(twins).or_insert_with_key(|twins| scaling.add(Curve::through(twins)?));
            if curve.is_none() && smaller.iter().any(|it| it.twin(need.slot).is_some()) {
                lawless.add(need);
            }
            by_shape.extend(need.shape.as_ref().zip(curve));
            unpaired.extend(curve.is_none().then_some(at));
            scaling.of_needs.push((curve.unwrap_or(0), 1.0));
        }
        if let Some((share, line)) = lawless.excess(base) {
            bail!(
                "{share} of the bytes shrink as the size grows, or follow no curve, most of them from {line}. Check which log has which size"
            );
        }
        // A batch of 1 skips some copies. Such a one follows another of its shape, or else the size.
        for &at in &unpaired {
            let need = &base.script.needs[at];
            let laws = vec![Law::proportional((base.size, need.size()))];
            let alike = need.shape.as_ref().and_then(|shape| by_shape.get(shape).copied());
            let curve = alike.or_else(|| scaling.add(Curve { laws, dtype: String::new() }));
            scaling.of_needs[at].0 = curve.unwrap_or(0);
        }
        scaling.unpaired = Blame::of(unpaired.iter().map(|&at| &base.script.needs[at])).share(base);
        for ((curve, factor), need) in scaling.of_needs.iter_mut().zip(&base.script.needs) {
            let own = scaling.curves[*curve].at(base.size, processors);
            *factor = if own > 0.0 { need.size() as f64 / own } else { 1.0 };
        }
        let total = |size| scaling.sizes(size).into_iter().fold(0, u64::saturating_add);
        ensure!(
            total(base.size) > total(samples[0].size),
            "no tensor is larger at {} than at {}. Check that the program took the size",
            Count(base.size),
            Count(samples[0].size)
        );
        Ok(scaling)
    }

    fn add(&mut self, curve: Curve) -> Option<usize> {
        self.curves.push(curve);
        Some(self.curves.len() - 1)
    }

    /// One for each need.
    pub fn sizes(&self, size: u64) -> Vec<u64> {
        let values: Vec<_> =
            self.curves.iter().map(|curve| curve.at(size, self.processors)).collect();
        self.of_needs
            .iter()
            .map(|&(curve, factor)| (values[curve] * factor).round() as u64)
            .collect()
    }
}

/// A need's shape, or else its bytes.
type Measure = Result<Arc<Shape>, u64>;

fn measure(need: &Need) -> Measure {
    need.shape.clone().ok_or(need.size())
}

impl Curve {
    fn through(twins: &[(u64, Measure)]) -> Option<Self> {
        let points = |value: &dyn Fn(&Measure) -> Option<u64>| -> Option<Vec<Point>> {
            twins.iter().map(|(size, measure)| Some((*size, value(measure)?))).collect()
        };
        let [_, .., (_, last)] = twins else { return None };
        let Ok(shape) = last else {
            let laws = vec![Law::of_bytes(&points(&|it| it.as_ref().err().copied())?)?];
            return Some(Self { laws, dtype: String::new() });
        };
        let law = |dim| Law::of_dim(&points(&|it| it.as_ref().ok()?.dims.get(dim).copied())?);
        Some(Self {
            laws: (0..shape.dims.len()).map(law).collect::<Option<_>>()?,
            dtype: shape.dtype.clone(),
        })
    }

    fn at(&self, size: u64, processors: Processors) -> f64 {
        let dims: Vec<_> = self.laws.iter().map(|law| law.at(size).max(1)).collect();
        let scratch = processors.scratch_bytes(&self.dtype, &dims);
        scratch.map_or_else(|| dims.iter().map(|&dim| dim as f64).product(), |bytes| bytes as f64)
    }
}

/// Fails unless the two are runs of one program.
fn check(smaller: &Index, larger: &Index) -> Result<()> {
    let [low, high] = [smaller, larger].map(|index| Count(index.sample.size));
    for (own, other) in [(larger, smaller), (smaller, larger)] {
        let needs = own.sample.script.needs.iter();
        let alone = Blame::of(needs.filter(|need| other.twin(need.slot).is_none()));
        if let Some((share, line)) = alone.excess(own.sample) {
            let [own, other] = [own, other].map(|index| Count(index.sample.size));
            bail!(
                "{share} of the bytes at {own} come from code that did not run at {other}, most of them from {line}"
            );
        }
    }
    for category in [Category::Parameters, Category::OptimizerState] {
        let [few, many] = [smaller, larger].map(|index| {
            let needs = index.sample.script.needs.iter().filter(|need| need.category == category);
            Vec::from_iter(needs.map(Need::size))
        });
        let (words, same) =
            (category.word(), few.iter().zip(&many).filter(|(a, b)| a == b).count());
        ensure!(
            !larger.by_step || few.len() == many.len(),
            "the runs differ in their {words}: {} tensors at {low}, and {} at {high}",
            few.len(),
            many.len()
        );
        ensure!(
            2 * same >= few.len().min(many.len()),
            "the model is not the same: most of its {words} have other sizes at {high} than at {low}"
        );
    }
    if let Some((share, line)) = erratic(smaller, larger).excess(larger.sample) {
        bail!(
            "{share} of the bytes change from step to step in other ways at {high} than at {low}, most of them from {line}. Pad each batch to the longest that can come"
        );
    }
    Ok(())
}

/// The needs whose sizes follow the data, as with padding to each batch's longest row.
fn erratic(smaller: &Index, larger: &Index) -> Blame {
    let steady =
        larger.sample.script.needs.iter().filter(|need| need.slot.step > 0 && need.size() > 0);
    let mut slots = FxHashMap::<_, Vec<&Need>>::default();
    steady.for_each(|need| slots.entry((need.slot.origin, need.slot.nth)).or_default().push(need));
    let is_erratic = |needs: &&Vec<&Need>| {
        if !larger.by_step {
            // The last batch of an epoch is often smaller.
            let mut sizes: Vec<_> = needs.iter().map(|need| need.size()).collect();
            sizes.sort_unstable();
            sizes.dedup();
            return sizes.len() > 2;
        }
        let ratios =
            needs.iter().filter_map(|it| Some(share(smaller.twin(it.slot)?.size(), it.size())));
        let (low, high) =
            ratios.fold((f64::MAX, 0.0), |(low, high), it| (it.min(low), it.max(high)));
        high > STEADY * low
    };
    Blame::of(slots.values().filter(is_erratic).flatten().copied())
}
