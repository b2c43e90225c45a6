//! Checkpoints each of a model's repeated blocks: its forward pass keeps only its input, and runs
//! again when the backward pass reaches it.

use std::collections::BTreeSet;
use std::ops::Range;

use anyhow::{Result, ensure};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::frameworks::Category;
use crate::frameworks::pytorch::forecast::script::{NEVER, Need, Script, Tick};
use crate::replay::{LayerIndex, Layers, Trace};

const CONTAINER: &str = "Sequential";
/// A block's input and output are at least this part of its largest tensor. Smaller ones, such as a
/// norm's statistics, are often made last.
const LEAST_OUTPUT: u64 = 64;
/// Its input is among this many tensors before it.
const FURTHEST_INPUT: usize = 64;
/// A node of the backward pass takes fewer records than this.
const RECORDS_OF_A_NODE: u64 = 24;
/// The nodes of these operators keep the result, where most keep an argument.
const KEEP_THEIR_RESULT: [&str; 5] = ["Relu", "Sigmoid", "Tanh", "Softmax", "LogSoftmax"];

pub(super) fn enable(script: &mut Script, trace: &Trace) -> Result<String> {
    let blocks = blocks(&trace.layers);
    ensure!(
        !blocks.is_empty(),
        "the log shows no repeated blocks of layers to checkpoint, such as a transformer's"
    );
    let mut by_layer = FxHashMap::default();
    let mut block_of = |need: &Need| {
        let find = || trace.layers.lineage(need.facts.layer).find(|it| blocks.contains(it));
        let block = *by_layer.entry(need.facts.layer).or_insert_with(find);
        block.filter(|_| script.backward_at(need.born.0).is_none())
    };
    let owners: Vec<_> = script.needs.iter().map(&mut block_of).collect();
    let (mut calls, mut start) = (Vec::new(), 0);
    for same in owners.chunk_by(|a, b| a == b) {
        calls.extend(same[0].and_then(|_| Call::of(start..start + same.len(), script, trace)));
        start += same.len();
    }
    ensure!(
        calls.iter().any(|call| call.saved.len() > 1),
        "the model's blocks keep nothing for a backward pass: it does not train, or is checkpointed"
    );
    let cut_short = calls.iter().rposition(|call| call.again.is_none());
    let mut added = Vec::new();
    for (index, call) in calls.iter().enumerate() {
        // Backward would have begun with the last block, and held all of that.
        let at_the_end = script.failure.as_ref().filter(|_| Some(index) == cut_short);
        let again = call.again.or(at_the_end.map(|failure| failure.born.0));
        added.extend(again.into_iter().flat_map(|seq| call.run_again(seq, &script.needs)));
    }
    let needs = &mut script.needs;
    for call in &calls {
        let dropped = call.saved.iter().filter(|&&at| Some(at) != call.output);
        dropped.for_each(|&at| needs[at].dies = call.end);
        if let (Some(output), Some(again), true) = (call.output, call.again, call.keeps_output) {
            needs[output].dies = (again, 1);
        }
    }
    for call in &calls {
        call.input.into_iter().for_each(|at| needs[at].dies = needs[at].dies.max(call.done));
    }
    script.add(added);

    let classes: BTreeSet<_> =
        blocks.iter().map(|&it| format!("`{}`", trace.layers[it].class)).collect();
    let (count, classes) = (blocks.len(), Vec::from_iter(classes).join(" and "));
    Ok(format!(
        "Each of the {count} blocks of class {classes} that ran is checkpointed on its own."
    ))
}

/// The outermost modules that have layers of their own, and are numbered or have a like sibling.
fn blocks(layers: &Layers) -> FxHashSet<LayerIndex> {
    let parents: FxHashSet<_> = layers.all().map(|it| layers[it].parent).collect();
    let mut alike = FxHashMap::<_, usize>::default();
    layers
        .all()
        .for_each(|it| *alike.entry((layers[it].parent, &layers[it].class)).or_default() += 1);
    let is_repeated = |it: &LayerIndex| {
        let (layer, siblings) = (&layers[*it], alike[&(layers[*it].parent, &layers[*it].class)]);
        let is_numbered = layer.name.rsplit('.').next().is_some_and(|it| it.parse::<u32>().is_ok());
        // Two models of one class are a teacher and its student, or the like.
        let fewest = if layer.parent == LayerIndex::NONE { 3 } else { 2 };
        parents.contains(it) && (is_numbered || siblings >= fewest)
    };
    let mut repeated: FxHashSet<_> = layers.all().filter(is_repeated).collect();
    // A `Sequential` is a stage of blocks, a stem or a head, unless there is nothing else.
    let all_above: FxHashSet<_> =
        repeated.iter().flat_map(|&it| layers.lineage(it).skip(1)).collect();
    let has_own_classes = repeated.iter().any(|&it| layers[it].class != CONTAINER);
    repeated.retain(|it| {
        layers[*it].class != CONTAINER || !(has_own_classes || all_above.contains(it))
    });
    let is_outermost =
        |it: &&LayerIndex| !layers.lineage(**it).skip(1).any(|above| repeated.contains(&above));
    repeated.iter().filter(is_outermost).copied().collect()
}

/// One forward call of a block. Needs go by their indexes.
struct Call {
    made: Range<usize>,
    /// Those that were kept for backward.
    saved: Vec<usize>,
    input: Option<usize>,
    output: Option<usize>,
    /// Its own last operator needs the output in backward.
    keeps_output: bool,
    end: Tick,
    /// The record after which backward first needs it, and when it is done with it.
    again: Option<u64>,
    done: Tick,
}

impl Call {
    /// `None` if it keeps nothing.
    fn of(made: Range<usize>, script: &Script, trace: &Trace) -> Option<Self> {
        let needs = &script.needs;
        let end =
            needs.get(made.end).map_or((needs[made.end - 1].born.0, u32::MAX), |next| next.born);
        let is_saved = |at: &usize| {
            let Need { category, dies, .. } = needs[*at];
            use Category::*;
            matches!(category, Activations | AutocastWeights | KvCache)
                && (script.backward_at(dies.0).is_some()
                    || dies == NEVER && script.failure.is_some())
        };
        let saved: Vec<_> = made.clone().filter(is_saved).collect();
        let done = saved.iter().map(|&at| needs[at].dies).max()?;

        let least = made.clone().map(|at| needs[at].size()).max()? / LEAST_OUTPUT;
        let crosses = |at: usize, tick: Tick| {
            let need = &needs[at];
            let is_float = need.shape.as_ref().is_none_or(|shape| shape.dtype.contains("float"));
            let is_data = matches!(need.category, Category::Activations | Category::Inputs);
            is_data && is_float && need.size() >= least && need.dies > tick
        };
        let before = made.start.saturating_sub(FURTHEST_INPUT)..made.start;
        let output = made.clone().rev().find(|&at| crosses(at, end) || made.end == needs.len());
        let keeps_output = output.filter(|at| saved.contains(at)).is_some_and(|at| {
            let node = node_at(needs[at].dies.0, script, trace).unwrap_or_default();
            KEEP_THEIR_RESULT.iter().any(|name| node.starts_with(name))
        });
        let needed = saved.iter().filter(|&&at| script.backward_at(needs[at].dies.0).is_some());
        // The output's last use may be the next block's, and then this one's turn comes after that.
        let needed = needed.map(|&at| match Some(at) == output && !keeps_output {
            true => before_next_birth(needs[at].dies.0, script),
            false => start_of_node(needs[at].dies.0, script, trace),
        });
        Some(Self {
            input: before.rev().find(|&at| crosses(at, needs[made.start].born)),
            again: needed.min(),
            output,
            keeps_output,
            made,
            saved,
            end,
            done,
        })
    }

    /// The same tensors once more. Backward drops each as soon as it has used it.
    fn run_again(&self, seq: u64, needs: &[Need]) -> Vec<Need> {
        let made = &needs[self.made.start..=self.saved.last().copied().unwrap_or(self.made.start)];
        let place =
            |tick: Tick| (seq, 1 + 2 * made.partition_point(|need| need.born < tick) as u32);
        let all =
            (self.made.start..).zip(made).filter(|(_, need)| need.category != Category::Workspace);
        let again = all.map(|(at, need)| {
            // An earlier use is the forward pass's, or a stale argument of some other kernel.
            let used =
                need.last_use.filter(|&used| used > seq && used + RECORDS_OF_A_NODE > need.dies.0);
            let dies = match self.saved.binary_search(&at) {
                Ok(_) if Some(at) != self.output || self.keeps_output => {
                    need.dies.min(used.map_or(NEVER, |it| (it, 1)))
                }
                _ => place(need.dies),
            };
            need.derived("again", (seq, place(need.born).1 + 1)..dies)
        });
        again.collect()
    }
}

/// The record before the results of the node that frees a saved tensor at this one.
fn start_of_node(seq: u64, script: &Script, trace: &Trace) -> u64 {
    let before = born_before(seq, script);
    let Some(last) = before.last().filter(|need| script.backward_at(need.born.0).is_some()) else {
        return seq - 1;
    };
    // A site names its node.
    let site = |need: &Need| trace.sites.of(need.facts.stack);
    let results = before
        .iter()
        .rev()
        .take_while(|need| site(need) == site(last) && need.born.0 + RECORDS_OF_A_NODE > seq);
    results.last().map_or(seq, |need| need.born.0) - 1
}

/// The name of the node that last had a result before this record.
fn node_at<'a>(seq: u64, script: &Script, trace: &'a Trace) -> Option<&'a str> {
    script.backward_at(seq)?;
    let last = born_before(seq, script).last()?;
    trace.sites.get(trace.sites.of(last.facts.stack)).node.as_deref()
}

fn born_before(seq: u64, script: &Script) -> &[Need] {
    &script.needs[..script.needs.partition_point(|need| need.born.0 < seq)]
}

fn before_next_birth(seq: u64, script: &Script) -> u64 {
    let next = script.needs.get(script.needs.partition_point(|need| need.born.0 <= seq));
    next.map_or(seq, |need| need.born.0 - 1)
}
