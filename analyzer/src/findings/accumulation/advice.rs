//! The fixes that fit an accumulation.

use memtrace_format::Memory;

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

impl Accumulation {
    /// The best first.
    pub fn fixes(&self, trace: &Trace) -> Vec<String> {
        let lead = self.lead();
        let topics = self.topics(trace).into_iter();
        let fixes: Vec<_> =
            topics.flat_map(|it| frameworks::advice(trace, lead.stack, it)).collect();
        if !fixes.is_empty() {
            return fixes;
        }
        vec![match () {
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
        let advice = |topic| frameworks::advice(trace, self.lead().stack, topic);
        let mut topics = self.topics(trace);
        topics.retain(|topic| ![Topic::MadeByMetric, Topic::KeptByMetric].contains(topic));
        let within =
            |topic| if topic == Topic::KeptResults { Topic::GatheredResults } else { topic };
        let fixes: Vec<_> = topics.into_iter().map(within).flat_map(advice).collect();
        if fixes.is_empty() { self.fixes(trace) } else { fixes }
    }

    fn topics(&self, trace: &Trace) -> Vec<Topic> {
        let lead = self.lead();
        match (self.kept, lead.maker) {
            (Kept::Buffers, _) => Vec::new(),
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

/// The log does not show who holds a tensor, so the program's text picks the likeliest holder.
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
        let slices =
            |line: &String| has(line, &["[:", ":]", "[...", "[-1"]) && !has(line, &[".clone("]);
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
