//! How much the page may hold, which keeps it under 10 MB whatever the log's length.

/// More processes than this get only the report's own small timeline.
pub(super) const DRAWN_PROCESSES: usize = 16;
/// Bytes of JSON for the frames and stacks of all findings, and then of all flame graphs.
pub(super) const FINDING_STACK_BYTES: usize = 600_000;
pub(super) const FLAME_BYTES: usize = 1_200_000;
pub(super) const FINDINGS: usize = 400;
pub(super) const CHANGED_SITES: usize = 2000;
pub(super) const KERNELS: usize = 1000;
/// A C++ template's name can run to many kilobytes.
pub(super) const NAME_LETTERS: usize = 400;

/// One share of the items of each kind that the page may hold.
#[derive(Clone, Copy)]
pub(super) struct Budget {
    shares: usize,
}

impl Budget {
    pub fn for_one_of(processes: usize) -> Self {
        Self { shares: processes.clamp(1, DRAWN_PROCESSES) }
    }

    pub fn split(self, parts: usize) -> Self {
        Self { shares: self.shares * parts.max(1) }
    }

    /// Moments, and changes of a site from one moment to the next.
    pub fn memory(self) -> usize {
        220_000 / self.shares
    }

    pub fn points_of_a_line(self) -> usize {
        8000 / self.shares
    }

    pub fn spans(self) -> usize {
        50_000 / self.shares
    }

    pub fn launch_shapes(self) -> usize {
        4000 / self.shares
    }

    pub fn steps(self) -> usize {
        8000 / self.shares
    }

    pub fn sites(self) -> usize {
        (1500 / self.shares).max(20)
    }

    /// Those that can be highlighted.
    pub fn findings(self) -> usize {
        (80 / self.shares).max(8)
    }

    pub fn layers(self) -> usize {
        (4000 / self.shares).max(200)
    }

    pub fn stacks(self) -> usize {
        (8000 / self.shares).max(100)
    }

    /// For the lifetimes of a site's blocks, and again for the pool's map.
    pub fn blocks(self) -> usize {
        (8000 / self.shares).max(200)
    }
}
