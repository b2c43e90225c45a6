//! The kernels of one process. Each lane defines its own ids, so they are merged by name.

use memtrace_format::{Kernel, KernelId, Nanos, StackId};
use rustc_hash::FxHashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct KernelIndex(pub u32);

#[derive(Clone, Debug, Default)]
pub(crate) struct KernelTotals {
    /// Its name is mangled, and empty if the driver gave none.
    pub definition: Kernel,
    /// Including those inside graphs.
    pub launches: u64,
    pub api_ns: Nanos,
    /// `None` unless a launch of it was timed.
    pub gpu_ns: Option<Nanos>,
    /// The stack of its latest launch.
    pub stack: StackId,
    /// It moves data between devices, through buffers that its arguments may not name.
    pub communicates: bool,
}

#[derive(Default)]
pub(crate) struct Kernels {
    rows: Vec<KernelTotals>,
    by_id: FxHashMap<KernelId, KernelIndex>,
    by_name: FxHashMap<String, KernelIndex>,
}

impl Kernels {
    pub fn rows(&self) -> &[KernelTotals] {
        &self.rows
    }

    pub fn get(&self, index: KernelIndex) -> &KernelTotals {
        &self.rows[index.0 as usize]
    }

    pub(super) fn get_mut(&mut self, index: KernelIndex) -> &mut KernelTotals {
        &mut self.rows[index.0 as usize]
    }

    pub(super) fn define(&mut self, kernel: &Kernel) -> KernelIndex {
        let index = *self.by_name.entry(kernel.name.clone()).or_insert_with(|| {
            let name = kernel.name.to_ascii_lowercase();
            let communicates = ["nccl", "rccl", "nvshmem"].iter().any(|word| name.contains(word));
            let definition = kernel.clone();
            self.rows.push(KernelTotals { definition, communicates, ..Default::default() });
            KernelIndex(self.rows.len() as u32 - 1)
        });
        self.by_id.insert(kernel.id, index);
        index
    }

    /// An id that was never defined is a kernel with no name.
    pub(super) fn index_of(&mut self, id: KernelId) -> KernelIndex {
        match self.by_id.get(&id) {
            Some(&index) => index,
            None => self.define(&Kernel { id, ..Default::default() }),
        }
    }

    pub(super) fn restart(&mut self) {
        for row in &mut self.rows {
            (row.launches, row.api_ns, row.gpu_ns) = (0, 0, None);
        }
    }
}
