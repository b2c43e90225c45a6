//! The scratch memory of a sum over rows, such as a bias's gradient.
//!
//! It is absent for few rows, then grows to twice the input's size, and then levels off, so no curve
//! through small runs would find it. The rule is that of `setReduceConfig` in ATen's `Reduce.cuh`.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::script::{Need, Script};
use crate::frameworks::Category;
use crate::replay::{Block, Event, Observer, Replay, Shape, Topics, Trace, WorkKind};

/// The dtype of a need whose dims are the rows and the columns of the sum's input.
const SCRATCH: &str = "scratch of a sum";
const MOST_THREADS: u64 = 512;
const VALUES_A_THREAD: (u64, u64) = (16, 256);
const MOST_SUMS: usize = 1 << 20;

/// What decides how a sum is spread over a device.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Processors {
    count: u64,
    threads_each: u64,
    warp: u64,
}

struct Sum {
    /// The records of its launch, and of its result's birth.
    launch: u64,
    result: u64,
    dims: [u64; 2],
    grid: [u64; 2],
}

/// Watches a replay for the launches of such sums.
#[derive(Default)]
pub(crate) struct Reductions(Vec<Sum>);

impl Processors {
    pub fn of(dev: u32, trace: &Trace) -> Self {
        let limit = |name: &str| {
            let limits = &trace.totals.devices.get(&dev)?.limits;
            Some(limits.iter().find(|(key, _)| key == name)?.1)
        };
        let names = ["multiprocessors", "threads_per_multiprocessor", "warp_size"];
        let [count, threads_each, warp] =
            names.map(|name| limit(name).unwrap_or(0).clamp(1, 1 << 16));
        Self { count, threads_each, warp }
    }

    /// The grid, and the bytes of scratch memory.
    fn plan(self, [rows, columns]: [u64; 2]) -> ([u64; 2], u64) {
        let vector = 1 << columns.trailing_zeros().min(2);
        let (most, across) = (MOST_THREADS / vector, columns / vector);
        let [wide, high] = [across, rows].map(|dim| 1 << dim.clamp(1, most).ilog2());
        let height = (most / self.warp.min(wide)).clamp(1, high);
        let width = (most / height).min(wide);
        let (fewest, most_values) = VALUES_A_THREAD;
        if rows < (height * fewest).min(most_values) {
            return ([across.div_ceil(width * height), 1], 0);
        }
        let (blocks, values) = (across.div_ceil(width).max(1), rows.div_ceil(height));
        let room = self.count * (self.threads_each / (width * height));
        let parts = match values >= most_values && blocks <= room {
            true => {
                room.div_ceil(blocks).min(values.div_ceil(fewest)).max(values.div_ceil(most_values))
            }
            false => 1,
        };
        let bytes = [columns, parts, width * vector].into_iter().fold(4, u64::saturating_mul);
        ([blocks, parts], if parts > 1 { bytes } else { 0 })
    }

    /// `None` for any other need.
    pub fn scratch_bytes(self, dtype: &str, dims: &[u64]) -> Option<u64> {
        Some(self.plan(dims.try_into().ok().filter(|_| dtype == SCRATCH)?).1)
    }
}

impl Observer for Reductions {
    fn topics(&self) -> Topics {
        Topics::PLAIN_LAUNCHES
    }

    fn observe(&mut self, event: &Event, replay: &Replay) {
        let Event::Op(op) = event else { return };
        let WorkKind::Launch { kernel, grid, .. } = op.work.kind else { return };
        if self.0.len() == MOST_SUMS
            || !replay.kernels.get(kernel).definition.name.contains("reduce_kernel")
        {
            return;
        }
        let blocks = op.accesses.iter().filter_map(|access| Some(replay.block(access.block?)));
        let items = |block: &Block| replay.shapes.get(block.shape()).map(Shape::items);
        let shaped = blocks.filter_map(|block| Some((block.born.seq, items(block)?)));
        let (Some((result, columns @ 2..)), Some(all)) =
            (shaped.clone().max(), shaped.map(|it| it.1).max())
        else {
            return;
        };
        let (launch, grid) = (replay.now().seq, [grid[0], grid[1]].map(u64::from));
        self.0.push(Sum { launch, result, dims: [all / columns, columns], grid });
    }
}

impl Reductions {
    /// Gives each sum that went by the rule a need for its scratch memory, even if it had none.
    pub(super) fn mark(&self, script: &mut Script, processors: Processors) {
        let by_birth: FxHashMap<_, _> =
            script.needs.iter().zip(0..).map(|(it, at)| (it.born, at)).collect();
        let (mut added, mut replaced) = (Vec::new(), vec![false; script.needs.len()]);
        for sum in self.0.iter().filter(|sum| processors.plan(sum.dims).0 == sum.grid) {
            let Some(&result) = by_birth.get(&(sum.result, 0)) else { continue };
            let (needs, bytes) = (&script.needs, processors.plan(sum.dims).1);
            let mut later =
                (result + 1..needs.len()).take_while(|&at| needs[at].born.0 < sum.launch);
            let recorded = later.find(|&at| needs[at].shape.is_none() && needs[at].size() == bytes);
            let life = match recorded {
                Some(at) => needs[at].born..needs[at].dies,
                None if bytes == 0 => (sum.launch, 1)..(sum.launch, 2),
                None => continue,
            };
            recorded.into_iter().for_each(|at| replaced[at] = true);
            let shape = Some(Arc::new(Shape { dims: sum.dims.into(), dtype: SCRATCH.into() }));
            let mut need = Need {
                shape,
                category: Category::Temporaries,
                ..needs[result].derived(SCRATCH, life)
            };
            need.request.size = bytes;
            added.push(need);
        }
        let mut replaced = replaced.into_iter();
        script.needs.retain(|_| replaced.next() != Some(true));
        script.add(added);
    }
}
