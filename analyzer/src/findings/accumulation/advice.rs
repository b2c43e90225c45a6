//! The fixes that fit an accumulation.

use memtrace_format::{Memory, Via};

use super::{Accumulation, Kept, Member};
use crate::frameworks::{self, Category, Maker, Topic};
use crate::replay::Trace;
use crate::symbols::{Frame, short_name, source_from};

const LARGER_BUFFER: &str = "Each turn replaces this buffer by a larger one. Move finished data to \
                             the host, or give the buffer a fixed size.";
const KEPT_BUFFER: &str = "Drop the reference to each buffer once its step is done with it, or \
                           allocate one before the loop and reuse it.";
const KEPT_OBJECT: &str = "Each block belongs to an object that frees it when it is destroyed, so \
    those objects pile up. Erase each from its container once it is done with, or `delete` it.";
const OPAQUE_POOL: &str = "Something keeps blocks of this pool, or their sizes keep it from \
    reusing them. To learn the line, record again with the pool turned off, so that each block comes \
    from the driver.";
/// A metric's `reset()` does not help within one loop.
const OF_METRICS: [Topic; 3] = [Topic::MadeByMetric, Topic::KeptByMetric, Topic::HeldByMetric];

impl Accumulation {
    /// The best first.
    pub fn fixes(&self, trace: &Trace) -> Vec<String> {
        let lead = self.lead();
        let fixes = self.words(self.topics(trace), trace);
        if !fixes.is_empty() {
            return fixes;
        }
        vec![match () {
            _ if self.kept == Kept::Pool => OPAQUE_POOL.into(),
            _ if !self.is_in_blocks => LARGER_BUFFER.into(),
            _ if self.kept != Kept::Buffers || trace.stacks.has_python(lead.stack) => {
                KEPT_BUFFER.into()
            }
            _ if is_made_by_an_object(lead, trace) => KEPT_OBJECT.into(),
            _ => format!(
                "Call {} on each block once its step is done with it, on every path, or allocate \
                 one before the loop and reuse it.",
                free_function(trace, lead.memory)
            ),
        }]
    }

    /// For one that the program releases when its loop ends.
    pub fn fixes_within_loop(&self, trace: &Trace) -> Vec<String> {
        let mut topics = self.topics(trace);
        topics.retain(|topic| !OF_METRICS.contains(topic));
        let within =
            |topic| if topic == Topic::KeptResults { Topic::GatheredResults } else { topic };
        let fixes = self.words(topics.into_iter().map(within).collect(), trace);
        if fixes.is_empty() { self.fixes(trace) } else { fixes }
    }

    fn words(&self, topics: Vec<Topic>, trace: &Trace) -> Vec<String> {
        let main = self.holding.as_ref().and_then(|holding| holding.main());
        let name = main.and_then(|(holder, _)| holder.name());
        let words = |topic| frameworks::advice_for_holder(trace, self.lead().stack, topic, name);
        topics.into_iter().flat_map(words).collect()
    }

    fn topic_of_holder(&self) -> Option<Topic> {
        let (_, row) = self.holding.as_ref()?.main().filter(|_| self.is_in_blocks)?;
        match row.via {
            Via::Cache => Some(Topic::HeldByCache),
            Via::Traceback => Some(Topic::HeldByTraceback),
            Via::Garbage => Some(Topic::HeldByGarbage),
            _ if self.kept != Kept::Tensors => None,
            Via::Metric => Some(Topic::HeldByMetric),
            _ if row.has_views => Some(Topic::HeldAsViews),
            _ if self.queue().is_some() => Some(Topic::HeldByQueue),
            Via::Hook => Some(Topic::HeldByHook),
            _ => Some(Topic::HeldPlainly),
        }
    }

    fn topics(&self, trace: &Trace) -> Vec<Topic> {
        if let Some(topic) = self.topic_of_holder() {
            return vec![topic];
        }
        let lead = self.lead();
        match (self.kept, lead.maker) {
            (Kept::Buffers | Kept::Pool, _) => Vec::new(),
            (Kept::KvCaches, _) if !self.is_in_blocks => vec![Topic::LongKvCache],
            (_, Maker::Concatenation) if !self.is_in_blocks => vec![Topic::Concatenated],
            _ if !self.is_in_blocks => Vec::new(),
            (Kept::Graphs, _) if self.is_retained => vec![Topic::RetainedGraphs],
            (Kept::Graphs, _) => vec![Topic::KeptGraphs],
            (Kept::KvCaches, _) => vec![Topic::KeptKvCaches],
            (Kept::Models, _) => vec![Topic::KeptModels],
            (Kept::WeightCopies, _) => vec![Topic::KeptWeightCopies],
            (Kept::Gradients, _) => vec![Topic::KeptGradients],
            (Kept::Tensors, Maker::PinnedTensor) => vec![Topic::KeptPinned],
            (Kept::Tensors, Maker::Loader) => vec![Topic::LoadedCheckpoint],
            (Kept::Tensors, _) => plain_topics(lead, trace),
        }
    }
}

/// With no census, the program's text picks the likeliest holder.
fn plain_topics(lead: &Member, trace: &Trace) -> Vec<Topic> {
    let in_metric = frameworks::advice(trace, lead.stack, Topic::MadeByMetric).is_some();
    if in_metric {
        return vec![Topic::MadeByMetric];
    }
    let own = trace.stacks.own_frame(lead.stack);
    let lines = own.map(|frame| source_from(&frame, &trace.header)).unwrap_or_default();
    let has = |line: &str, signs: &[&str]| signs.iter().any(|sign| line.contains(sign));
    let mut topics = vec![Topic::KeptResults, Topic::KeptByMetric];
    let callers = trace.stacks.outside_libraries(lead.stack);
    if callers.flat_map(|it| source_from(it, &trace.header)).any(|line| has(&line, &[".update("])) {
        topics.reverse();
    }
    if lead.maker == Maker::HookedModule {
        topics.insert(0, Topic::KeptByHook);
    }
    if lead.maker != Maker::Copy && lead.category != Category::OptimizerState {
        // A slice that is computed with or called is gone, and a new axis cuts nothing off.
        const NO_VIEW: [&str; 10] =
            [".clone(", ".copy(", "]*", "]+", "]-", "]/", "]@", "](", ":,None]", "...,None]"];
        let slices = |line: &String| {
            let line = line.replace(' ', "");
            has(&line, &["[:", ":]", "[...", "[-1"]) && !has(&line, &NO_VIEW)
        };
        let at = if lines.iter().any(slices) { 0 } else { topics.len() };
        topics.insert(at, Topic::KeptByView);
    }
    topics
}

/// A constructor or a container's own code asked for it, at the site or inside it.
fn is_made_by_an_object(lead: &Member, trace: &Trace) -> bool {
    let (frames, site) = (trace.stacks.frames(lead.stack), &trace.sites.get(lead.site).frame);
    let is_site = |frame: &Frame| {
        site.as_ref().is_some_and(|it| (&it.function, it.line) == (&frame.function, frame.line))
    };
    let inside = frames.iter().position(is_site).map_or(0, |at| at + 1);
    frames[..inside].iter().filter_map(|frame| frame.function.as_deref()).any(|function| {
        let name = short_name(function);
        let mut parts = name.rsplit("::");
        let is_constructor = parts.next().is_some_and(|last| Some(last) == parts.next());
        is_constructor || ["thrust::", "rmm::", "std::make_"].iter().any(|it| name.starts_with(it))
    })
}

pub(crate) fn free_function(trace: &Trace, memory: Memory) -> &'static str {
    let [cuda, hip] = match memory {
        Memory::Pinned => ["`cudaFreeHost`", "`hipHostFree`"],
        Memory::Registered => ["`cudaHostUnregister`", "`hipHostUnregister`"],
        Memory::Pooled => ["`cudaFreeAsync` or `cuMemFreeAsync`", "`hipFreeAsync`"],
        Memory::Array => ["`cudaFreeArray` or `cuArrayDestroy`", "`hipFreeArray`"],
        Memory::Physical => {
            ["both `cuMemUnmap` and `cuMemRelease`", "both `hipMemUnmap` and `hipMemRelease`"]
        }
        _ => ["`cudaFree` or `cuMemFree`", "`hipFree`"],
    };
    if trace.totals.is_hip() { hip } else { cuda }
}
