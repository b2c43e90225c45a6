//! Finds the main loop: from explicit marks, else optimizers, else annotations, else backward
//! passes, else executions, else allocations.

use std::io;

use memtrace_format::is_optimizer_step;
use memtrace_format::{Handle, Nanos, Record, Scope, ScopeOp, ScopeSource, StackId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::executions::{self, Executions};
use super::folded::join_windows;
use super::inferred::{Allocations, covers_half};
use super::scopes::{ScopeCall, ScopeNode, names_a_step, without_numbers};
use super::steps::{StepSource, Steps};
use super::{Fold, Point};
use crate::symbols::Stacks;

/// The name of a backward pass's scope.
const BACKWARD: &str = "backward";
const MAX_ANNOTATIONS: usize = 256;
const FEW_EPOCHS: u64 = 4;

#[derive(Default)]
pub(super) struct LoopFinder {
    explicit: Steps,
    optimizers: Turns,
    annotations: FxHashMap<String, Annotation>,
    graphs: SteppingGraphs,
    /// The outermost backward passes, and how many passes are open: checkpointing nests them.
    passes: Steps,
    open_passes: u32,
    executions: Executions,
}

/// An optimizer step that is captured does not run. Each launch of its graph does.
#[derive(Default)]
struct SteppingGraphs {
    open_captures: u32,
    /// A step has been captured, and its graph is yet to be instantiated.
    is_waiting: bool,
    execs: FxHashSet<Handle>,
}

struct Annotation {
    steps: Steps,
    /// A range has an end of its own; a mark's step lasts until the next.
    is_range: bool,
}

/// Groups optimizer steps into turns, so that a GAN's two count as one.
#[derive(Default)]
struct Turns {
    steps: Steps,
    current: Vec<Optimizer>,
    previous: Vec<Optimizer>,
    sees_backward: bool,
    backward_since_step: bool,
}

/// An optimizer, told from others by its name and the line that steps it.
type Optimizer = (String, StackId);

impl Turns {
    fn stepped(&mut self, optimizer: Optimizer, at: Point) {
        // With no backward pass between them, two steps apply the same gradients.
        let shares_gradients = self.sees_backward && !std::mem::take(&mut self.backward_since_step);
        let turn_is_over = self.current.contains(&optimizer) || self.current == self.previous;
        if self.steps.last == 0 || turn_is_over && !shares_gradients {
            self.previous = std::mem::take(&mut self.current);
            self.steps.finish_one(at);
        }
        self.steps.end = at;
        if !self.current.contains(&optimizer) {
            self.current.push(optimizer);
        }
    }
}

impl LoopFinder {
    /// One that keeps where each step begins, and so can be finished.
    pub fn recording() -> Self {
        let explicit = Steps::recording(StepSource::None);
        let optimizers = Turns { steps: explicit.sibling(), ..Turns::default() };
        Self { optimizers, passes: explicit.sibling(), explicit, ..Self::default() }
    }

    /// The step that is under way, as far as the log so far can tell.
    pub fn steps_so_far(&self, now: Point, fold: Option<&Fold>, stacks: &Stacks) -> Option<u64> {
        let (source, steps) = self.stated(Point::default(), now)?;
        let folded = fold
            .into_iter()
            .flat_map(|fold| self.folded_steps(fold, &source, (Point::default(), now), stacks));
        Some(folded.fold(steps.last, |sum, (count, ..)| sum.saturating_add(count)))
    }

    pub fn saw(&mut self, record: &Scope, now: Point) {
        match (record.source, record.op) {
            (_, ScopeOp::Pop | ScopeOp::End) | (ScopeSource::Execution, _) => {}
            // The passes of XLA's compiler, whose names have their function's in them.
            _ if record.name.starts_with("Xla") && record.name.contains(":#") => {}
            (ScopeSource::User, ScopeOp::Mark) => self.explicit.finish_one(now),
            (ScopeSource::Backward, _) => {
                self.open_passes += 1;
                self.optimizers.sees_backward = true;
                self.optimizers.backward_since_step = true;
            }
            (source, op) => {
                // Libraries annotate their own calls, in a domain or through `record_function`.
                let in_domain = op == ScopeOp::Push && record.id != Handle(0);
                let is_users = source != ScopeSource::Torch && !in_domain;
                if is_users || names_a_step(&record.name) && !is_optimizer(&record.name) {
                    self.annotated(&record.name, op != ScopeOp::Mark, now);
                }
            }
        }
    }

    pub fn closed(&mut self, call: &ScopeCall, node: &ScopeNode, stacks: &Stacks) {
        if is_optimizer_step(&node.name) {
            self.graphs.is_waiting = self.graphs.open_captures > 0;
            if !self.graphs.is_waiting {
                self.optimizers.stepped((node.name.clone(), call.stack), call.end);
            }
        } else if node.source == ScopeSource::Backward {
            self.open_passes = self.open_passes.saturating_sub(1);
            if self.open_passes == 0 {
                self.passes.finish_one(call.end);
            }
        } else if node.source == ScopeSource::Execution {
            self.executions.closed(call, &node.name, &self.explicit, stacks);
        } else if let Some(annotation) = self.annotations.get_mut(&without_numbers(&node.name)) {
            annotation.steps.end = call.end;
        }
    }

    /// Takes in captures, graphs and their launches, and ignores other records.
    pub fn saw_graph(&mut self, record: &Record, now: Point) {
        let graphs = &mut self.graphs;
        match record {
            Record::Capture(capture) if capture.open => graphs.open_captures += 1,
            Record::Capture(_) => graphs.open_captures = graphs.open_captures.saturating_sub(1),
            Record::Graph(graph) if graph.destroyed => _ = graphs.execs.remove(&graph.exec),
            Record::Graph(graph) if graphs.is_waiting => {
                graphs.is_waiting = false;
                graphs.execs.insert(graph.exec);
            }
            Record::GraphLaunch(launch) if graphs.execs.contains(&launch.exec) => {
                self.optimizers.backward_since_step = true;
                self.optimizers.stepped((format!("{:x}", launch.exec.0), StackId::NONE), now);
            }
            _ => {}
        }
    }

    fn annotated(&mut self, name: &str, is_range: bool, now: Point) {
        let pattern = without_numbers(name);
        if self.annotations.len() < MAX_ANNOTATIONS || self.annotations.contains_key(&pattern) {
            let new = || Annotation { steps: self.explicit.sibling(), is_range };
            self.annotations.entry(pattern).or_insert_with(new).steps.begin(now);
        }
    }

    /// The steps that the program itself states, in a run whose work spans `first..last`.
    fn stated(&self, first: Point, last: Point) -> Option<(StepSource, &Steps)> {
        if self.explicit.last > 0 {
            return Some((StepSource::Explicit, &self.explicit));
        }
        if self.optimizers.steps.last > 0 {
            return Some((StepSource::Optimizer, &self.optimizers.steps));
        }
        let recurring = self.annotations.iter().filter(|(name, Annotation { steps, .. })| {
            let covers = covers_half(steps.start(), steps.end, first, last);
            steps.last > 1 && (covers || names_a_step(name))
        });
        // Of nested loops the outer one recurs least, but a handful of epochs says too little.
        let annotated = recurring.min_by_key(|(name, Annotation { steps, .. })| {
            (!names_a_step(name), steps.last <= FEW_EPOCHS, steps.last, steps.start())
        });
        if let Some((name, annotation)) = annotated {
            return Some((StepSource::Annotation(name.clone()), &annotation.steps));
        }
        let trains = self.passes.last > 0 && covers_half(first, self.passes.end, first, last);
        if trains {
            return Some((StepSource::Annotation(BACKWARD.into()), &self.passes));
        }
        let ((name, _), steps) = self.executions.main(first, last)?;
        Some((StepSource::Execution(name.clone()), steps))
    }

    pub fn finish(self, run: &Allocations) -> io::Result<Steps> {
        let Some((source, steps)) = self.stated(run.first, run.last) else { return run.infer() };
        let mut steps = steps.clone();
        if let StepSource::Annotation(name) = &source
            && let Some(annotation) = self.annotations.get(name)
            && (!annotation.is_range || steps.is_unclosed())
        {
            steps.end = run.end.max(steps.end);
        }
        if let Some(fold) = run.fold {
            steps.prepend(
                &self.folded_steps(fold, &source, (run.first, run.last), run.stacks),
                fold.end(),
                &fold.clock,
            );
        }
        steps.source = source;
        Ok(steps)
    }

    /// The steps of a folded part, window by window, from the same source as those that follow it.
    fn folded_steps(
        &self,
        fold: &Fold,
        source: &StepSource,
        work: (Point, Point),
        stacks: &Stacks,
    ) -> Vec<(u64, Nanos, Nanos)> {
        let execution = self.executions.main(work.0, work.1);
        let rows = fold.scopes.iter().filter(|row| match source {
            StepSource::Explicit => (row.source, row.op) == (ScopeSource::User, ScopeOp::Mark),
            StepSource::Optimizer => is_optimizer_step(&row.name),
            StepSource::Annotation(name) => without_numbers(&row.name) == *name,
            StepSource::Execution(_) => {
                execution.is_some_and(|(call, _)| executions::is_of(row, call, stacks))
            }
            StepSource::None | StepSource::Allocation(_) => false,
        });
        // One annotation may come from several stacks, while two optimizers share a turn.
        let join = if *source == StepSource::Optimizer { u64::max } else { u64::saturating_add };
        let (mut counts, mut first) = (Vec::new(), Nanos::MAX);
        for row in rows {
            join_windows(&mut counts, row.counts.iter().copied(), join);
            first = first.min(row.first);
        }
        fold.stretches(counts, first)
    }
}

fn is_optimizer(name: &str) -> bool {
    name.starts_with("Optimizer.")
}
