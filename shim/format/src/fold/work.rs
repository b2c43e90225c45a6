//! Counts launches, copies and memsets.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::MOST_AWAITED_TIMES;
use crate::{Folded, FoldedKernel, Graph, Handle, KernelId, Nanos, Record, StackId};

#[derive(Default)]
pub(super) struct Work {
    /// Only its counts of work are kept up.
    pub totals: Folded,
    kernels: BTreeMap<KernelId, FoldedKernel>,
    graphs: FxHashMap<Handle, Box<Graph>>,
    timers: BTreeMap<u32, KernelId>,
}

impl Work {
    pub(super) fn apply(&mut self, record: &Record) {
        match record {
            Record::Launch(launch) if !launch.captured => {
                self.totals.blind_launches += u64::from(launch.blind);
                self.launch(launch.kernel, launch.stack, launch.dur);
                if launch.timer != 0 {
                    self.timers.insert(launch.timer, launch.kernel);
                }
                if self.timers.len() > MOST_AWAITED_TIMES {
                    self.timers.pop_first();
                }
            }
            Record::Memcpy(copy) if !copy.captured => self.totals.copies += 1,
            Record::Memset(set) if !set.captured => self.totals.sets += 1,
            Record::GpuTime(time) => {
                let kernel = self.timers.remove(&time.timer);
                if let Some(row) = kernel.and_then(|kernel| self.kernels.get_mut(&kernel)) {
                    row.gpu_dur = Some(row.gpu_dur.unwrap_or(0).saturating_add(time.dur));
                }
            }
            Record::Graph(graph) if graph.destroyed => _ = self.graphs.remove(&graph.exec),
            Record::Graph(graph) => _ = self.graphs.insert(graph.exec, graph.clone()),
            Record::GraphLaunch(launch) => {
                let Some(graph) = self.graphs.remove(&launch.exec) else { return };
                graph.kernels.iter().for_each(|&kernel| self.launch(kernel, launch.stack, 0));
                self.totals.copies += graph.copies.len() as u64;
                self.totals.sets += u64::from(graph.sets);
                self.graphs.insert(launch.exec, graph);
            }
            _ => {}
        }
    }

    pub(super) fn row_count(&self) -> usize {
        self.kernels.len()
    }

    pub(super) fn has_graphs(&self) -> bool {
        !self.graphs.is_empty()
    }

    fn launch(&mut self, kernel: KernelId, stack: StackId, dur: Nanos) {
        self.totals.launches += 1;
        let row = self
            .kernels
            .entry(kernel)
            .or_insert_with(|| FoldedKernel { kernel, ..Default::default() });
        (row.launches, row.dur, row.stack) = (row.launches + 1, row.dur.saturating_add(dur), stack);
    }

    pub(super) fn kernels(&self, t: Nanos) -> impl Iterator<Item = FoldedKernel> {
        self.kernels.values().map(move |row| FoldedKernel { t, ..row.clone() })
    }
}
